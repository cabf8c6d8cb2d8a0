"""Takes each case through the target once, and then through the judges of every job that shares that target."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Iterator, Sequence
from typing import TypeVar

from pydantic_core import to_json

from evalfw.errors import Outage, describe
from evalfw.records import Case, Judgment, Output, Trial
from evalfw.running.judging import judge_output, parts_of
from evalfw.running.prepare import ReadyJob
from evalfw.running.progress import Progress
from evalfw.secrets import redact
from evalfw.store import Store, from_stored

T = TypeVar("T")


class Pipeline:
    def __init__(self, jobs: list[ReadyJob], store: Store, progress: Progress) -> None:
        self._jobs = jobs
        self._first = jobs[0]
        self._store = store
        self._progress = progress
        self._target_slots = asyncio.Semaphore(self._first.job.target.concurrency)
        self._any_output = False
        self._last_crash: str | None = None

    def workers(self) -> list[Awaitable[None]]:
        dataset, repeats = self._first.run.dataset, self._first.job.run.repeats
        cases = self._store.cases(dataset, repeats)
        count = min(max(ready.job.run.concurrency for ready in self._jobs), dataset.size * repeats)
        return [self._work(cases) for _ in range(count)]

    def finish(self) -> None:
        if self._last_crash and not self._any_output:
            self._stop_all(f"The target failed on every case: {self._last_crash}")

    async def _work(self, cases: Iterator[tuple[int, Case]]) -> None:
        for position, case in cases:
            await asyncio.sleep(0)  # Recorded outputs and cached verdicts would otherwise never let go of the loop.
            async with self._target_slots:
                if not self._going_on() or (trial := await self._try(position, case)) is None:
                    return
            await _together([self._judge_case(ready, position, case, trial) for ready in self._going_on()])

    def _going_on(self) -> list[ReadyJob]:
        return [ready for ready in self._jobs if not ready.run.stopped_by]

    def _stop_all(self, cause: str) -> None:
        for ready in self._going_on():
            ready.run.stopped_by = cause

    async def _try(self, position: int, case: Case) -> Trial | None:
        started, timeout_s = time.time(), self._first.job.target.timeout_s
        try:
            async with asyncio.timeout(timeout_s) as deadline:
                output = await self._first.target.piece.run(case)
            trial = Trial(started, time.time(), _as_stored(output) if self._first.target.piece.gives else output)
            self._store.add_trial(self._first.run.outputs, position, case.repeat, trial)
            self._any_output = True
        except Outage as outage:
            self._stop_all(redact(str(outage)))
            return None
        except Exception as error:
            cause = f"no output within {timeout_s:g} s (target.timeout_s)" if deadline.expired() else describe(error)
            self._last_crash = redact(cause)
            trial = Trial(started, time.time(), None, self._last_crash, redact(traceback.format_exc()))
            self._store.add_trial(self._first.run.outputs, position, case.repeat, trial)
        return trial

    async def _judge_case(self, ready: ReadyJob, position: int, case: Case, trial: Trial) -> None:
        if trial.output is None:
            judgments = [Judgment(name, "target_error", passed=False, error=trial.error) for name in ready.judges]
        else:
            parts = parts_of(trial.output)
            judgments = await _together(
                [judge_output(name, judge.piece, case, *part) for name, judge in ready.judges.items() for part in parts]
            )
        for judgment in judgments:
            self._store.add_judgment(ready.run.id, position, case.repeat, judgment)
            if judgment.status == "skipped":
                ready.run.stopped_by = ready.run.stopped_by or judgment.error
        self._progress.advance(judgments)


def _as_stored(output: Output) -> Output:
    """Judges see what the store keeps: JSON values, with no secret that the app let slip."""
    if not isinstance(output, Output):
        raise TypeError(f"a target should return an Output, not {type(output).__name__}")
    return from_stored(Output, redact(to_json(output, fallback=str, inf_nan_mode="null").decode()))


async def _together(steps: Sequence[Awaitable[T]]) -> list[T]:
    return [await steps[0]] if len(steps) == 1 else await asyncio.gather(*steps)
