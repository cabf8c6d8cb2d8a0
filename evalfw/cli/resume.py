"""`evalfw resume RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import resume_run
from evalfw.core.errors import Exit


def main(arguments: list[str]) -> Exit:
    parsed = parse("resume", arguments, "a new budget, timeout, limit or address")
    return conclude(with_progress(lambda progress: resume_run(*parsed, progress)))
