"""Has one of Hydra's launchers run jobs elsewhere, and takes their results back into the store."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalfw.config.job import validate_job
from evalfw.config.launching import Launcher
from evalfw.core.background import wait_for
from evalfw.core.errors import EvalError, Outage, describe
from evalfw.core.masking import redact
from evalfw.core.protocols import Reply
from evalfw.core.records import Charge
from evalfw.engine.scheduling.budget import Budget
from evalfw.running.estimate import ask_judges, sending_nothing
from evalfw.running.pipeline import run_jobs
from evalfw.running.prepare import Preparer, ReadyJob, sharing_outputs
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop
from evalfw.store import Store, parcels


@dataclass(frozen=True)
class Shard:
    """Some cases of the jobs that share one target's outputs, with this part's share of what is limited."""

    parcel: bytes
    budget_usd: float | None
    max_calls: int | None
    one_of: int
    retries_errors_from: list[int | None]


@dataclass(frozen=True)
class Returned:
    parcel: bytes
    spent_usd: float
    calls_made: int


async def run_elsewhere(jobs: list[ReadyJob], words: Sequence[str], workshop: Workshop, store: Store) -> None:
    """In waves of as many parts as there are workers. Each wave's results are stored before the next one starts."""
    launcher = Launcher(words, store.folder / "launches" / jobs[0].run.id)
    parts = [(group, positions) for group in sharing_outputs(jobs) for positions in _slices(group[0])]
    size = jobs[0].job.run.workers or launcher.workers or len(parts)
    for start in range(0, len(parts), size):
        wave = [
            (group, positions)
            for group, positions in parts[start : start + size]
            if not all(ready.run.stopped_by for ready in group)
        ]
        if wave:
            workshop.progress.say(f"Launching {len(wave)} of {len(parts)} parts with {words[0]}")
            await _run_wave(wave, launcher, workshop.budget, store)
            await asyncio.sleep(0)  # Where a Ctrl-C takes effect.


async def _run_wave(wave: list[tuple[list[ReadyJob], range]], launcher: Launcher, budget: Budget, store: Store) -> None:
    weights = [len(positions) * max(1, sum(len(ready.schedulers) for ready in group)) for group, positions in wave]
    shares = pairwise(total / sum(weights) for total in accumulate(weights, initial=0))
    shards = []
    for (group, positions), (before, after) in zip(wave, shares, strict=True):
        usd = None if budget.usd is None else max(0.0, budget.usd - budget.spent_usd) * (after - before)
        left = None if budget.calls is None else max(0, budget.calls - budget.calls_made)
        calls = None if left is None else round(left * after) - round(left * before)
        parcel = parcels.pack(store, [ready.run for ready in group], positions, await _cached(group, positions, store))
        shards.append(Shard(parcel, usd, calls, len(wave), [ready.retries_errors_from for ready in group]))

    # A part that never comes back may have spent all of its share.
    reserved = [Charge(shard.max_calls or 0, shard.budget_usd or 0) for shard in shards]
    for (group, _), share in zip(wave, reserved, strict=True):
        group[0].run.reserved.add(share)
        store.save_run(group[0].run)

    outcomes = launcher.launch(partial(_work_on, shards), len(shards))
    for (group, positions), share, outcome in zip(wave, reserved, outcomes, strict=True):
        if isinstance(outcome, BaseException):
            for ready in group:
                ready.run.stopped_by = ready.run.stopped_by or redact(f"A worker failed: {describe(outcome)}")
            budget.count(share)
            continue
        group[0].run.reserved.add(share, sign=-1)
        for ready, theirs in zip(group, parcels.merge(store, outcome.parcel, positions), strict=True):
            ready.run.stopped_by = ready.run.stopped_by or theirs.stopped_by
            ready.run.notes += theirs.notes
            ready.run.unrecorded.add(theirs.unrecorded)
            store.save_run(ready.run)
        budget.count(Charge(outcome.calls_made, outcome.spent_usd))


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


def _work_on(shards: list[Shard], number: int, is_retry: bool) -> Returned:
    """On a worker. It needs no disk but its own temporary folder."""
    budget = Budget(shards[number].budget_usd, shards[number].max_calls)
    if is_retry and budget.is_capped:
        raise Outage("it died, and may have spent its share of the budget, so its part was not started again.")
    with TemporaryDirectory() as folder:
        parcels.unseal(shards[number].parcel, Path(folder))
        wait_for(_fill(shards[number], Path(folder), budget))
        return Returned(parcels.seal(Path(folder)), budget.spent_usd, budget.calls_made)


async def _fill(shard: Shard, folder: Path, budget: Budget) -> None:
    with closing(Store(folder)) as store:
        async with Workshop(folder, store, Progress(), budget) as workshop:
            preparer, jobs = Preparer(workshop, store), []
            for run, retries_from in zip(store.runs(), shard.retries_errors_from, strict=True):
                run.unrecorded = Charge()  # It goes back as this part's alone.
                try:
                    ready = preparer.take_up(validate_job(_with_shared_limits(run.config, shard.one_of)), run)
                    ready.retries_errors_from = retries_from
                    await preparer.open(ready)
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
