"""`evalfw rerun RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import rerun_run
from evalfw.core.errors import Exit


def main(arguments: list[str]) -> Exit:
    parsed = parse("rerun", arguments, "whatever is to differ")
    return conclude(with_progress(lambda progress: rerun_run(*parsed, progress)))
