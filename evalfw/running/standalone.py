"""Judges outside of any run."""

from collections.abc import Callable, Mapping, Sequence
from multiprocessing.util import Finalize
from typing import Any

from evalfw.config.compose import Composer
from evalfw.config.job import Job, Plan
from evalfw.core.background import JUDGING
from evalfw.core.calling import PerProcess
from evalfw.core.errors import ConfigError
from evalfw.core.judging import judge_output
from evalfw.core.protocols import Judge
from evalfw.core.records import Case, Judgment, Output
from evalfw.core.text import fold, is_blank
from evalfw.engine.scheduling.budget import Budget
from evalfw.pieces.datasets.cases import MAY_BE_BLANK, as_items
from evalfw.pieces.targets.answers import passage
from evalfw.running.progress import Progress
from evalfw.running.workshop import Workshop

_NOT_RUN = {"target": "{type: recorded}", "dataset": "{type: file, path: unread}"}


def judging_plan(composer: Composer, overrides: Sequence[str]) -> Plan:
    """The job that a run's words describe, with whatever target and dataset they name set aside."""
    words = [word for word in overrides if word.partition("=")[0].strip("+ ").partition(".")[0] not in _NOT_RUN]
    plan, *others = composer.order([*words, *map("=".join, _NOT_RUN.items())]).plans
    if others:
        raise ConfigError(f"Only a run can be a sweep. Give one value for {' and '.join(plan.varied)}.")
    return plan


def at_exit(close: Callable[[], object]) -> Callable[[], object]:
    """Calls `close` once: when the result is called, or else as this process ends.

    Unlike `atexit`, it also works in a worker of `multiprocessing`, and does not pass to a forked child.
    """
    return Finalize(None, close, exitpriority=0)


class Bench:
    """A job's judges in one process, with no verdict cache. They are opened and asked on the judging loop."""

    def __init__(self, job: Job) -> None:
        self.workshop = Workshop(job.store, None, Progress(), Budget(job.run.budget_usd, job.run.max_calls))
        self.judges = {name: self.workshop.build("judge", f"judge.{name}", job.judge[name], job) for name in job.judge}

    async def open(self) -> None:
        try:
            for built in self.judges.values():
                await self.workshop.open(built)
        except BaseException:
            await self.workshop.aclose()
            raise

    async def judge(self, name: str, fields: Mapping[str, object]) -> Judgment:
        judge: Judge = self.judges[name].piece
        for field in sorted(judge.needs - {"output", "tool_calls"}):
            if fields.get(field) is None if field in MAY_BE_BLANK else is_blank(fields.get(field)):
                return Judgment(name, "judge_error", error=f"the judge needs the {field}, and was given none")
        context, tools = (
            None if fields.get(key) is None else as_items(fields[key]) for key in ("context", "tool_calls")
        )
        given: dict[str, Any] = {name: fields.get(name) for name in ("input", "output_b", "reference")}
        case = Case("", **given, context=context and list(map(passage, context)), extra=dict(fields))
        return await judge_output(name, judge, case, Output(fields.get("output"), tool_calls=tools))


class StandaloneJudge:
    """Safe to share between threads, event loops and forked processes. It stores and caches nothing."""

    def __init__(self, job: Job) -> None:
        if len(job.judge) != 1:
            raise ConfigError("Name exactly one judge, as in judge=correctness.")
        [self.name] = job.judge
        self._bench = PerProcess(lambda: _opened(Bench(job)))
        self._bench.get()

    def score(self, **fields: object) -> Judgment:
        """`fields` are `input`, `output`, and whatever else the judge sees."""
        return JUDGING.wait_for(self._bench.get().judge(self.name, _folded(fields)))

    async def ascore(self, **fields: object) -> Judgment:
        return await JUDGING.result_of(self._bench.get().judge(self.name, _folded(fields)))


def _opened(bench: Bench) -> Bench:
    JUDGING.wait_for(bench.open())
    at_exit(lambda: JUDGING.wait_for(bench.workshop.aclose()))
    return bench


def _folded(fields: Mapping[str, object]) -> dict[str, object]:
    return {fold(name): value for name, value in fields.items()}
