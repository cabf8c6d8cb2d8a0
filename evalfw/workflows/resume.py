"""Goes on with stored runs: finishes them, retries their errors, or sends them to their trackers."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from evalfw.config.spec import JobSpec, LauncherChoice
from evalfw.core import live
from evalfw.core.job import Job, TrackingSettings
from evalfw.core.text import as_text
from evalfw.engine.accounts import remaining_budget
from evalfw.engine.prepare import mark_as_mixed
from evalfw.engine.progress import Progress
from evalfw.engine.resources import ResourcePool
from evalfw.engine.retry import with_children
from evalfw.engine.scheduling.budget import Budget
from evalfw.features.comparison.changes import differing
from evalfw.features.gate.settings import GateSettings
from evalfw.results.folder import pointer
from evalfw.results.lookup import Found
from evalfw.results.summary import RunSummary
from evalfw.store import Run, Store, Sweep, in_use, working_on
from evalfw.workflows.catalogue import workflow_of
from evalfw.workflows.evaluate import Evaluation
from evalfw.workflows.recap import Recap, current_recap
from evalfw.workflows.tracking.sync import TrackerSync

_NOTHING_TO_DO = "The run is finished, with no errors to retry."


class Amendments(NamedTuple):
    """What is to differ when a run goes on."""

    job_of: Callable[[dict[str, Any]], Job]
    """Takes a stored config."""
    launcher: LauncherChoice | None
    moves_out: bool
    moved_to: Path | None


def recap_if_done(found: Found, out: Path, progress: Progress) -> Recap | None:
    """A quick way out, where there is no case to judge, no error to retry and no file to write."""
    if found.runs[0].mode != "run":  # A calibration or an alignment also saves files outside its folder.
        return None
    with found.locked():
        recap = current_recap(found, out)
    if recap is None or recap.has_work_left:
        return None
    progress.say(_NOTHING_TO_DO)
    return recap


async def resume(found: Found, amendments: Amendments, progress: Progress) -> Recap:
    """Of one run, or the jobs of one sweep. If all are finished, those with errors each get a child run."""
    store, runs, sweep = found
    with ExitStack() as locks:
        locks.enter_context(in_use(store.folder))
        locks.enter_context(found.locked())
        stored = {run.id: run for run in store.runs()}
        runs = [stored[run.id] for run in runs]  # As they are now that we hold the lock.
        jobs = [amendments.job_of(run.config) for run in runs]
        unstarted = _unstarted_jobs(sweep, amendments, runs[0]) if sweep else {}
        budget = remaining_budget(jobs[0].run, runs, store)
        locks.enter_context(live.lending(_live_objects(jobs, runs, store)))
        if all(run.status == "finished" for run in runs):
            runs = with_children(store, runs)
            if not sweep and runs[0].id not in stored:
                locks.enter_context(working_on(store.folder, runs[0].id))
        elif jobs[0].run.race:  # Its jobs end together, unless it was killed just as their ends were being saved.
            runs = [replace(run, status="interrupted") if run.status == "finished" else run for run in runs]
        if amendments.moves_out and (out := jobs[0].out):
            _relocate(runs, sweep, pointer(out.expanduser(), store.folder))
        elif amendments.moved_to:
            _relocate(runs, sweep, pointer(amendments.moved_to, store.folder))
        elif found.has_lost_out:  # A later run's files must not give way to an earlier one's.
            _relocate(runs, sweep, str(Path("runs", (sweep or runs[0]).id)))

        async with ResourcePool(store.folder, progress, budget, cache=store) as pool:
            evaluation = Evaluation(workflow_of(runs[0].mode), amendments.launcher, pool, store)
            taken_up = []
            for job, run in zip(jobs, runs, strict=True):
                earlier_app = run.config["target"].get("app")
                _amend(run, job)
                prepared = evaluation.preparer.take_up(job, run)
                has_other_app = run.config["target"].get("app") != earlier_app
                if prepared.target and run.status != "finished" and has_other_app:
                    mark_as_mixed(run, ["The target"])
                if run.status == "stopped":  # An outage makes a few errors before it is known for one.
                    prepared.retries_errors_from = max((each.attempted for each in store.uploads(run.id)), default=0)
                await evaluation.open(prepared)
                taken_up.append(prepared)
            if sweep:
                taken_up += await evaluation.admit(unstarted, sweep)
            if all(prepared.run.status == "finished" for prepared in taken_up):
                progress.say(_NOTHING_TO_DO)
            return await evaluation.complete(taken_up, sweep)


async def sync(found: Found, trackings: Sequence[TrackingSettings], progress: Progress) -> list[RunSummary]:
    """`trackings` has the trackers of each run."""
    store, runs, _ = found
    workflow = workflow_of(runs[0].mode)
    with found.locked():
        async with ResourcePool(store.folder, progress, Budget()) as pool:
            trackers = TrackerSync(pool, store, workflow.tracker_scores)
            summaries = []
            for tracking, run in zip(trackings, runs, strict=True):
                trackers.add(tracking.tracker, run, follows=False)
                summaries.append(await trackers.finish(workflow.reader(run, store).read()))
            return summaries


def _amend(run: Run, job: Job) -> None:
    """A gate that was changed after the results were known must not pass for the one that the run began with."""
    gates = run.section(GateSettings), job.section(GateSettings)
    for key, (before, after) in differing(*(gate.model_dump(mode="json") for gate in gates)).items():
        run.notes.append(f"A resume changed gate.{key} from {as_text(before) or 'none'} to {as_text(after) or 'none'}.")
    run.config = job.snapshot()


def _live_objects(jobs: list[Job], runs: list[Run], store: Store) -> live.LiveObjects:
    """Those that were passed, and a stand-in for each function judge that is done. Any other must have been passed."""
    needed: list[str] = []
    done: list[str] = []
    for job, run in zip(jobs, runs, strict=True):
        config = job.snapshot()
        if not any(live.references_in(config)):
            continue
        needs_target, unfinished = _work_left(run, store)
        if needs_target:
            needed += live.references_in(config["target"])
        for name, judge in config["judge"].items():
            if judge["type"] == "function" and name not in unfinished:
                done += live.references_in(judge)
            else:
                needed += live.references_in(judge)
    for reference in needed:  # Now, before a child run is stored that could not go on.
        live.find(reference)
    passed = live.lent()
    return replace(passed, functions={**dict.fromkeys(done, _never_called), **passed.functions})


def _work_left(run: Run, store: Store) -> tuple[bool, set[str]]:
    """Whether the target is still to be called, and which judges are."""
    needs_target = False
    judges = set[str]()
    for record in store.records(run):
        if record.trial is None or (record.trial.error and run.status == "finished" and not run.rejudges):
            needs_target = not run.rejudges
            judges.update(run.judges)
        judges.update(name for name in run.judges if not all(each.status.is_final for each in record.latest(name)))
    return needs_target, judges


def _never_called() -> NoReturn:
    raise AssertionError("a judge was asked again although it had judged every case")


def _unstarted_jobs(sweep: Sweep, amendments: Amendments, sibling: Run) -> dict[int, JobSpec]:
    return {
        each.job: JobSpec(amendments.job_of(each.config), each.varied, each.rejudges, earlier=sibling.id)
        for each in sweep.refused
    }


def _relocate(runs: list[Run], sweep: Sweep | None, out: str) -> None:
    if sweep:
        sweep.out = out
    for run in runs:
        run.out = str(Path(out, str(run.job))) if sweep else out
