"""Takes each case through the target once, and then through the judges of every job that shares its outputs."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Iterator, Sequence

from pydantic_core import to_json, to_jsonable_python

from evalfw.errors import Outage, describe
from evalfw.judges.judging import judge_output, parts_of
from evalfw.records import Case, Judgment, Output, Trial
from evalfw.running.prepare import ReadyJob, sharing_outputs
from evalfw.running.progress import Progress
from evalfw.secrets import redact, redact_data
from evalfw.store import Record, Run, Store, from_stored

_TICK_S = 0.25
_CASES_BETWEEN_PAUSES = 16


async def run_jobs(jobs: list[ReadyJob], store: Store, progress: Progress) -> None:
    """Does whatever the store lacks of these runs, whether they are new or taken up again."""
    workers = [
        asyncio.ensure_future(each)
        for group in sharing_outputs(jobs)
        for each in Pipeline(group, store, progress).workers()
    ]
    everything = asyncio.gather(*workers)
    try:
        while not everything.done():
            await asyncio.wait([everything], timeout=_TICK_S)
            store.flush()
            progress.tick()
        everything.result()
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(everything, *workers, return_exceptions=True)
        store.flush()


class Pipeline:
    def __init__(self, jobs: list[ReadyJob], store: Store, progress: Progress) -> None:
        self._jobs = jobs
        self._first = jobs[0]
        self._store = store
        self._progress = progress
        self._target_slots = asyncio.Semaphore(self._first.job.target.concurrency)

    def workers(self) -> list[Awaitable[None]]:
        order = next((ready.early_stop.order for ready in self._jobs if ready.early_stop), None)
        records = zip(*(self._records(ready.run, order) for ready in self._jobs), strict=True)
        count = min(max(ready.job.run.concurrency for ready in self._jobs), self._first.run.size)
        return [self._work(records) for _ in range(count)]

    def _records(self, run: Run, order: list[int] | None) -> Iterator[Record]:
        if order is None:
            return self._store.records(run)
        return (record for position in order for record in self._store.repeats_at(run, position))

    async def _work(self, records: Iterator[tuple[Record, ...]]) -> None:
        for done, stored in enumerate(records, start=1):
            if not done % _CASES_BETWEEN_PAUSES:  # With recorded outputs and cached verdicts, nothing else waits.
                await asyncio.sleep(0)
            wanted = [
                (ready, record)
                for ready, record in zip(self._jobs, stored, strict=True)
                if not ready.early_stop or await ready.early_stop.allows(record.position)
            ]
            trial = wanted and (stored[0].trial or await self._try(stored[0].position, stored[0].case))
            going_on = [(ready, record) for ready, record in wanted if not ready.run.stopped_by]
            if not (trial and going_on):
                break
            await _together([self._judge_case(ready, record, trial) for ready, record in going_on])
        for ready in self._jobs:
            if ready.early_stop:
                ready.early_stop.wake()  # After an outage, others may be waiting for a case that will never come.

    async def _try(self, position: int, case: Case) -> Trial | None:
        """None once there is nothing to go on for."""
        async with self._target_slots:
            if self._first.target is None or all(ready.run.stopped_by for ready in self._jobs):
                return None
            try:
                trial = await _call_target(self._first, case)
            except Outage as outage:
                for ready in self._jobs:
                    ready.run.stopped_by = ready.run.stopped_by or redact(str(outage))
                return None
        self._store.add_trial(self._first.run.outputs, position, case.repeat, trial)
        return trial

    async def _judge_case(self, ready: ReadyJob, record: Record, trial: Trial) -> None:
        names = [name for name in ready.judges if not record.judgments or _is_due(ready, record, name)]
        judged = await _together([self._judge(ready, name, record, trial) for name in names])
        self._progress.advance(new := [judgment for judgments in judged for judgment in judgments])
        if ready.early_stop:
            ready.early_stop.add(Record(record.position, record.case, trial, [*record.judgments, *new]))

    async def _judge(self, ready: ReadyJob, name: str, record: Record, trial: Trial) -> list[Judgment]:
        """Stores one judge's word as soon as it is whole, without waiting for the case's other judges."""
        if trial.output is None:
            judgments = [Judgment(name, "target_error", passed=False, error=trial.error)]
        else:
            judge = ready.judges[name].piece
            judgments = await _together(
                [judge_output(name, judge, record.case, *part) for part in parts_of(trial.output)]
            )
        for judgment in judgments:
            self._store.add_judgment(ready.run.id, record.position, record.case.repeat, judgment)
            if judgment.status == "skipped":
                ready.run.stopped_by = ready.run.stopped_by or judgment.error
        return judgments


def _is_due(ready: ReadyJob, record: Record, judge: str) -> bool:
    number = record.position * ready.run.repeats + record.case.repeat
    retries = ready.retries_errors_from is not None and number >= ready.retries_errors_from
    return not record.is_judged_by(judge) or (retries and record.has_error(judge))


async def _call_target(ready: ReadyJob, case: Case) -> Trial:
    assert ready.target
    target, timeout_s, started = ready.target.piece, ready.job.target.timeout_s, time.time()
    if not target.gives:  # It only hands on what the dataset holds.
        return Trial(started, started, await target.run(case))
    try:
        async with asyncio.timeout(timeout_s) as deadline:
            output = await target.run(case)
        return Trial(started, time.time(), _as_stored(output))
    except Outage:
        raise
    except (Exception, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # We are being stopped, as opposed to the app having let a cancellation of its own escape.
        cause = f"no output within {timeout_s:g} s (target.timeout_s)" if deadline.expired() else describe(error)
        return Trial(started, time.time(), None, redact(cause), redact(traceback.format_exc()))


def _as_stored(output: Output) -> Output:
    """Judges see what the store keeps: JSON values, with no secret that the app let slip."""
    if not isinstance(output, Output):
        raise TypeError(f"a target should return an Output, not {type(output).__name__}")
    return from_stored(Output, to_json(redact_data(to_jsonable_python(output, fallback=str)), inf_nan_mode="null"))


async def _together[T](steps: Sequence[Awaitable[T]]) -> list[T]:
    return [await steps[0]] if len(steps) == 1 else await asyncio.gather(*steps)
