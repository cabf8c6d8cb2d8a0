"""Quantiles of weighted values in clusters, and the difference between two systems' quantiles on the same cases."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist

from evalfw.stats.means import Z_95, Estimate, by_cluster, effective_size, wilson
from evalfw.stats.paired import Difference

_ROUNDING = 1e-9
_LEVEL = 0.05
_MOST_Z = 8.0
_HALVINGS = 20
_MOST_CORRELATION = 0.7
"""Few cases lie in a tail, so a higher correlation there may be chance, and would narrow the interval too much."""


class Quantile:
    """The lowest value at or below which lies more than `level` of the weight.

    Its interval is Woodruff's: that of the share of values in the tail, read back through the values. It cannot reach
    beyond the highest value that was seen, which holds it back for a 95th percentile of fewer than 72 clusters.
    """

    def __init__(
        self, values: Sequence[float], clusters: Sequence[int], weights: Sequence[float], level: float
    ) -> None:
        self._level = level
        order = sorted(range(len(values)), key=values.__getitem__)
        self._ordered = [values[row] for row in order]
        self._weight_so_far = list(accumulate(weights[row] for row in order))
        self.value = self.at(level)
        totals, sizes = by_cluster((value >= self.value for value in values), clusters, weights)
        self._size = effective_size(totals, sizes, 0, 1)
        share = math.fsum(totals) / math.fsum(sizes)
        self.excesses = [total - size * share for total, size in zip(totals, sizes, strict=True)]
        """How much more of the tail each cluster has than its share."""

    def at(self, level: float) -> float:
        place = bisect_right(self._weight_so_far, (level + _ROUNDING) * self._weight_so_far[-1])
        return self._ordered[min(place, len(self._ordered) - 1)]

    def estimate(self, z: float = Z_95) -> Estimate:
        levels = wilson(self._level, self._size * (Z_95 / z) ** 2)
        step = 1 / self._size  # Values come one at a time, so each end goes out to the next.
        return Estimate(value=self.value, low=self.at(levels["low"] - step), high=self.at(levels["high"] + step))


class QuantileDifference:
    """The interval joins the two sides' own, allowing for their correlation (Zou and Donner's MOVER).

    With few cases those are too narrow, so a difference must also show in the sign-flip test of the slower half.
    """

    def __init__(
        self, pairs: Sequence[tuple[float, float]], clusters: Sequence[int], weights: Sequence[float], level: float
    ) -> None:
        before, after = zip(*pairs, strict=True)
        self._a, self._b = Quantile(before, clusters, weights, level), Quantile(after, clusters, weights, level)
        self.value = self._b.value - self._a.value
        spread = math.hypot(*self._a.excesses) * math.hypot(*self._b.excesses)
        together = math.sumprod(self._a.excesses, self._b.excesses)
        self._correlation = min(_MOST_CORRELATION, together / spread) if spread > _ROUNDING else 0.0
        pooled = sorted([*before, *after])
        median = pooled[(len(pooled) - 1) // 2]
        changes = (max(second, median) - max(first, median) for first, second in pairs)
        self._upper_half = Difference(*by_cluster(changes, clusters, weights), span=pooled[-1] - pooled[0])

    def estimate(self) -> Estimate:
        low, high = self._ends(Z_95)
        if self.p_value() > _LEVEL:
            low, high = min(low, 0.0), max(high, 0.0)
        return Estimate(value=self.value, low=low, high=high)

    def p_value(self) -> float:
        """Two-sided, against no difference."""
        if self.value * self._upper_half.value <= 0:
            return 1.0
        without_zero, with_zero = 0.0, _MOST_Z
        for _ in range(_HALVINGS):
            middle = (without_zero + with_zero) / 2
            low, high = self._ends(middle)
            if low <= 0 <= high:
                with_zero = middle
            else:
                without_zero = middle
        return max(2 * NormalDist().cdf(-without_zero), self._upper_half.p_value())

    def more_cases(self, cases: int, level: float) -> int | None:
        """It cannot be forecast, as it depends on the part of the tail that has not been seen."""
        return None

    def _ends(self, z: float) -> tuple[float, float]:
        a, b = self._a.estimate(z), self._b.estimate(z)
        below = self._joined(b["value"] - b["low"], a["high"] - a["value"])
        above = self._joined(b["high"] - b["value"], a["value"] - a["low"])
        return self.value - below, self.value + above

    def _joined(self, one: float, other: float) -> float:
        return math.sqrt(max(0, one**2 + other**2 - 2 * self._correlation * one * other))
