"""Has one of Hydra's launchers run jobs elsewhere, and takes their results back into the store."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalfw.calling import new_event_loop
from evalfw.config.job import validate_job
from evalfw.config.launching import launch
from evalfw.errors import EvalError, describe
from evalfw.models.budget import Budget
from evalfw.protocols import Reply
from evalfw.running.estimate import ask_judges, sending_nothing
from evalfw.running.pipeline import run_jobs
from evalfw.running.prepare import Preparer, ReadyJob, sharing_outputs
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop
from evalfw.secrets import redact
from evalfw.store import Store, parcels


@dataclass(frozen=True)
class Shard:
    """Some cases of the jobs that share one target's outputs, with this part's share of what is limited."""

    parcel: bytes
    budget_usd: float | None
    max_calls: int | None
    one_of: int
    retries_errors_from: list[int | None]


async def run_elsewhere(jobs: list[ReadyJob], launcher: Sequence[str], workshop: Workshop, store: Store) -> None:
    slices = [(group, positions) for group in sharing_outputs(jobs) for positions in _slices(group[0])]
    weights = [len(positions) * max(1, sum(len(ready.schedulers) for ready in group)) for group, positions in slices]
    budget, shards = workshop.budget, []
    for number, (group, positions) in enumerate(slices):
        before, after = sum(weights[:number]) / sum(weights), sum(weights[: number + 1]) / sum(weights)
        usd = None if budget.usd is None else max(0.0, budget.usd - budget.spent_usd) * (after - before)
        left = None if budget.calls is None else max(0, budget.calls - budget.calls_made)
        calls = None if left is None else round(left * after) - round(left * before)
        parcel = parcels.pack(store, [ready.run for ready in group], positions, await _cached(group, positions, store))
        shards.append(Shard(parcel, usd, calls, len(slices), [ready.retries_errors_from for ready in group]))

    workshop.progress.say(f"Launching {len(shards)} part{'s' * (len(shards) > 1)} with {launcher[0]}")
    returned = launch(partial(_work_on, shards), len(shards), launcher, store.folder / "launches" / jobs[0].run.id)
    for (group, positions), outcome in zip(slices, returned, strict=True):
        if isinstance(outcome, BaseException):
            for ready in group:
                ready.run.stopped_by = ready.run.stopped_by or redact(f"A worker failed: {describe(outcome)}")
            continue
        for ready, theirs in zip(group, parcels.merge(store, outcome, positions), strict=True):
            ready.run.stopped_by = ready.run.stopped_by or theirs.stopped_by
            ready.run.notes += theirs.notes


def _slices(ready: ReadyJob) -> list[range]:
    size, count = ready.run.dataset.size, ready.job.run.shards
    bounds = sorted({size * number // count for number in range(count + 1)})
    return [range(start, end) for start, end in pairwise(bounds)]


async def _cached(group: list[ReadyJob], positions: range, store: Store) -> dict[str, Reply]:
    """The cached replies that a worker can be known to need: those about outputs that we already have."""
    run, target = group[0].run, group[0].target
    with sending_nothing(group) as dry_runs:
        for record in islice(store.records(run, positions[0] * run.repeats), len(positions) * run.repeats):
            if record.trial and record.trial.output:
                await ask_judges(group, record.case, record.trial.output)
            elif target and not target.piece.gives:
                await ask_judges(group, record.case, await target.piece.run(record.case))
    return {key: reply for dry_run in dry_runs.values() for key, reply in dry_run.cached.items()}


def _work_on(shards: list[Shard], number: int) -> bytes:
    """On a worker. It needs no disk but its own temporary folder."""
    with TemporaryDirectory() as folder:
        parcels.unseal(shards[number].parcel, Path(folder))
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(_fill(shards[number], Path(folder)))
        return parcels.seal(Path(folder))


async def _fill(shard: Shard, folder: Path) -> None:
    with closing(Store(folder)) as store:
        async with Workshop(folder, store, Progress(), Budget(shard.budget_usd, shard.max_calls)) as workshop:
            preparer, jobs = Preparer(workshop, store), []
            for run, retries_from in zip(store.runs(), shard.retries_errors_from, strict=True):
                try:
                    ready = preparer.take_up(validate_job(_with_shared_limits(run.config, shard.one_of)), run)
                    ready.retries_errors_from = retries_from
                    for built in ready.pieces:
                        await workshop.open(built)
                    jobs.append(ready)
                except EvalError as error:
                    run.stopped_by = f"On a worker: {error}"
                    store.save_run(run)
            await run_jobs(jobs, store, workshop.progress)
            for ready in jobs:
                ready.run.notes = ready.notes()
                store.save_run(ready.run)


def _with_shared_limits(config: Any, workers: int) -> Any:
    """Each worker keeps to its share of every stated limit of a model."""
    if not isinstance(config, dict):
        return config
    shared = {key: _with_shared_limits(value, workers) for key, value in config.items()}
    if isinstance(limits := config.get("limits"), dict) and "requests_per_minute" in limits:
        shared["limits"] = {name: limit and limit / workers for name, limit in limits.items()}
        shared["limits"]["concurrency"] = limits["concurrency"] and max(1, limits["concurrency"] // workers)
    return shared
