"""The part of a guard that belongs to one process: its connections, its threads and the checks under way."""

import asyncio
import threading

from evalfw.core.background import JUDGING
from evalfw.core.errors import EvalError
from evalfw.core.records import NO_USAGE
from evalfw.engine.judge_set import JudgeSet, at_exit
from evalfw.guards.check import Check
from evalfw.guards.deciding import Decider, Ruling
from evalfw.guards.outbox import MOST_WAITING, Alarm
from evalfw.guards.recorder import Recorder
from evalfw.guards.settings import GuardConfig
from evalfw.guards.validation import validate_guard


class GuardRuntime:
    def __init__(self, config: GuardConfig, *, names_model: bool) -> None:
        self.judge_set = JudgeSet(config, is_live=True)
        validate_guard(config, self.judge_set, names_model=names_model)
        for scheduler in (each for judge in self.judge_set.judges.values() for each in judge.schedulers):
            scheduler.endpoint.prices.cost_usd(NO_USAGE)  # The first look-up is slow, and no check should pay for it.
        self._decider = Decider(config, self.judge_set)
        self._recorder = Recorder(config, self.judge_set, self._decider.private)
        self._shadow_slots = threading.Semaphore(MOST_WAITING)
        self._unjudged = 0
        self._under_way = 0
        self._is_closed = False
        self._settled = asyncio.Event()
        self._erring, self._overloaded = Alarm(), Alarm()
        JUDGING.wait_for(self.judge_set.open())
        self._recorder.start()
        self.close = at_exit(self._close)

    @property
    def dropped(self) -> int:
        return self._unjudged + self._recorder.dropped

    async def rule_on(self, check: Check, may_regenerate: bool) -> Ruling:
        """On the judging loop."""
        if self._is_closed:
            raise EvalError("This guard is closed. Build another with evalfw.guard.")
        self._under_way += 1
        try:
            ruling = await self._decider.decide(check, may_regenerate)
            self._recorder.record(ruling.kept)
        finally:
            self._under_way -= 1
            self._settled.set()
        if ruling.kept.outcome == "error":  # Its cause may quote the text, so that stays out of the log.
            self._erring.ring(f"The guard {self._decider.name} got no verdict. The decision {check.id} has the cause.")
        return ruling

    def shadow(self, check: Check) -> None:
        """Judges and records, with no one waiting."""
        if not self._is_closed and self._shadow_slots.acquire(blocking=False):
            JUDGING.submit(self.rule_on(check, False)).add_done_callback(lambda _: self._shadow_slots.release())
        else:
            self._unjudged += 1
            self._overloaded.ring(f"The guard {self._decider.name} is closed or cannot keep up. Lower guard.sample.")

    def _close(self) -> None:
        JUDGING.wait_for(self._wind_down())
        self._recorder.close()

    async def _wind_down(self) -> None:
        self._is_closed = True
        while self._under_way:
            self._settled.clear()
            await self._settled.wait()
        await self.judge_set.pool.aclose()
