"""`evalfw estimate [key=value ...]`."""

import argparse

from evalfw.cli.main import VERBS
from evalfw.cli.stored import with_progress, words_of
from evalfw.cli.terminal import show, table
from evalfw.commands.settings import composer
from evalfw.core.errors import Exit
from evalfw.engine.scheduling.forecast import USUAL_REPLY_TOKENS
from evalfw.results.blocks import dollars
from evalfw.workflows.evaluate import estimate_cost


def main(arguments: list[str]) -> Exit:
    parser = argparse.ArgumentParser("evalfw estimate", description=VERBS["estimate"])
    parser.add_argument("words", nargs="*", metavar="key=value", help="as for the run itself")
    parser.add_argument("-m", "--multirun", action="store_true", help="of a sweep")
    flags = parser.parse_intermixed_args(arguments)
    spec = composer().sweep(words_of(flags))
    estimate = with_progress(lambda progress: estimate_cost(spec, progress))
    rows = [
        [
            each.model,
            *(f"{count:,}" for count in (each.calls, each.cached, each.usage.input_tokens, each.usage.output_tokens)),
            dollars(each.cost_usd),
        ]
        for each in estimate.models
    ]
    calls = sum(each.calls for each in estimate.models)
    has_unknown = any(each.cost_usd is None and each.calls for each in estimate.models)
    unknown = ", and more at unknown prices" if has_unknown else ""
    show(
        [
            *table([["Model", "Calls", "Cached", "Input tokens", "Output tokens", "Cost"], *rows]),
            f"\nIn all: {calls:,} calls, about {dollars(estimate.known_usd)}{unknown}.",
            *dict.fromkeys(estimate.notes),
            f"A reply is taken as {USUAL_REPLY_TOKENS} tokens, or as the cached ones are. Thinking adds more.",
        ]
    )
    return Exit.DONE
