"""Feeds finished cases to the gate in a fixed random order, and says which may still start."""

import asyncio

from evalfw.core.errors import ConfigError
from evalfw.gating.minimums import as_measured, minimums
from evalfw.measuring.measures import Measurer, errors_as
from evalfw.measuring.stopped import random_order, share_and_weight
from evalfw.stats.sequential import LEVEL, Bet
from evalfw.store import Record, Run, Settled, Store

_MOST_AHEAD = 32


class EarlyStop:
    """Which cases are judged depends on the seed and the concurrency, and not on the order in which replies arrive."""

    def __init__(self, run: Run, store: Store) -> None:
        self._run = run
        self._measurer = measurer = Measurer(run, store)
        wanted = minimums(run, measurer)
        self._minimums = {each: minimum for each, minimum in wanted.items() if as_measured(each) in measurer.bounds}
        if not self._minimums or run.mode != "run":
            raise ConfigError(
                "gate.early_stop needs a minimum to settle, such as gate.pass_rate=0.8. A baseline takes every case."
            )
        # A baseline, and an estimate from labels, are of every case. Beside them only a fail can be settled.
        self._may_pass = not measurer.gate.baseline and "corrected_pass_rate" not in {each.name for each in wanted}
        self.order = random_order(run)
        self._places = {position: place for place, position in enumerate(self.order)}
        self._heaviest = max(case.weight for _, case in store.cases(run.dataset)) or 1
        self._ahead = min(_MOST_AHEAD, run.config["run"]["concurrency"])
        self._bets = {}
        for measure, minimum in self._minimums.items():
            share, _ = share_and_weight([minimum], measurer.bounds[as_measured(measure)])
            # Any one fail fails the gate, so those bets share the level; a pass takes them all.
            self._bets[measure] = (
                Bet(share, len(self.order)),
                Bet(1 - share, len(self.order), LEVEL / len(self._minimums)),
            )
        self._passed: dict[str, bool] = {}
        self._waiting: dict[int, list[Record]] = {}
        self._fed = 0
        self._moved = asyncio.Event()
        run.settled = None

    async def allows(self, position: int) -> bool:
        while self._places[position] >= self._fed + self._ahead:
            if self._run.settled or self._run.stopped_by:
                return False
            await self._moved.wait()
        return True

    def wake(self) -> None:
        self._moved.set()
        self._moved.clear()

    def add(self, record: Record) -> None:
        self._waiting.setdefault(self._places[record.position], []).append(record)
        while (
            not (self._run.settled or self._run.stopped_by)
            and len(self._waiting.get(self._fed, ())) == self._run.repeats
        ):
            self._feed(self._waiting.pop(self._fed))
            passed, judged = self._passed.values(), self._fed + self._ahead
            is_settled = not all(passed) or (self._may_pass and len(passed) == len(self._bets))
            if is_settled and judged < len(self.order):
                self._run.settled = Settled(judged, self._passed)
            else:
                self._fed += 1
        self.wake()

    def _feed(self, repeats: list[Record]) -> None:
        values = dict(zip(self._measurer.bounds, zip(*map(self._measurer.of, repeats), strict=True), strict=True))
        for measure, (above, below) in self._bets.items():
            if str(measure) not in self._passed:
                bounds = self._measurer.bounds[measured := as_measured(measure)]
                counted = [value for value in errors_as(bounds[0], values[measured]) if value is not None]
                share, weight = share_and_weight(counted, bounds)
                weights = [weight * repeats[0].case.weight / self._heaviest]
                if above.add([share], weights) | below.add([1 - share], weights):
                    self._passed[str(measure)] = above.is_won
