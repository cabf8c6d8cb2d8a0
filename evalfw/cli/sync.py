"""`evalfw sync RUN`: sends a tracker what it is missing."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.terminal import render, warn
from evalfw.commands.stored import sync_run
from evalfw.core.errors import Exit
from evalfw.results.sections import View
from evalfw.workflows.tracking.section import Uploads, upload_problems


def main(arguments: list[str]) -> Exit:
    parsed = parse("sync", arguments, "tracker=NAME, to send it to another tracker")
    summaries = with_progress(lambda progress: sync_run(*parsed, progress))
    render(line for summary in summaries for uploads in summary.all(Uploads) for line in uploads.blocks(View()))
    problems = [problem for summary in summaries for problem in upload_problems(summary)]
    for problem in problems:
        warn(problem)
    return Exit.NOT_UPLOADED if problems else Exit.DONE
