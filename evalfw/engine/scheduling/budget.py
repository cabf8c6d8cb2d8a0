"""One cap on dollars and on calls for all the jobs of a sweep."""

import asyncio
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, Self

from evalfw.core.errors import Outage
from evalfw.core.job import RunSettings
from evalfw.core.records import Charge, Usage

PAYER: ContextVar[Callable[[Charge], None] | None] = ContextVar("payer", default=None)
"""Is told of each call before it is sent, and of the difference once its cost is known. Jobs share their models."""

_LEEWAY = 1.04
"""The last reply may pass the cap by this much, which spares most of them from being cut off."""
_ROUNDING_USD = 1e-9


def price_of_reply_token(usd: Callable[[Usage], float], prompt: Usage) -> float:
    """By the prices that `usd` has for a prompt of this length."""
    return (usd(prompt + Usage(output_tokens=1000)) - usd(prompt)) / 1000


class BudgetSpent(Outage):
    pass


class Quote(NamedTuple):
    """What a call may cost."""

    likely_usd: float
    unanswered_usd: float
    """The best guess of its cost, should its reply never come."""
    likely_prompt_usd: float = 0.0
    most_prompt_usd: float = 0.0
    usd_per_reply_token: float = 0.0
    most_reply_tokens: int = 0

    def most_usd(self, reply_tokens: int) -> float:
        return self.most_prompt_usd + self.usd_per_reply_token * reply_tokens


class Hold(NamedTuple):
    """A call's claim on the budget while it is in flight."""

    reply_tokens: int
    """The longest reply that it covers."""
    charge: Charge


class Budget:
    """A call in flight counts at the most that it might cost, until its real cost is known."""

    def __init__(self, usd: float | None = None, calls: int | None = None) -> None:
        self.usd = usd
        self.calls = calls
        self.spent_usd = 0.0
        self.calls_made = 0
        self._held: list[float] = []
        self._settled = asyncio.Event()

    @classmethod
    def of(cls, settings: RunSettings) -> Self:
        return cls(settings.budget_usd, settings.max_calls)

    @property
    def is_capped(self) -> bool:
        return self.usd is not None or self.calls is not None

    def count(self, spent_elsewhere: Charge) -> None:
        self.spent_usd += spent_elsewhere.charged_usd
        self.calls_made += spent_elsewhere.calls

    def shortage(self, wanted: Charge) -> BudgetSpent | None:
        """Why that much more cannot be spent, if it cannot."""
        if self.calls is not None and self.calls_made + wanted.calls > self.calls:
            return BudgetSpent("run.max_calls is used up.")
        return None if self._fits(wanted.charged_usd) else BudgetSpent("run.budget_usd is spent.")

    async def hold(self, quote: Quote) -> Hold:
        """Near the cap, calls go one by one. Each must be likely to fit, and its reply is limited to what is left."""
        if self.is_capped:
            await self._wait_for_room(quote)
        reply_tokens = self._affordable_tokens(quote)
        most_usd = max(quote.likely_usd, quote.most_usd(reply_tokens))
        hold = Hold(reply_tokens, Charge(1, most_usd, min(most_usd, quote.unanswered_usd)))
        if payer := PAYER.get():
            payer(hold.charge)
        self.calls_made += 1
        self._held.append(most_usd)
        return hold

    def settle(self, hold: Hold, final: Charge) -> None:
        self._held.remove(hold.charge.charged_usd)
        self.spent_usd += final.charged_usd
        self._settled.set()
        if payer := PAYER.get():
            payer(Charge(0, final.charged_usd - hold.charge.charged_usd, final.cost_usd - hold.charge.cost_usd))

    async def _wait_for_room(self, quote: Quote) -> None:
        while self._held and not self._fits(math.fsum(self._held) + quote.most_usd(quote.most_reply_tokens)):
            self._settled.clear()
            await self._settled.wait()
        if shortage := self.shortage(Charge(1, quote.likely_usd)):
            raise shortage

    def _fits(self, usd: float) -> bool:
        return self.usd is None or self.spent_usd + usd <= self.usd + _ROUNDING_USD

    def _affordable_tokens(self, quote: Quote) -> int:
        if self.usd is None or not quote.usd_per_reply_token:
            return quote.most_reply_tokens
        left_usd = self.usd * _LEEWAY - self.spent_usd - quote.likely_prompt_usd
        return max(1, min(quote.most_reply_tokens, int(left_usd / quote.usd_per_reply_token)))
