"""Runs jobs together. A single run is a sweep of one job."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path

from evalfw.config.job import Plan
from evalfw.errors import ConfigError, EvalError
from evalfw.reporting.files import write_run, write_sweep
from evalfw.reporting.folder import claim
from evalfw.reporting.result import Result
from evalfw.running.pipeline import Pipeline
from evalfw.running.prepare import ReadyJob, new_id, prepare
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop
from evalfw.store import Store

_TICK_S = 0.25


async def execute(plans: Sequence[Plan], progress: Progress, *, sweeping: bool = False) -> Result:
    first = plans[0].job
    if any((plan.job.store, plan.job.out) != (first.store, first.out) for plan in plans):
        raise ConfigError("The jobs of a sweep share one `store` and one `out`, which gets a folder for each.")
    sweep_id = new_id()
    out = first.out.expanduser() if first.out else first.store.expanduser() / "runs" / sweep_id
    with closing(Store(first.store.expanduser())) as store:
        async with AsyncExitStack() as stack:
            workshop = Workshop(store, progress, stack)
            if not sweeping:
                await _run([ready := await prepare(plans[0], sweep_id, out, workshop)], store, progress)
                return write_run(store, ready.run, out)
            claim(out)
            jobs = [await _prepare_job(plan, f"{sweep_id}-{n}", out / str(n), workshop) for n, plan in enumerate(plans)]
            await _run([job for job in jobs if isinstance(job, ReadyJob)], store, progress)
        results = [write_run(store, job.run, job.out) if isinstance(job, ReadyJob) else job for job in jobs]
        return write_sweep(sweep_id, results, out)


async def _prepare_job(plan: Plan, run_id: str, out: Path, workshop: Workshop) -> ReadyJob | Result:
    """In a sweep, a job that cannot start does not hold up the others."""
    try:
        return await prepare(plan, run_id, out, workshop)
    except EvalError as error:
        return Result.refused(run_id, out, plan.varied, error)


async def _run(jobs: list[ReadyJob], store: Store, progress: Progress) -> None:
    groups: dict[object, list[ReadyJob]] = {}
    for ready in jobs:
        group = groups.setdefault((ready.target, ready.run.dataset.id, ready.job.run.repeats), [])
        group.append(ready)
        ready.run.outputs = group[0].run.id
        store.save_run(ready.run)
    pipelines = [Pipeline(group, store, progress) for group in groups.values()]
    progress.start(sum(ready.run.dataset.size * ready.job.run.repeats for ready in jobs))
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
