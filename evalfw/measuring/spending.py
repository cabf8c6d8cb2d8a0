"""What the calls of models took."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from evalfw.core.records import Call, Charge


def percentiles(seconds: Sequence[float]) -> dict[str, float]:
    ordered = sorted(seconds)
    return {"median": round(ordered[len(ordered) // 2], 4), "p95": round(ordered[len(ordered) * 95 // 100], 4)}


class Spending:
    def __init__(self) -> None:
        self.made = self.cached = self.retried = self.input_tokens = self.output_tokens = self.cache_read_tokens = 0
        self.cost_usd: float | None = 0.0
        self.price_usd: float | None = 0.0
        """What the replies would cost with no cache and no retries."""
        self.seconds = array("d")
        self.answered_by: Counter[str] = Counter()
        self.instructions: str | None = None

    def add(self, call: Call) -> None:
        self.instructions = call.instructions
        if call.reply:
            self.answered_by[call.model] += 1
            self.price_usd = (
                None if self.price_usd is None or call.price_usd is None else self.price_usd + call.price_usd
            )
        if not call.attempts:
            self.cached += 1
            return
        self.made += call.attempts
        self.retried += call.attempts - 1
        self.input_tokens += call.usage.input_tokens
        self.output_tokens += call.usage.output_tokens
        self.cache_read_tokens += call.usage.cache_read_tokens
        self.cost_usd = None if self.cost_usd is None or call.cost_usd is None else self.cost_usd + call.cost_usd
        if call.seconds:
            self.seconds.append(call.seconds)

    def summary(self) -> dict[str, Any]:
        return {
            "cost_usd": self.cost_usd and round(self.cost_usd, 8),
            "calls": {name: getattr(self, name) for name in ("made", "cached", "retried")},
            "tokens": {name: getattr(self, name) for name in ("input_tokens", "output_tokens", "cache_read_tokens")},
        }


def unrecorded_spending(charge: Charge) -> dict[str, Any]:
    spending = Spending()
    spending.made, spending.cost_usd = charge.calls, charge.cost_usd
    return spending.summary()


def total_spending(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Of judges or of jobs. One unknown price makes the total unknown."""
    total = Spending().summary()
    for part in parts:
        if "calls" in part:
            costs = total["cost_usd"], part["cost_usd"]
            total["cost_usd"] = None if None in costs else round(sum(costs), 8)
            for counts in ("calls", "tokens"):
                total[counts] = {name: count + part[counts][name] for name, count in total[counts].items()}
    return total
