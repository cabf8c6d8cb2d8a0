"""Takes each case through the target once, and then through the judges of every job that shares its outputs."""

import asyncio
import os
from collections.abc import Awaitable, Coroutine, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from evalfw.core.errors import Outage
from evalfw.core.judging import parts_of
from evalfw.core.masking import redact
from evalfw.core.records import Judgment, Status, Trial
from evalfw.engine.accounts import Account
from evalfw.engine.conversation import is_played, play
from evalfw.engine.prepare import PreparedRun, sharing_outputs
from evalfw.engine.progress import Progress
from evalfw.engine.scheduling.budget import PAYER
from evalfw.engine.trial import try_target
from evalfw.store import Record, Run, Store

_TICK_S = 0.25
_CASES_BETWEEN_PAUSES = 16
_MOST_BYTES_IN_FLIGHT = 8_000_000
"""Of cases as they are stored. A case that is being judged takes several times that in memory."""


async def run_jobs(jobs: list[PreparedRun], store: Store, progress: Progress) -> None:
    """Does whatever the store lacks of these runs, whether they are new or taken up again."""
    pipelines = [Pipeline(group, store, progress) for group in sharing_outputs(jobs)]
    await run_together((worker for pipeline in pipelines for worker in pipeline.workers()), store, progress)


async def run_together(work: Iterable[Coroutine[Any, Any, None]], store: Store, progress: Progress) -> None:
    """Meanwhile it saves what has been done, and shows the progress."""
    home = Path.cwd()
    try:
        async with asyncio.TaskGroup() as tasks:
            workers = {tasks.create_task(worker) for worker in work}
            while workers:
                _, workers = await asyncio.wait(workers, timeout=_TICK_S)
                store.flush()
                progress.tick()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None  # The others are most likely the same fault, met by other workers.
    finally:
        os.chdir(home)  # The user's code may have left it, and the run's paths start there.
        store.flush()


class Pipeline:
    def __init__(self, jobs: list[PreparedRun], store: Store, progress: Progress) -> None:
        self._jobs = jobs
        self._first = jobs[0]
        self._order = next((prepared.stop_rule.order for prepared in jobs if prepared.stop_rule), None)
        """The positions of the cases, where a stop rule takes them in an order of its own."""
        self._store = store
        self._progress = progress
        self._accounts = {
            prepared.run.id: Account(prepared.run, store, prepared.job.run.is_capped) for prepared in jobs
        }
        self._target_slots = asyncio.Semaphore(self._first.job.target.concurrency)
        self._bytes_in_flight = 0
        self._case_ended = asyncio.Event()

    def workers(self) -> list[Coroutine[Any, Any, None]]:
        records = zip(*(self._records(prepared.run, self._order) for prepared in self._jobs), strict=True)
        workers = min(max(prepared.job.run.concurrency for prepared in self._jobs), self._first.run.size)
        return [self._work(records) for _ in range(workers)]

    def _records(self, run: Run, order: list[int] | None) -> Iterator[Record]:
        if order is None:
            return self._store.records(run)
        return (record for position in order for record in self._store.repeats_at(run, position))

    async def _work(self, records: Iterator[tuple[Record, ...]]) -> None:
        for done in count(1):
            if done % _CASES_BETWEEN_PAUSES == 0:  # With recorded outputs and cached verdicts, nothing else waits.
                await asyncio.sleep(0)
            while self._bytes_in_flight > _MOST_BYTES_IN_FLIGHT:
                self._case_ended.clear()
                await self._case_ended.wait()
            if not await self._take_next(records):
                break
            self._store.flush_if_full()
        for prepared in self._jobs:
            if prepared.stop_rule:
                prepared.stop_rule.wake()  # After an outage, others may be waiting for a case that will never come.

    async def _take_next(self, records: Iterator[tuple[Record, ...]]) -> bool:
        """Tells whether to go on."""
        if (stored := next(records, None)) is None:
            return False
        self._bytes_in_flight += stored[0].case_bytes
        try:
            return await self._take(stored)
        finally:
            self._bytes_in_flight -= stored[0].case_bytes
            self._case_ended.set()

    async def _take(self, stored: tuple[Record, ...]) -> bool:
        wanted = [
            (prepared, record)
            for prepared, record in zip(self._jobs, stored, strict=True)
            if await self._is_wanted(prepared, record.position)
        ]
        if not wanted:
            return False
        record = _as_given(stored[0])
        record.trial = record.trial or await self._try(record)
        going_on = [(prepared, own) for prepared, own in wanted if not prepared.run.stopped_by]
        if not (record.trial and going_on):
            return False
        for _, own in going_on:
            own.case, own.trial, own.masks = record.case, record.trial, record.masks
        await _together([self._judge_case(prepared, own) for prepared, own in going_on])
        return True

    async def _is_wanted(self, prepared: PreparedRun, position: int) -> bool:
        return not prepared.stop_rule or await prepared.stop_rule.allows(position)

    async def _try(self, record: Record) -> Trial | None:
        """None once there is nothing to go on for."""
        first = self._first
        async with self._target_slots:
            if first.target is None or all(prepared.run.stopped_by for prepared in self._jobs):
                return None
            try:
                if record.masks and first.target.piece.gives:
                    raise Outage(f"The case {record.case.id} cannot be sent to the target: {_lacking(record)}.")
                attempt = play if is_played(first.target, record.case) else try_target
                with PAYER.set(self._accounts[first.run.id].charge_simulated_user if first.target.user else None):
                    trial = await attempt(first.target, record.case, first.job.target.timeout_s)
            except Outage as outage:
                for prepared in self._jobs:
                    prepared.run.stop(redact(str(outage)))
                return None
        self._store.add_trial(first.run.outputs, record.position, record.case.repeat, trial)
        return trial

    async def _judge_case(self, prepared: PreparedRun, record: Record) -> None:
        names = [name for name in prepared.judges if not record.judgments or self._is_due(prepared, record, name)]
        judged = await _together([self._judge(prepared, name, record) for name in names])
        self._finish(prepared, record, [judgment for judgments in judged for judgment in judgments])

    def _finish(self, prepared: PreparedRun, record: Record, new: list[Judgment]) -> None:
        self._progress.advance(new)
        if prepared.stop_rule:
            prepared.stop_rule.observe(replace(record, judgments=[*record.judgments, *new]))

    async def _judge(self, prepared: PreparedRun, name: str, record: Record) -> list[Judgment]:
        """Stores one judge's word as soon as it is whole, without waiting for the case's other judges."""
        assert record.trial
        account = self._accounts[prepared.run.id]
        judge = prepared.judges[name]
        # A model is sent masks in the place of secrets anyway, so such a judge loses nothing if a secret is missing.
        is_one_model = judge.schedulers and not prepared.job.judge[name].inner
        if record.trial.is_users_error:
            judgments = [Judgment(name, Status.JUDGE_ERROR, error=record.trial.error)]
        elif (output := record.trial.output) is None:
            judgments = [Judgment(name, Status.TARGET_ERROR, passed=False, error=record.trial.error)]
        elif record.masks and not is_one_model:
            judgments = [
                Judgment(name, Status.JUDGE_ERROR, part, error=_lacking(record)) for _, part in parts_of(output)
            ]
        else:
            asked, judgments = [], []
            for one, part in parts_of(output):
                if prepared.asks(name, record.case, one):
                    asked.append(prepared.judge(name, record.case, one, part))
                else:
                    judgments.append(Judgment(name, Status.NOT_APPLICABLE, part))
            with PAYER.set(account.charge):
                judgments += await _together(asked)
        return self._keep(prepared, name, record, judgments)

    def _keep(self, prepared: PreparedRun, name: str, record: Record, judgments: list[Judgment]) -> list[Judgment]:
        for judgment in judgments:
            self._store.add_judgment(prepared.run.id, record.position, record.case.repeat, judgment)
            self._accounts[prepared.run.id].recorded(judgment)
            if judgment.status is Status.SKIPPED:
                prepared.run.stop(judgment.error)
        return judgments

    def _is_due(self, prepared: PreparedRun, record: Record, judge: str) -> bool:
        retries = prepared.retries_errors_from is not None and self._number(record) >= prepared.retries_errors_from
        return not record.is_judged_by(judge) or (retries and record.has_error(judge))

    def _number(self, record: Record) -> int:
        """Its place among the records of a run. Jobs that share outputs number them alike."""
        return self._store.first_record(self._first.run, record.position) + record.case.repeat


def _as_given(record: Record) -> Record:
    """With its secrets back in, for the target and for rules. It keeps its masks if this machine lacks one."""
    try:
        return record.unmasked()
    except LookupError:
        return record


def _lacking(record: Record) -> str:
    return f"it held the secret {record.masks[0]}, which is not stored, and that environment variable is not set"


async def _together[T](steps: Sequence[Awaitable[T]]) -> list[T]:
    """A single step, which is the usual case, is spared the task that `gather` would make for it."""
    return [await steps[0]] if len(steps) == 1 else await asyncio.gather(*steps)
