"""`evalfw sync RUN`: sends a tracker what it is missing."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import describe_uploads, upload_problems
from evalfw.cli.terminal import show, warn
from evalfw.config.compose import Composer
from evalfw.errors import ConfigError, Exit
from evalfw.running.execute import sync
from evalfw.running.lookup import find_runs


def main(arguments: list[str]) -> Exit:
    reference, store_folder, words = parse("sync", arguments, "tracker=NAME, to send it to another tracker")
    if others := [word for word in words if not word.startswith("tracker")]:
        raise ConfigError(f"{others[0]} cannot change a run that is over. sync takes only tracker settings.")
    with find_runs(reference, store_folder) as (store, runs):
        composer = Composer()
        jobs = [(composer.for_uploading(run.config, words), run) for run in runs]
        if not any(job.tracker for job, _ in jobs):
            raise ConfigError("This run has no tracker. Add tracker=langsmith or tracker=weave.")
        results = with_progress(lambda progress: sync(store, jobs, progress))
    problems = [problem for result in results for problem in upload_problems(result.summary)]
    show(line for result in results for line in describe_uploads(result.summary))
    for problem in problems:
        warn(problem)
    return Exit.NOT_UPLOADED if problems else Exit.DONE
