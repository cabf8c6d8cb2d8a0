"""`evalfw rejudge RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.core.errors import Exit
from evalfw.running.rerun import rejudge


def main(arguments: list[str]) -> Exit:
    parsed = parse("rejudge", arguments, "judge=NAME, model=NAME; -m sweeps them")
    return conclude(with_progress(lambda progress: rejudge(*parsed, progress)))
