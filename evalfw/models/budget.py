"""One cap on dollars and on calls for all the jobs of a sweep."""

import asyncio
import math

from evalfw.errors import Outage


class BudgetSpent(Outage):
    pass


class Budget:
    """A call in flight counts at the most that it might cost, until its real cost is known."""

    def __init__(self, usd: float | None = None, calls: int | None = None) -> None:
        self.usd = usd
        self.calls = calls
        self.spent_usd = 0.0
        self.calls_made = 0
        self._held: list[float] = []
        self._settled = asyncio.Event()

    @property
    def is_capped(self) -> bool:
        return self.usd is not None or self.calls is not None

    async def hold(self, likely_usd: float, most_usd: float) -> None:
        """Near the cap calls go one by one, each only if its likely cost fits, so that little is left unused."""
        while self.usd is not None and self._held and self.spent_usd + math.fsum(self._held) + most_usd > self.usd:
            self._settled.clear()
            await self._settled.wait()
        if self.calls is not None and self.calls_made >= self.calls:
            raise BudgetSpent("run.max_calls is used up.")
        if self.usd is not None and self.spent_usd + likely_usd > self.usd:
            raise BudgetSpent("run.budget_usd is spent.")
        self.calls_made += 1
        self._held.append(most_usd)

    def settle(self, most_usd: float, cost_usd: float) -> None:
        self._held.remove(most_usd)
        self.spent_usd += cost_usd
        self._settled.set()
