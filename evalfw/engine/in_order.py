"""Reads runs' finished cases in a fixed order, and lets only a few cases start beyond the one that is read next.

Which cases are judged then depends on the order and the settings, and not on the order in which replies arrive.
"""

import asyncio
import math
from collections.abc import Callable, Sequence

from evalfw.core.job import RunSettings
from evalfw.store import Record, Run, Settled

_MOST_AHEAD = 32
_FIRST_STAGE = 400
_STAGE_GROWTH = 1.5
"""A batch may take a day, so under `run.batch` cases are let go in a few stages."""

type Decide = Callable[[dict[int, list[Record]]], None]
"""Takes the next case, as the repeats of each run that is still going, by the run's number."""


def released_at(place: int, settings: RunSettings) -> int:
    """How many cases may have started while the one at this place is waited for."""
    if not settings.batch:
        return place + min(_MOST_AHEAD, settings.concurrency)
    end = _FIRST_STAGE
    while end <= place:
        end = math.ceil(end * _STAGE_GROWTH)
    return end


class InOrder:
    """Each run has an `order` of its positions, and the cases at one place in these are read together."""

    def __init__(self, runs: Sequence[Run], orders: Sequence[list[int]], decide: Decide) -> None:
        self.rules = [_Rule(self, run, order) for run, order in zip(runs, orders, strict=True)]
        self.place = 0
        """Of the case that is being read or waited for."""
        self.moved = asyncio.Event()
        self.size = len(orders[0])
        self._settings = runs[0].settings.run
        self._decide = decide
        for run in runs:
            run.settled = None

    @property
    def released(self) -> int:
        return min(self.size, released_at(self.place, self._settings))

    def stop(self, run: Run, passed: dict[str, bool]) -> None:
        """The cases that have been let go are still judged. If that is all of them, the run does not stop early."""
        if self.released < self.size:
            run.settled = Settled(self.released, passed)

    def read_on(self) -> None:
        if cause := next(filter(None, (rule.run.stopped_by for rule in self.rules)), None):
            for rule in self.rules:  # What is decided depends on them all, so they are resumed together.
                rule.run.stop(cause)
        else:
            while going := self._whole_case():
                self._decide({number: rule.waiting.pop(self.place) for number, rule in going.items()})
                self.place += 1
        self.moved.set()
        self.moved.clear()

    def _whole_case(self) -> dict[int, _Rule]:
        """The runs that are still going, if each of them has finished the next case."""
        going = {}
        for number, rule in enumerate(self.rules):
            if not rule.run.settled:
                repeats = rule.waiting.get(self.place)
                if not repeats or len(repeats) < repeats[0].repeats:
                    return {}
                going[number] = rule
        return going


class _Rule:
    """The `StopRule` of one of the runs."""

    def __init__(self, reading: InOrder, run: Run, order: list[int]) -> None:
        self.run = run
        self.order = order
        self.waiting: dict[int, list[Record]] = {}
        self._reading = reading
        self._places = {position: place for place, position in enumerate(order)}

    @property
    def released(self) -> int:
        return self.run.settled.judged if self.run.settled else self._reading.released

    async def allows(self, position: int) -> bool:
        while self._places[position] >= self.released:
            if self.run.settled or self.run.stopped_by:
                return False
            await self._reading.moved.wait()
        return True

    def observe(self, record: Record) -> None:
        if (place := self._places[record.position]) >= self._reading.place:
            others = [each for each in self.waiting.get(place, ()) if each.case.repeat != record.case.repeat]
            self.waiting[place] = sorted([*others, record], key=lambda each: each.case.repeat)
        self._reading.read_on()

    def wake(self) -> None:
        self._reading.read_on()
