"""Goes on with stored runs: finishes them, retries their errors, or sends them to their trackers."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.config.spec import JobSpec, LauncherChoice
from evalfw.core.job import Job, TrackingSettings
from evalfw.engine.accounts import spent_by_family
from evalfw.engine.progress import Progress
from evalfw.engine.resources import ResourcePool
from evalfw.engine.retry import with_children
from evalfw.engine.scheduling.budget import Budget
from evalfw.results.files import Report
from evalfw.results.folder import pointer
from evalfw.results.lookup import Found
from evalfw.results.summary import RunSummary
from evalfw.store import Run, Sweep, in_use, working_on
from evalfw.workflows.catalogue import WORKFLOWS
from evalfw.workflows.evaluate import Evaluation
from evalfw.workflows.tracking.sync import TrackerSync


class Amendments(NamedTuple):
    """What is to differ when a run goes on."""

    job_of: Callable[[dict[str, Any]], Job]
    """Takes a stored config."""
    launcher: LauncherChoice | None
    moves_out: bool


async def resume(found: Found, amendments: Amendments, progress: Progress) -> Report:
    """Of one run, or the jobs of one sweep. If all are finished, those with errors each get a child run."""
    store, runs, sweep = found
    with ExitStack() as locks:
        locks.enter_context(in_use(store.folder))
        locks.enter_context(working_on(store.folder, runs[0].sweep or runs[0].id))
        stored = {run.id: run for run in store.runs()}
        runs = [stored[run.id] for run in runs]  # As they are now that we hold the lock.
        jobs = [amendments.job_of(run.config) for run in runs]
        unstarted = _unstarted_jobs(sweep, amendments) if sweep else {}
        budget = Budget(jobs[0].run.budget_usd, jobs[0].run.max_calls)
        if budget.is_capped:  # A budget is for a whole sweep, however often it is resumed.
            budget.count(spent_by_family(runs, store))
        if all(run.status == "finished" for run in runs):
            runs = with_children(store, runs)
            if not sweep and runs[0].id not in stored:
                locks.enter_context(working_on(store.folder, runs[0].id))
        if amendments.moves_out and (out := jobs[0].out):
            _relocate(runs, sweep, pointer(out.expanduser(), store.folder))

        async with ResourcePool(store.folder, progress, budget, cache=store) as pool:
            evaluation, taken_up = Evaluation(WORKFLOWS[runs[0].mode], amendments.launcher, pool, store), []
            for job, run in zip(jobs, runs, strict=True):
                run.config = job.snapshot()
                prepared = evaluation.preparer.take_up(job, run)
                if run.status == "stopped":  # An outage makes a few errors before it is known for one.
                    prepared.retries_errors_from = max((each.attempted for each in store.uploads(run.id)), default=0)
                await evaluation.open(prepared)
                taken_up.append(prepared)
            if sweep:
                taken_up += await evaluation.admit(unstarted, sweep)
            if all(prepared.run.status == "finished" for prepared in taken_up):
                progress.say("It is finished, with no errors to retry.")
            return await evaluation.complete(taken_up, sweep)


async def sync(found: Found, trackings: Sequence[TrackingSettings], progress: Progress) -> list[RunSummary]:
    """`trackings` has the trackers of each run."""
    store, runs, _ = found
    workflow = WORKFLOWS[runs[0].mode]
    with working_on(store.folder, runs[0].sweep or runs[0].id):
        async with ResourcePool(store.folder, progress, Budget()) as pool:
            trackers, summaries = TrackerSync(pool, store, workflow.tracker_scores), []
            for tracking, run in zip(trackings, runs, strict=True):
                trackers.add(tracking.tracker, run, follows=False)
                summaries.append(await trackers.finish(workflow.reader(run, store).read()))
            return summaries


def _unstarted_jobs(sweep: Sweep, amendments: Amendments) -> dict[int, JobSpec]:
    return {each.job: JobSpec(amendments.job_of(each.config), each.varied, each.rejudges) for each in sweep.refused}


def _relocate(runs: list[Run], sweep: Sweep | None, out: str) -> None:
    if sweep:
        sweep.out = out
    for run in runs:
        run.out = str(Path(out, str(run.job))) if sweep else out
