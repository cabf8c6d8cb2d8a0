"""`evalfw rejudge RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import rejudge_run
from evalfw.core.errors import Exit


def main(arguments: list[str]) -> Exit:
    parsed = parse("rejudge", arguments, "judge=NAME, model=NAME; -m sweeps them")
    return conclude(with_progress(lambda progress: rejudge_run(*parsed, progress)))
