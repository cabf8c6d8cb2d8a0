"""What the calls of models took."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalfw.core.records import Call, add_costs
from evalfw.results.blocks import dollars
from evalfw.results.sections import Json

_DECIMALS = 8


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
    cache_write_tokens: int = 0
    prefix_saving_usd: float | None = 0.0

    @classmethod
    def total(cls, parts: Iterable[Spending]) -> Spending:
        total = cls()
        for part in parts:
            total = cls._make(add_costs(ours, theirs) for ours, theirs in zip(total, part, strict=True))
        return total

    def cost_in_words(self) -> str:
        """With what prefix caching saved or added, unless that is too little to show."""
        cost, saving_usd = dollars(self.cost_usd), self.prefix_saving_usd
        if saving_usd is None or not round(saving_usd, _DECIMALS):
            return cost
        return f"{cost} (prefix caching {'saved' if saving_usd > 0 else 'added'} {dollars(abs(saving_usd))})"

    def json(self) -> Json:
        return {
            "cost_usd": _rounded(self.cost_usd),
            "prefix_saving_usd": _rounded(self.prefix_saving_usd),
            "calls": {"made": self.made, "cached": self.cached, "retried": self.retried},
            "tokens": {
                "input_tokens": self.input_tokens,
                "output_tokens": self.output_tokens,
                "cache_read_tokens": self.cache_read_tokens,
                "cache_write_tokens": self.cache_write_tokens,
            },
        }


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, _DECIMALS)


class CallCounter:
    def __init__(self) -> None:
        self.price_usd: float | None = 0.0
        """What the replies would cost with no cache and no retries."""
        self.seconds = array("d")
        self.answered_by: Counter[str] = Counter()
        self.instructions: str | None = None
        self._cost_usd: float | None = 0.0
        self._made = self._cached = self._retried = 0
        self._input_tokens = self._output_tokens = self._cache_read_tokens = self._cache_write_tokens = 0
        self._prefix_saving_usd: float | None = 0.0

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
        self._cache_write_tokens += call.usage.cache_write_tokens
        self._prefix_saving_usd = add_costs(self._prefix_saving_usd, call.prefix_saving_usd)
        self._cost_usd = add_costs(self._cost_usd, call.cost_usd)
        if call.seconds:
            self.seconds.append(call.seconds)

    def spending(self) -> Spending:
        return Spending(
            cost_usd=self._cost_usd,
            made=self._made,
            cached=self._cached,
            retried=self._retried,
            input_tokens=self._input_tokens,
            output_tokens=self._output_tokens,
            cache_read_tokens=self._cache_read_tokens,
            cache_write_tokens=self._cache_write_tokens,
            prefix_saving_usd=self._prefix_saving_usd,
        )
