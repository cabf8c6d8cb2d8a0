"""`evalfw probe [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.judge_tests import probe_spec
from evalfw.core.errors import Exit
from evalfw.workflows.evaluate import evaluate


def main(arguments: list[str]) -> Exit:
    spec = probe_spec(parse_words("probe", arguments, "a run whose stored outputs to use"))
    return conclude(with_progress(lambda progress: evaluate(spec, progress)))
