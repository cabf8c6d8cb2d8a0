"""`evalfw estimate [key=value ...]`."""

import math
from collections.abc import Iterator

from evalfw.cli.main import command_parser
from evalfw.cli.stored import with_progress, words_of
from evalfw.cli.terminal import Styled, show, table
from evalfw.commands.judge_tests import calibration_spec
from evalfw.commands.settings import composer
from evalfw.core.errors import Exit
from evalfw.engine.estimate import CostEstimate
from evalfw.engine.scheduling.forecast import USUAL_REPLY_TOKENS
from evalfw.results.blocks import dollars, plural
from evalfw.workflows.estimate import Forecast, forecast

_HELP = """\
Predicts how many model calls and tokens a run would take, what they would cost, and how long they
would take. Verdicts that are already cached cost nothing. The command needs no API key and spends
nothing. To estimate a calibration, write `calibrate` before the settings.

examples:
  evalfw estimate dataset.path=data/support.csv judge=correctness model=openai:gpt-6-luna
  evalfw estimate calibrate dataset.path=labelled.csv judge=correctness model=openai:gpt-6-luna"""


def main(arguments: list[str]) -> Exit:
    parser = command_parser("estimate", _HELP)
    parser.add_argument(
        "words", nargs="*", metavar="key=value", help="the settings of the run, as `evalfw --help` describes them"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="estimate a sweep over each value in key=a,b,c")
    flags = parser.parse_intermixed_args(arguments)
    words = list(words_of(flags))
    if "calibrate" in words:
        words.remove("calibrate")
        spec = calibration_spec(words)
    else:
        spec = composer().sweep(words)
    found = with_progress(lambda progress: forecast(spec, progress))
    show([*_by_model(found.cost), "", _total(found), *_savings(found), "", *_assumptions(found)])
    return Exit.DONE


def _by_model(cost: CostEstimate) -> list[Styled]:
    rows = [
        [
            each.model,
            *(f"{count:,}" for count in (each.calls, each.cached, each.usage.input_tokens, each.usage.output_tokens)),
            dollars(each.cost_usd),
        ]
        for each in cost.models
    ]
    return table([["Model", "Calls", "Cached", "Input tokens", "Output tokens", "Cost"], *rows])


def _total(found: Forecast) -> str:
    cost = found.cost
    seconds = max((each.seconds for each in found.durations), default=0)
    has_unknown = any(each.cost_usd is None and each.calls for each in cost.models)
    unknown = ", and more at unknown prices" if has_unknown else ""
    time = f" They would take about {_time(seconds)}." if seconds else ""
    if found.is_batched and cost.calls:
        time = " Each round of batches may take up to a day."
    return f"In all: {cost.calls:,} calls, about {dollars(cost.known_usd)}{unknown}.{time}"


def _savings(found: Forecast) -> Iterator[str]:
    cost = found.cost
    if saving_usd := sum(each.batch_saving_usd for each in cost.models):
        if found.is_batched:
            yield f"That price is after the {dollars(saving_usd)} that run.batch=true saves."
        else:
            yield f"If you can wait up to a day, run.batch=true saves about {dollars(saving_usd)}."
    for end in found.early_ends:
        saved = f"{round(cost.calls * (1 - end.share)):,} of those calls"
        if cost.known_usd:
            saved += f" and {dollars(cost.known_usd * (1 - end.share))}"
        yield f"If {end.condition}, {end.setting} saves about {saved}."


def _assumptions(found: Forecast) -> Iterator[str]:
    yield from dict.fromkeys([*found.cost.notes, *(each.basis for each in found.durations if not found.is_batched)])
    yield (
        f"The estimate assumes {USUAL_REPLY_TOKENS} tokens for each reply, or the length of any cached replies. "
        "A reasoning model uses more."
    )


def _time(seconds: float) -> str:
    """In the smallest unit that keeps the number under 100."""
    if seconds < 100:
        return plural(math.ceil(seconds), "second")
    if seconds < 100 * 60:
        return plural(round(seconds / 60), "minute")
    return f"{seconds / 3600:,.1f} hours"
