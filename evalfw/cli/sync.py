"""`evalfw sync RUN`: sends a tracker what it is missing."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import upload_problems
from evalfw.cli.terminal import render, warn
from evalfw.core.errors import Exit
from evalfw.running.lookup import find_runs
from evalfw.running.resume import sync
from evalfw.views.page import uploads


def main(arguments: list[str]) -> Exit:
    reference, store_folder, words = parse("sync", arguments, "tracker=NAME, to send it to another tracker")
    with find_runs(reference, store_folder) as (store, runs, _):
        results = with_progress(lambda progress: sync(store, runs, words, progress))
    problems = [problem for result in results for problem in upload_problems(result.summary)]
    render(line for result in results for line in uploads(result.summary))
    for problem in problems:
        warn(problem)
    return Exit.NOT_UPLOADED if problems else Exit.DONE
