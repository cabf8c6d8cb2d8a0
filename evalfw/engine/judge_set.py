"""Judges outside of any run."""

from collections.abc import Callable, Mapping
from multiprocessing.util import Finalize
from typing import Any

from evalfw.core.background import JUDGING
from evalfw.core.calling import PerProcess
from evalfw.core.errors import ConfigError
from evalfw.core.job import JudgingSettings
from evalfw.core.judging import judge_output
from evalfw.core.records import Case, Judgment, Output, Status
from evalfw.core.text import fold, is_blank
from evalfw.engine.progress import Progress
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.budget import Budget
from evalfw.pieces.datasets.cases import MAY_BE_BLANK, as_items
from evalfw.pieces.reader import Reader, Unreadable
from evalfw.pieces.reader.documents import passage
from evalfw.pieces.reader.fields import read_fields


def at_exit(close: Callable[[], object]) -> Callable[[], object]:
    """Calls `close` once: when the result is called, or else as this process ends.

    Unlike `atexit`, it also works in a worker of `multiprocessing`, and does not pass to a forked child.
    """
    return Finalize(None, close, exitpriority=0)


class JudgeSet:
    """A job's judges in one process, with no verdict cache. They are opened and asked on the judging loop."""

    def __init__(self, settings: JudgingSettings, *, is_live: bool = False) -> None:
        self.pool = ResourcePool(settings.store, Progress(), Budget.of(settings.run), is_live=is_live)
        self.judges = self.pool.judges(settings)

    async def open(self) -> None:
        try:
            for judge in self.judges.values():
                await self.pool.open(judge)
        except BaseException:
            await self.pool.aclose()
            raise

    async def judge(self, name: str, fields: Mapping[str, object]) -> Judgment:
        judge = self.judges[name].piece
        for field in sorted(judge.needs - {"output", "tool_calls", "transcript"}):
            is_missing = fields.get(field) is None or (field not in MAY_BE_BLANK and is_blank(fields[field]))
            if is_missing:
                return Judgment(name, Status.JUDGE_ERROR, error=f"the judge needs the {field}, and was given none")
        context = None if fields.get("context") is None else [passage(each) for each in as_items(fields["context"])]
        tools = None if fields.get("tool_calls") is None else as_items(fields["tool_calls"])
        given: dict[str, Any] = {key: fields.get(key) for key in ("input", "output_b", "reference")}
        case = Case("", **given, context=context, extra=dict(fields))
        return await judge_output(name, judge, case, Output(fields.get("output"), tool_calls=tools))


class StandaloneJudge:
    """Safe to share between threads, event loops and forked processes. It stores and caches nothing."""

    def __init__(self, settings: JudgingSettings, reader: Reader) -> None:
        if len(settings.judge) != 1:
            raise ConfigError("Name exactly one judge, as in judge=correctness.")
        [self.name] = settings.judge
        self._reader = reader
        self._judge_set = PerProcess(lambda: _opened(JudgeSet(settings)))
        self._judge_set.get()

    def score(self, **fields: object) -> Judgment:
        """`fields` are `input`, `output`, and whatever else the judge sees."""
        return JUDGING.wait_for(self._judged(self._judge_set.get(), fields))

    async def ascore(self, **fields: object) -> Judgment:
        return await JUDGING.result_of(self._judged(self._judge_set.get(), fields))

    async def _judged(self, judge_set: JudgeSet, fields: Mapping[str, object]) -> Judgment:
        try:
            read = read_fields({fold(name): value for name, value in fields.items()}, self._reader)
        except (Unreadable, ValueError) as error:
            return Judgment(self.name, Status.JUDGE_ERROR, error=f"the output cannot be read: {error}")
        return await judge_set.judge(self.name, read)


def _opened(judge_set: JudgeSet) -> JudgeSet:
    JUDGING.wait_for(judge_set.open())
    at_exit(lambda: JUDGING.wait_for(judge_set.pool.aclose()))
    return judge_set
