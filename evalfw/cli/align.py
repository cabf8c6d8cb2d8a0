"""`evalfw align [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.judge_tests import alignment_spec
from evalfw.core.errors import Exit
from evalfw.workflows.evaluate import evaluate


def main(arguments: list[str]) -> Exit:
    spec = alignment_spec(parse_words("align", arguments, "a run whose outputs were labelled with `evalfw label`"))
    return conclude(with_progress(lambda progress: evaluate(spec, progress)))
