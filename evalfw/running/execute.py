"""Runs jobs together. A single run is a sweep of one job."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from evalfw.config.compose import Order
from evalfw.config.job import Job, Plan
from evalfw.core.errors import ConfigError, EvalError, Outage
from evalfw.core.masking import redact
from evalfw.engine.scheduling.budget import Budget
from evalfw.reporting.files import keep_findings, write_results, write_views
from evalfw.reporting.folder import check, claim, follow, pointer
from evalfw.reporting.result import Result
from evalfw.reporting.summary import with_uploads
from evalfw.reporting.sweep import summarise_sweep
from evalfw.running.estimate import Estimate, estimate
from evalfw.running.mirror import Mirror
from evalfw.running.pipeline import run_jobs
from evalfw.running.prepare import Preparer, ReadyJob, new_id
from evalfw.running.progress import Progress, Resumable
from evalfw.running.workshop import Workshop
from evalfw.store import Refusal, Store, Sweep, in_use, working_on
from evalfw.store.deletion import delete_cases_without_run

Amend = Callable[[Result], None]
"""Adds to the summaries before they are drawn."""

_ASK_ABOVE_USD = 10
_CASES_FOR_ASKING = 300


async def execute(order: Order, progress: Progress, amend: Amend | None = None) -> Result:
    first, run_id = order.plans[0].job, new_id()
    jobs_asked = (plan.job for plan in order.plans)
    if len({(job.store, job.out, job.run.budget_usd, job.run.max_calls) for job in jobs_asked}) > 1:
        raise ConfigError("The jobs of a sweep share one `store`, one `out` and one budget.")
    if order.launcher and any(plan.job.gate.early_stop for plan in order.plans):
        raise ConfigError("gate.early_stop takes cases in one order, so it cannot run under a launcher.")
    out = (first.out or first.store / "runs" / run_id).expanduser()
    async with _opened(first, progress) as (store, workshop):
        with working_on(store.folder, run_id):
            preparer, sweep = Preparer(workshop, store), None
            check(out)
            if order.sweeping:
                sweep = Sweep(run_id, pointer(out, store.folder))
                jobs = await admit(dict(enumerate(order.plans)), sweep, bool(order.launcher), preparer, store)
            else:
                jobs = [await preparer.prepare(order.plans[0], run_id, out)]
                await preparer.open(jobs[0], bool(order.launcher))
            await confirm_spending(jobs, workshop, store)
            return await complete(jobs, sweep, order.launcher, workshop, store, amend)


async def admit(
    plans: dict[int, Plan], sweep: Sweep, runs_elsewhere: bool, preparer: Preparer, store: Store
) -> list[ReadyJob]:
    """The numbered jobs that can start. One that cannot is noted in the sweep, and does not hold up the others."""
    jobs, sweep.refused = [], []
    for number, plan in plans.items():
        try:
            check(out := follow(sweep.out, store.folder) / str(number))
            ready = await preparer.prepare(plan, f"{sweep.id}-{number}", out)
            await preparer.open(ready, runs_elsewhere)
            ready.run.sweep, ready.run.job = sweep.id, number
            jobs.append(ready)
        except EvalError as error:
            rejudges = plan.rejudges.id if plan.rejudges else None
            sweep.refused.append(
                Refusal(number, plan.job.snapshot(), plan.varied, rejudges, error.exit_code, redact(str(error)))
            )
    return jobs


async def estimate_order(order: Order, progress: Progress) -> Estimate:
    async with _opened(order.plans[0].job, progress) as (store, workshop):
        preparer = Preparer(workshop, store)
        jobs = [await preparer.prepare(plan, f"{new_id()}-{number}", Path()) for number, plan in enumerate(order.plans)]
        return await estimate(jobs, workshop, store)


async def complete(
    jobs: list[ReadyJob],
    sweep: Sweep | None,
    launcher: Sequence[str],
    workshop: Workshop,
    store: Store,
    amend: Amend | None = None,
) -> Result:
    """Does what is left of these runs, and writes their files."""
    due = [ready for ready in jobs if ready.run.status != "finished"]
    if sweep:
        claim(follow(sweep.out, store.folder), sweep.id, store.folder)
        store.save_sweep(sweep)
    for ready in jobs:
        claim(follow(ready.run.out, store.folder), ready.run.id, store.folder)
    mirror = Mirror(workshop, store)
    for ready in due:
        ready.run.status, ready.run.stopped_by, ready.run.ended = "running", None, None
        store.save_run(ready.run)
    if jobs:
        workshop.progress.resumable = Resumable(sweep.id if sweep else jobs[0].run.id, store.folder)
    for ready in jobs:
        # An error that is about to be retried must not be uploaded meanwhile.
        mirror.add(ready.job, ready.run, follows=ready.retries_errors_from is None)
    await _run(due, launcher, workshop, store)

    # The results come first: a tracker may hang.
    reports = [write_results(store, ready.run, follow(ready.run.out, store.folder)) for ready in jobs]
    for ready, report in zip(jobs, reports, strict=True):
        keep_findings(report)
        if ready.job.tracker:
            uploads = await mirror.finish(ready.run, report.result.summary)
            report.result = Result(report.result.out, with_uploads(report.result.summary, uploads))
    result = summarise_sweep(store, sweep, reports, follow(sweep.out, store.folder)) if sweep else reports[0].result
    if amend:
        amend(result)
    write_views(result, reports)
    return result


@asynccontextmanager
async def _opened(job: Job, progress: Progress) -> AsyncIterator[tuple[Store, Workshop]]:
    with closing(Store(job.store.expanduser())) as store:
        budget = Budget(job.run.budget_usd, job.run.max_calls)
        try:
            with in_use(store.folder):
                async with Workshop(store.folder, store, progress, budget) as workshop:
                    yield store, workshop
        finally:
            with suppress(Outage):  # The next run tries again, and this must not hide what ended this one.
                delete_cases_without_run(store)


async def confirm_spending(jobs: list[ReadyJob], workshop: Workshop, store: Store) -> None:
    confirm, budget = workshop.progress.confirm, workshop.budget
    is_paid = any(not scheduler.small for ready in jobs for scheduler in ready.schedulers)
    if confirm and is_paid and not budget.is_capped:
        likely_usd = (await estimate(jobs, workshop, store, _CASES_FOR_ASKING)).known_usd
        if likely_usd > _ASK_ABOVE_USD and not confirm(f"This is likely to cost about ${likely_usd:,.0f}. Go on?"):
            raise ConfigError("Nothing was spent. run.budget_usd sets a cap, and run.limit takes a sample.")


async def _run(jobs: list[ReadyJob], launcher: Sequence[str], workshop: Workshop, store: Store) -> None:
    is_through, started = False, time.time()
    try:
        if launcher and jobs:
            from evalfw.running.cluster import run_elsewhere

            await run_elsewhere(jobs, launcher, workshop, store)
        else:
            workshop.progress.start(sum(ready.run.size for ready in jobs))
            await run_jobs(jobs, store, workshop.progress)
        is_through = True
    finally:
        for ready in jobs:
            run = ready.run
            run.ended, run.notes = time.time(), ready.notes()
            run.seconds += run.ended - started
            run.status = "interrupted" if not is_through else "stopped" if run.stopped_by else "finished"
            store.save_run(run)
