"""Runs jobs together. A single run is a sweep of one job."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from evalfw.config.job import Job, Plan
from evalfw.errors import ConfigError, EvalError
from evalfw.reporting.files import write_results, write_summary, write_sweep
from evalfw.reporting.folder import claim
from evalfw.reporting.result import Result
from evalfw.reporting.summary import summarise, with_uploads
from evalfw.running.mirror import Mirror
from evalfw.running.pipeline import Pipeline
from evalfw.running.prepare import Preparer, ReadyJob, new_id
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop
from evalfw.store import Run, Store

_TICK_S = 0.25


async def execute(plans: Sequence[Plan], progress: Progress, *, sweeping: bool = False) -> Result:
    first = plans[0].job
    if any((plan.job.store, plan.job.out) != (first.store, first.out) for plan in plans):
        raise ConfigError("The jobs of a sweep share one `store` and one `out`, which gets a folder for each.")
    sweep_id = new_id()
    out = first.out.expanduser() if first.out else first.store.expanduser() / "runs" / sweep_id
    with closing(Store(first.store.expanduser())) as store:
        async with Workshop(store.folder, store, progress) as workshop:
            preparer = Preparer(workshop, store)
            if not sweeping:
                [result] = await _complete([await preparer.prepare(plans[0], sweep_id, out)], workshop, store)
                return result
            claim(out)
            jobs = [await _prepare_job(preparer, plan, sweep_id, n, out) for n, plan in enumerate(plans)]
            results = iter(await _complete([job for job in jobs if isinstance(job, ReadyJob)], workshop, store))
        return write_sweep(store, sweep_id, [next(results) if isinstance(job, ReadyJob) else job for job in jobs], out)


async def sync(store: Store, jobs: Sequence[tuple[Job, Run]], progress: Progress) -> list[Result]:
    """Sends stored runs to their jobs' trackers."""
    async with Workshop(store.folder, None, progress) as workshop:
        mirror, results = Mirror(workshop, store), []
        for job, run in jobs:
            mirror.follow(job, run)
            summary = summarise(store, run)
            results.append(Result(Path(run.out), with_uploads(summary, await mirror.finish(run, summary))))
        return results


async def _prepare_job(preparer: Preparer, plan: Plan, sweep_id: str, number: int, out: Path) -> ReadyJob | Result:
    """In a sweep, a job that cannot start does not hold up the others."""
    run_id, out = f"{sweep_id}-{number}", out / str(number)
    try:
        return await preparer.prepare(plan, run_id, out, sweep_id)
    except EvalError as error:
        return Result.refused(run_id, out, plan.varied, error)


async def _complete(jobs: list[ReadyJob], workshop: Workshop, store: Store) -> list[Result]:
    mirror = Mirror(workshop, store)
    for ready in jobs:
        mirror.follow(ready.job, ready.run)
    await _run(jobs, store, workshop.progress)
    results = [write_results(store, ready.run) for ready in jobs]  # The files come first: a tracker may hang.
    for number, (ready, result) in enumerate(zip(jobs, results, strict=True)):
        if ready.job.tracker:
            uploads = await mirror.finish(ready.run, result.summary)
            results[number] = write_summary(with_uploads(result.summary, uploads), result.out)
    return results


async def _run(jobs: list[ReadyJob], store: Store, progress: Progress) -> None:
    groups: dict[object, list[ReadyJob]] = {}
    for ready in jobs:
        group = groups.setdefault((ready.target, ready.run.dataset.id, ready.job.run.repeats), [])
        group.append(ready)
        ready.run.outputs = group[0].run.id
        store.save_run(ready.run)
    pipelines = [Pipeline(group, store, progress) for group in groups.values()]
    progress.start(sum(ready.run.size for ready in jobs))
    workers = [asyncio.ensure_future(worker) for pipeline in pipelines for worker in pipeline.workers()]
    everything = asyncio.gather(*workers)
    finished = False
    try:
        while not everything.done():
            await asyncio.wait([everything], timeout=_TICK_S)
            store.flush()
            progress.tick()
        everything.result()
        for pipeline in pipelines:
            pipeline.finish()
        finished = True
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(everything, *workers, return_exceptions=True)
        store.flush()
        for ready in jobs:
            run = ready.run
            run.ended, run.notes = time.time(), ready.notes()
            run.status = "interrupted" if not finished else "stopped" if run.stopped_by else "finished"
            store.save_run(run)
