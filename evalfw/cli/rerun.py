"""`evalfw rerun RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.core.errors import Exit
from evalfw.running.rerun import rerun


def main(arguments: list[str]) -> Exit:
    parsed = parse("rerun", arguments, "whatever is to differ")
    return conclude(with_progress(lambda progress: rerun(*parsed, progress)))
