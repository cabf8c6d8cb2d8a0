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

from evalfw.config.launching import Launcher
from evalfw.config.spec import LauncherChoice
from evalfw.config.validation import validate
from evalfw.core.background import BackgroundLoop
from evalfw.core.errors import EvalError, Outage, describe
from evalfw.core.job import Job
from evalfw.core.masking import redact
from evalfw.core.protocols import Reply
from evalfw.core.records import Charge
from evalfw.engine.estimate import ask_judges, sending_nothing
from evalfw.engine.hooks import Preparation
from evalfw.engine.pipeline import run_jobs
from evalfw.engine.prepare import PreparedRun, Preparer, sharing_outputs
from evalfw.engine.progress import Progress
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.budget import Budget
from evalfw.store import Store, shards

_WORKER = BackgroundLoop("evalfw-worker")
"""A loop of its own, since a launcher may run a part in the very thread that launched it."""

type _Wave = list[tuple[list[PreparedRun], range]]
"""For each part that is launched at one time: the jobs that share outputs, and the positions of its cases."""


@dataclass(frozen=True)
class Part:
    """Some cases of the jobs that share one target's outputs, with this part's share of what is limited."""

    shard: bytes
    budget_usd: float | None
    max_calls: int | None
    one_of: int
    """How many parts run at the same time, and so share the models' rate limits."""
    retries_errors_from: list[int | None]
    job_type: type[Job]
    preparations: Sequence[Preparation]


@dataclass(frozen=True)
class Returned:
    shard: bytes
    spent_usd: float
    calls_made: int


async def run_elsewhere(
    jobs: list[PreparedRun],
    choice: LauncherChoice,
    preparations: Sequence[Preparation],
    pool: ResourcePool,
    store: Store,
) -> None:
    """In waves of as many parts as there are workers. Each wave's results are stored before the next one starts."""
    launcher = Launcher(choice, store.folder / "launches" / jobs[0].run.id)
    parts = [(group, positions) for group in sharing_outputs(jobs) for positions in _slices(group[0])]
    size = jobs[0].job.run.workers or launcher.workers or len(parts)
    for start in range(0, len(parts), size):
        wave = [
            (group, positions)
            for group, positions in parts[start : start + size]
            if not all(prepared.run.stopped_by for prepared in group)
        ]
        if wave:
            pool.progress.say(f"Launching {len(wave)} of {len(parts)} parts with {choice}")
            await _run_wave(wave, launcher, preparations, pool.budget, store)
            await asyncio.sleep(0)  # Where a Ctrl-C takes effect.


async def _run_wave(
    wave: _Wave,
    launcher: Launcher,
    preparations: Sequence[Preparation],
    budget: Budget,
    store: Store,
) -> None:
    parts = []
    for (group, positions), (usd, calls) in zip(wave, _shares_of(budget, wave), strict=True):
        cached = await _cached(group, positions, store)
        shard = shards.pack(store, [prepared.run for prepared in group], positions, cached)
        parts.append(
            Part(
                shard=shard,
                budget_usd=usd,
                max_calls=calls,
                one_of=len(wave),
                retries_errors_from=[prepared.retries_errors_from for prepared in group],
                job_type=type(group[0].job),
                preparations=preparations,
            )
        )

    # A part that never comes back may have spent all of its share.
    reserved = [Charge(part.max_calls or 0, part.budget_usd or 0) for part in parts]
    for (group, _), share in zip(wave, reserved, strict=True):
        group[0].run.reserved.add(share)
        store.save_run(group[0].run)

    outcomes = launcher.launch(partial(_work_on, parts), len(parts))
    for (group, positions), share, outcome in zip(wave, reserved, outcomes, strict=True):
        if isinstance(outcome, BaseException):
            for prepared in group:
                prepared.run.stop(redact(f"A worker failed: {describe(outcome)}"))
            budget.count(share)
            continue
        group[0].run.reserved.add(share, sign=-1)
        for prepared, theirs in zip(group, shards.merge(store, outcome.shard, positions), strict=True):
            prepared.run.stop(theirs.stopped_by)
            prepared.run.notes += theirs.notes
            prepared.run.unrecorded.add(theirs.unrecorded)
            prepared.run.simulated_user.add(theirs.simulated_user)
            store.save_run(prepared.run)
        budget.count(Charge(outcome.calls_made, outcome.spent_usd))


def _shares_of(budget: Budget, wave: _Wave) -> list[tuple[float | None, int | None]]:
    """The dollars and the calls that each part may spend, in proportion to its cases and its models."""
    weights = []
    for group, positions in wave:
        models = sum(len(prepared.schedulers) for prepared in group)
        weights.append(len(positions) * max(1, models))
    shares = []
    # Rounding where each share starts and ends, and not its size, makes the calls add up to what is left.
    for start, end in pairwise(total / sum(weights) for total in accumulate(weights, initial=0)):
        usd, calls = None, None
        if budget.usd is not None:
            usd = max(0.0, budget.usd - budget.spent_usd) * (end - start)
        if budget.calls is not None:
            left = max(0, budget.calls - budget.calls_made)
            calls = round(left * end) - round(left * start)
        shares.append((usd, calls))
    return shares


def _slices(prepared: PreparedRun) -> list[range]:
    size, count = prepared.run.dataset.size, prepared.job.run.shards
    bounds = sorted({size * number // count for number in range(count + 1)})
    return [range(start, end) for start, end in pairwise(bounds)]


async def _cached(group: list[PreparedRun], positions: range, store: Store) -> dict[str, Reply]:
    """The cached replies that a worker can be known to need: those about outputs that we already have."""
    run, target = group[0].run, group[0].target
    with sending_nothing(group) as dry_runs:
        start, end = store.first_record(run, positions.start), store.first_record(run, positions.stop)
        for record in islice(store.records(run, start), end - start):
            if record.trial and record.trial.output:
                await ask_judges(group, record.case, record.trial.output)
            elif target and not target.piece.gives:
                await ask_judges(group, record.case, await target.piece.run(record.case))
    return {key: reply for dry_run in dry_runs.values() for key, reply in dry_run.cached.items()}


def _work_on(parts: list[Part], number: int, is_retry: bool) -> Returned:
    """On a worker. It needs no disk but its own temporary folder."""
    budget = Budget(parts[number].budget_usd, parts[number].max_calls)
    if is_retry and budget.is_capped:
        raise Outage("it died, and may have spent its share of the budget, so its part was not started again.")
    with TemporaryDirectory() as folder:
        shards.unseal(parts[number].shard, Path(folder))
        _WORKER.wait_for(_fill(parts[number], Path(folder), budget))
        return Returned(shards.seal(Path(folder)), budget.spent_usd, budget.calls_made)


async def _fill(part: Part, folder: Path, budget: Budget) -> None:
    with closing(Store(folder)) as store:
        async with ResourcePool(folder, Progress(), budget, cache=store) as pool:
            preparer = Preparer(pool, store, part.preparations)
            jobs = []
            for run, retries_from in zip(store.runs(), part.retries_errors_from, strict=True):
                run.unrecorded, run.simulated_user = Charge(), Charge()  # They go back as this part's alone.
                try:
                    prepared = preparer.take_up(
                        validate(part.job_type, _with_shared_limits(run.config, part.one_of)), run
                    )
                    prepared.retries_errors_from = retries_from
                    await preparer.open(prepared)
                    jobs.append(prepared)
                except EvalError as error:
                    run.stopped_by = f"On a worker: {error}"
                    store.save_run(run)
            await run_jobs(jobs, store, pool.progress)
            for prepared in jobs:
                prepared.run.notes = prepared.notes()
                store.save_run(prepared.run)


def _with_shared_limits(config: Any, workers: int) -> Any:
    """Each worker keeps to its share of every stated limit of a model."""
    if not isinstance(config, dict):
        return config
    shared = {key: _with_shared_limits(value, workers) for key, value in config.items()}
    if isinstance(limits := config.get("limits"), dict) and "requests_per_minute" in limits:
        shared["limits"] = {name: limit and limit / workers for name, limit in limits.items()}
        shared["limits"]["concurrency"] = limits["concurrency"] and max(1, limits["concurrency"] // workers)
    return shared
