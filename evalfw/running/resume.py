"""Goes on with stored runs: finishes them, retries their errors, or sends them to their trackers."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from evalfw.config.compose import Composer, split_launcher
from evalfw.config.job import Job, Plan
from evalfw.core.errors import ConfigError
from evalfw.core.records import NO_USAGE, Call, Charge
from evalfw.engine.scheduling.budget import Budget
from evalfw.measuring.tally import Tally
from evalfw.reporting.folder import follow, pointer
from evalfw.reporting.result import Result
from evalfw.reporting.summary import summarise, with_uploads
from evalfw.running.accounts import spent_by_family
from evalfw.running.execute import admit, complete, confirm_spending
from evalfw.running.mirror import Mirror
from evalfw.running.prepare import Preparer, new_id
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop
from evalfw.store import Run, Store, Sweep, in_use, working_on

# How the work is done, and not what is measured.
_MAY_CHANGE = re.compile(
    r"(out|gate\.(?!baseline|early_stop)[\w.@]+|run\.(concurrency|budget_usd|max_calls|shards|workers)|tracker.*"
    r"|.+\.(timeout_s|retries|outage_s|concurrency|limits\.\w+|price\.\w+|ca_bundle|base_url|url|grpc_url)"
    r"|.+\.(api_key_env|(headers|headers_env|query_env)(\.[\w-]+)?))="
)


async def resume(
    store: Store, runs: list[Run], sweep: Sweep | None, words: Sequence[str], progress: Progress
) -> Result:
    """`runs` are one run, or jobs of one sweep. If all are finished, those with errors each get a child run."""
    launcher, words = split_launcher(words)
    for word in words:
        if not _MAY_CHANGE.match(word.lstrip("+")):
            raise ConfigError(f"{word} would change what the run measures. Use `evalfw rerun` or `evalfw rejudge`.")
        if word.lstrip("+").startswith("gate.") and "max_errors" not in word and any(run.settled for run in runs):
            raise ConfigError(f"This run stopped early for the gate that it had, so {word} needs a new run.")
    with ExitStack() as locks:
        locks.enter_context(in_use(store.folder))
        locks.enter_context(working_on(store.folder, runs[0].sweep or runs[0].id))
        stored = {run.id: run for run in store.runs()}
        runs = [stored[run.id] for run in runs]  # As they are now that we hold the lock.
        composer = Composer()
        jobs = [composer.order(words, run.config).plans[0].job for run in runs]
        refused = {
            each.job: Plan(
                composer.order(words, each.config).plans[0].job, each.varied, stored.get(each.rejudges or "")
            )
            for each in (sweep.refused if sweep else ())
        }
        budget = Budget(jobs[0].run.budget_usd, jobs[0].run.max_calls)
        if budget.is_capped:  # A budget is for a whole sweep, however often it is resumed.
            budget.count(spent_by_family(runs, store))
        if all(run.status == "finished" for run in runs):
            runs = _children(store, runs)
            if not sweep and runs[0].id not in stored:
                locks.enter_context(working_on(store.folder, runs[0].id))
        if any(word.startswith("out=") for word in words) and (out := jobs[0].out):
            _relocate(runs, sweep, pointer(out.expanduser(), store.folder))

        async with Workshop(store.folder, store, progress, budget) as workshop:
            preparer, ready_jobs = Preparer(workshop, store), []
            for job, run in zip(jobs, runs, strict=True):
                run.config = job.snapshot()
                ready_jobs.append(ready := preparer.take_up(job, run))
                if run.status == "stopped":  # An outage makes a few errors before it is known for one.
                    ready.retries_errors_from = max((upload.attempted for upload in store.uploads(run.id)), default=0)
                await preparer.open(ready, bool(launcher))
            if sweep:
                ready_jobs += await admit(refused, sweep, bool(launcher), preparer, store)
            if all(ready.run.status == "finished" for ready in ready_jobs):
                progress.say("It is finished, with no errors to retry.")
            await confirm_spending([ready for ready in ready_jobs if ready.run.status != "finished"], workshop, store)
            return await complete(ready_jobs, sweep, launcher, workshop, store)


async def sync(store: Store, runs: list[Run], words: Sequence[str], progress: Progress) -> list[Result]:
    for word in words:
        if not word.startswith("tracker"):
            raise ConfigError(f"{word} cannot change a run that is over. sync takes only tracker settings.")
    composer = Composer()
    jobs = [_for_uploading(composer, run, words) for run in runs]
    if not any(job.tracker for job in jobs):
        raise ConfigError("This run has no tracker. Add tracker=langsmith or tracker=weave.")
    with working_on(store.folder, runs[0].sweep or runs[0].id):
        async with Workshop(store.folder, None, progress, Budget()) as workshop:
            mirror, results = Mirror(workshop, store), []
            for job, run in zip(jobs, runs, strict=True):
                mirror.add(job, run, follows=False)
                summary = summarise(Tally.of(run, store))
                results.append(
                    Result(follow(run.out, store.folder), with_uploads(summary, await mirror.finish(run, summary)))
                )
            return results


def _for_uploading(composer: Composer, run: Run, words: Sequence[str]) -> Job:
    """With none of the run's other pieces, whose code may be gone by now."""
    inert = {"target": {"type": "recorded"}, "dataset": {"type": "file", "path": ""}, "judge": {}}
    return composer.order(words, run.config | inert | {"model": {"type": "local", "name": ""}}).plans[0].job


def _relocate(runs: list[Run], sweep: Sweep | None, out: str) -> None:
    if sweep:
        sweep.out = out
    for run in runs:
        run.out = str(Path(out, str(run.job))) if sweep else out


def _children(store: Store, runs: list[Run]) -> list[Run]:
    """A tracker already shows a finished run, so its errors are retried in a new one that starts with all else."""
    child_id, outputs, children = new_id(), dict[str, str](), []
    for run in runs:
        crashed = errors = False
        for record in store.records(run):
            crashed |= bool(record.trial and record.trial.error) and not run.rejudges
            errors |= any(map(record.has_error, run.judges))
        if not (crashed or errors):
            children.append(run)
            continue
        run_id = f"{child_id}-{run.job}" if run.sweep else child_id
        copies_trials = crashed and run.outputs not in outputs
        child = replace(
            run,
            id=run_id,
            parent=run.id,
            outputs=outputs.setdefault(run.outputs, f"{run_id} outputs") if crashed else run.outputs,
            out=run.out if run.sweep or run.config["out"] else str(Path("runs", run_id)),
            started=time.time(),
            seconds=0.0,
            status="running",
            notes=list(run.notes),
            unrecorded=Charge(),
            reserved=Charge(),
        )
        _inherit(store, run, child, copies_trials)
        children.append(child)
    return children


def _inherit(store: Store, parent: Run, child: Run, copies_trials: bool) -> None:
    for number, record in enumerate(store.records(parent)):
        place = record.position, record.case.repeat
        if record.trial is None or (record.trial.error and child.outputs != parent.outputs):
            continue
        if copies_trials:
            store.add_trial(child.outputs, *place, record.trial)
        for judgment in (each for name in parent.judges if not record.has_error(name) for each in record.latest(name)):
            store.copy_judgment(child.id, *place, judgment.with_calls(_paid_before))
        if not number % 5000:
            store.flush()
    store.flush()
    store.save_run(child)


def _paid_before(call: Call) -> Call:
    return replace(call, attempts=0, usage=NO_USAGE, cost_usd=0.0, charged_usd=0.0)
