"""`evalfw estimate [key=value ...]`."""

import argparse

from evalfw.cli.main import VERBS
from evalfw.cli.stored import with_progress
from evalfw.cli.terminal import show, table
from evalfw.config.compose import Composer
from evalfw.core.errors import Exit
from evalfw.engine.scheduling.forecast import USUAL_REPLY_TOKENS
from evalfw.running.execute import estimate_order
from evalfw.views.blocks import dollars


def main(arguments: list[str]) -> Exit:
    parser = argparse.ArgumentParser("evalfw estimate", description=VERBS["estimate"])
    parser.add_argument("words", nargs="*", metavar="key=value", help="as for the run itself")
    parser.add_argument("-m", "--multirun", action="store_true", help="of a sweep")
    flags = parser.parse_intermixed_args(arguments)
    order = Composer().order([*flags.words, *["-m"] * flags.multirun])
    estimate = with_progress(lambda progress: estimate_order(order, progress))
    rows = [
        [
            each.model,
            *(f"{count:,}" for count in (each.calls, each.cached, each.usage.input_tokens, each.usage.output_tokens)),
            dollars(each.cost_usd),
        ]
        for each in estimate.models
    ]
    calls = sum(each.calls for each in estimate.models)
    unknown = ", and more at unknown prices" * any(each.cost_usd is None and each.calls for each in estimate.models)
    show(
        [
            *table([["Model", "Calls", "Cached", "Input tokens", "Output tokens", "Cost"], *rows]),
            f"\nIn all: {calls:,} calls, about {dollars(estimate.known_usd)}{unknown}.",
            *dict.fromkeys(estimate.notes),
            f"A reply is taken as {USUAL_REPLY_TOKENS} tokens, or as the cached ones are. Thinking adds more.",
        ]
    )
    return Exit.DONE
