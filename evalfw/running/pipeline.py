"""Takes each case through the target once, and then through the judges of every job that shares that target."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from evalfw.errors import Outage, describe
from evalfw.protocols import Judge
from evalfw.records import Case, Failure, Judgment, Output, Trial, Verdict
from evalfw.running.prepare import ReadyJob
from evalfw.running.progress import Progress
from evalfw.secrets import redact
from evalfw.store import Store
from evalfw.text import is_blank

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
            if not isinstance(output, Output):
                raise TypeError(f"a target should return an Output, not {type(output).__name__}")
            trial = Trial(started, time.time(), output)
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
            parts = _parts(trial.output)
            asked = [self._judge(ready, name, case, *part) for name in ready.judges for part in parts]
            judgments = await _together(asked)
        for judgment in judgments:
            self._store.add_judgment(ready.run.id, position, case.repeat, judgment)
        self._progress.advance(judgments)

    async def _judge(self, ready: ReadyJob, name: str, case: Case, part: str | None, output: Output) -> Judgment:
        judge: Judge = ready.judges[name].piece
        low, high = judge.bounds
        started = time.time()
        if is_blank(output.value) and not output.tool_calls:
            reason = "The output is empty." if output.hits is None else "The search found nothing."
            return Judgment(name, "scored", part, low, False, reason, started=started, ended=started)
        try:
            result = await judge.judge(replace(case, label=None) if case.label is not None else case, output)
            if isinstance(result, Verdict) and not low <= result.score <= high:
                result = Failure(f"the score {result.score} is off the scale, {low:g} to {high:g}", result.call)
            elif not isinstance(result, Verdict | Failure):
                result = Failure(f"a judge should return a Verdict or a Failure, not {type(result).__name__}")
        except Exception as error:
            result = Failure(redact(describe(error)), fatal=isinstance(error, Outage))
        if isinstance(result, Verdict):
            passed = bool(result.score >= judge.threshold)
            return Judgment(
                name,
                "scored",
                part,
                result.score,
                passed,
                result.reasoning,
                result.grade,
                None,
                started,
                time.time(),
                result.call,
            )
        if result.fatal:
            ready.run.stopped_by = ready.run.stopped_by or result.error
            if result.call and not result.call.attempts:
                return Judgment(name, "skipped", part)
        return Judgment(
            name, "judge_error", part, error=result.error, started=started, ended=time.time(), call=result.call
        )


def _parts(output: Output) -> list[tuple[str | None, Output]]:
    """Each hit is judged on its own, so that its verdict holds wherever it is ranked."""
    return [(hit.id, Output(hit.fields)) for hit in output.hits] if output.hits else [(None, output)]


async def _together(steps: Sequence[Awaitable[T]]) -> list[T]:
    return [await steps[0]] if len(steps) == 1 else await asyncio.gather(*steps)
