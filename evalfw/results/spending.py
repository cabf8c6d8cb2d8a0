"""What the calls of models took."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalfw.core.records import Call, add_costs
from evalfw.results.sections import Json


class Latency(NamedTuple):
    median: float
    p95: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Latency | None:
        if not any(seconds):
            return None
        ordered = sorted(seconds)
        return cls(round(ordered[len(ordered) // 2], 4), round(ordered[len(ordered) * 95 // 100], 4))


class Spending(NamedTuple):
    cost_usd: float | None = 0.0
    made: int = 0
    cached: int = 0
    retried: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0

    @classmethod
    def total(cls, parts: Iterable[Spending]) -> Spending:
        total = cls()
        for part in parts:
            counts = (ours + theirs for ours, theirs in zip(total[1:], part[1:], strict=True))
            total = cls(add_costs(total.cost_usd, part.cost_usd), *counts)
        return total

    def json(self) -> Json:
        return {
            "cost_usd": None if self.cost_usd is None else round(self.cost_usd, 8),
            "calls": {"made": self.made, "cached": self.cached, "retried": self.retried},
            "tokens": {
                "input_tokens": self.input_tokens,
                "output_tokens": self.output_tokens,
                "cache_read_tokens": self.cache_read_tokens,
            },
        }


class CallCounter:
    def __init__(self) -> None:
        self.price_usd: float | None = 0.0
        """What the replies would cost with no cache and no retries."""
        self.seconds = array("d")
        self.answered_by: Counter[str] = Counter()
        self.instructions: str | None = None
        self._cost_usd: float | None = 0.0
        self._made = self._cached = self._retried = 0
        self._input_tokens = self._output_tokens = self._cache_read_tokens = 0

    def add(self, call: Call) -> None:
        self.instructions = call.instructions
        if call.reply:
            self.answered_by[call.model] += 1
            self.price_usd = add_costs(self.price_usd, call.price_usd)
        if not call.attempts:
            self._cached += 1
            return
        self._made += call.attempts
        self._retried += call.attempts - 1
        self._input_tokens += call.usage.input_tokens
        self._output_tokens += call.usage.output_tokens
        self._cache_read_tokens += call.usage.cache_read_tokens
        self._cost_usd = add_costs(self._cost_usd, call.cost_usd)
        if call.seconds:
            self.seconds.append(call.seconds)

    def spending(self) -> Spending:
        tokens = self._input_tokens, self._output_tokens, self._cache_read_tokens
        return Spending(self._cost_usd, self._made, self._cached, self._retried, *tokens)
