"""Shows a summary, and what went wrong."""

from evalfw.cli.terminal import render, warn
from evalfw.core.errors import Exit
from evalfw.results.blocks import Line
from evalfw.workflows.recap import Recap


def conclude(recap: Recap) -> Exit:
    render([*recap.blocks, Line(f"Files: {recap.out}")])
    for warning in [*recap.warnings, *recap.next_steps]:
        warn(warning)
    return recap.exit_code
