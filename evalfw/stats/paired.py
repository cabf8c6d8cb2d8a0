"""The difference between two systems on the same cases."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from statistics import NormalDist
from typing import Protocol

from evalfw.stats.means import Z_95, Estimate, more_to_narrow, stretched

_NORMAL = NormalDist()
_Z_POWER = _NORMAL.inv_cdf(0.8)
_ROUNDING = 1e-9
_LEVEL = 0.05
_HALVINGS = 20
_HEAVY = 5
"""A cluster of this many times the mean size is heavy."""
_MOST_EXACT_MAGNITUDES = 64
_MANY = 1000
"""A sum that varies as much as this many of its largest term would is as good as normal."""
_MOST_SUMS = 4096
_SMALLEST_P = 1e-300


class Change(Protocol):
    """How some figure differs between two systems on the same cases."""

    value: float

    def estimate(self) -> Estimate: ...

    def p_value(self) -> float: ...

    def more_cases(self, cases: int, level: float) -> int | None: ...


class Widened:
    """A change that was seen when a run stopped early, whose noise is taken to be `times` as large."""

    def __init__(self, usual: Change, times: float) -> None:
        self.value = usual.value
        self._usual = usual
        self._times = times

    def estimate(self) -> Estimate:
        return stretched(self._usual.estimate(), self._times)

    def p_value(self) -> float:
        z = _NORMAL.inv_cdf(max(self._usual.p_value() / 2, _SMALLEST_P))
        return 2 * _NORMAL.cdf(z / self._times)

    def more_cases(self, cases: int, level: float) -> int | None:
        return self._usual.more_cases(cases, level)


class Difference:
    """From the total difference and the size of each cluster.

    The test is the sign-flip test. For passes and fails that is McNemar's, and for many fine scores it is
    close to the paired t-test. The interval and the power come from its normal form, with a correction for continuity.
    The interval leaves out 0 only where the test itself does.
    """

    def __init__(self, totals: Sequence[float], sizes: Sequence[float], span: float) -> None:
        self._totals, self._sizes = array("d", compress(totals, sizes)), array("d", compress(sizes, sizes))
        """Of the clusters that have a size."""
        self._span = span
        self._size = math.fsum(sizes)
        self._squared_sizes = math.fsum(size * size for size in sizes)
        self.value = math.fsum(totals) / self._size
        self._scatter = math.fsum((total - size * self.value) ** 2 for total, size in self._clusters())
        # Where nothing differed, the smallest step is taken to be a whole cluster's going from one end to the other.
        steps = (abs(total) for total in totals if abs(total) > _ROUNDING)
        self._step = min(steps, default=span * self._squared_sizes / self._size)

    def estimate(self) -> Estimate:
        reach = self._reach(Z_95, self._step, self._scatter)
        if self._scatter < _ROUNDING and abs(self.value) < _ROUNDING:
            reach = 3 * self._step / self._size  # What never happened in n cases may still happen in 3 of n.
        low, high = max(-self._span, self.value - reach), min(self._span, self.value + reach)
        if self.p_value() > _LEVEL:
            low, high = min(low, 0.0), max(high, 0.0)
        elif self.value < 0 <= high:  # One heavy cluster can swamp the normal form.
            high = self._nearest_to_zero()
        elif low <= 0 < self.value:
            low = self._nearest_to_zero()
        return Estimate(value=self.value, low=low, high=high)

    def p_value(self) -> float:
        """Two-sided, against no difference."""
        return min(1.0, 2 * self._p_against_zero)

    def p_of_drop(self, beyond: float) -> float:
        """One-sided, against a drop of no more than `beyond`."""
        return self._p_against(-beyond) if self.value + beyond < 0 else 1.0

    def more_cases(self, cases: int, level: float) -> int | None:
        """For an 80% chance of showing a difference like this one. None if none was seen."""
        if abs(self.value) < _ROUNDING:
            return None
        z = abs(self.value) * self._size / math.sqrt(self._scatter + self.value**2 * self._squared_sizes)
        return more_to_narrow(cases, times=(_NORMAL.inv_cdf(1 - level / 2) + _Z_POWER) / z)

    def smallest_drop(self, level: float) -> float | None:
        """That the one-sided test would have had an 80% chance of showing. None if it could not show any."""
        drop = self._smallest_even_drop(level)
        heavy_size = _HEAVY * self._size / len(self._sizes)
        if max(self._sizes) < heavy_size:
            return drop
        # Heavy clusters can take up only so much of a drop. What goes beyond that shows in the others.
        light = [(total, size) for total, size in self._clusters() if size < heavy_size]
        others = Difference([total for total, _ in light], [size for _, size in light], self._span)
        if (drop_in_others := others._smallest_even_drop(level)) is None:
            return drop
        share = others._size / self._size
        return min(drop or self._span, (1 - share) * self._span + share * drop_in_others)

    def _clusters(self) -> Iterator[tuple[float, float]]:
        return zip(self._totals, self._sizes, strict=True)

    def _smallest_even_drop(self, level: float) -> float | None:
        z = _NORMAL.inv_cdf(1 - level)
        noise = self._scatter + (z * self._step) ** 2  # A drop brings some of its own.
        drop = self._reach(z, self._step + _Z_POWER * math.sqrt(noise), noise)
        if drop <= self._span:
            return drop
        return self._span if self._reach(z, self._step, 0) <= self._span else None

    def _reach(self, z: float, slack: float, scatter: float) -> float:
        """The gap at which the test's statistic, after the `slack`, comes to `z`."""
        room = self._size**2 - z**2 * self._squared_sizes
        spread = math.sqrt(self._squared_sizes * slack**2 + scatter * max(0, room))
        return (self._size * slack + z * spread) / room if room > 0 else math.inf

    @cached_property
    def _p_against_zero(self) -> float:
        return self._p_against(0)

    def _p_against(self, difference: float) -> float:
        """One-sided, towards the side of `difference` on which the value lies."""
        gaps = [total - size * difference for total, size in self._clusters()]
        gains = math.fsum(gap for gap in gaps if gap > _ROUNDING)
        losses = math.fsum(-gap for gap in gaps if gap < -_ROUNDING)
        return _chance_of_at_most(min(gains, losses), [abs(gap) for gap in gaps if abs(gap) > _ROUNDING])

    def _nearest_to_zero(self) -> float:
        """Of the differences that the test does not reject, given that it rejects 0."""
        kept, rejected = self.value, 0.0
        for _ in range(_HALVINGS):
            middle = (kept + rejected) / 2
            if 2 * self._p_against(middle) > _LEVEL:
                kept = middle
            else:
                rejected = middle
        return kept


def _chance_of_at_most(limit: float, magnitudes: Sequence[float]) -> float:
    """That the magnitudes add up to no more than `limit`, when a coin decides whether each of them counts.

    The largest are worked through exactly, as they are what makes a sum far from normal. The rest are taken as normal.
    """
    import numpy as np  # It is slow to import, and most runs compare nothing.

    limit += _ROUNDING * (1 + limit)
    fitting = [magnitude for magnitude in magnitudes if magnitude <= limit]
    counts = sorted(Counter(fitting).items(), reverse=True)
    rest, rest_squared = math.fsum(fitting), math.fsum(magnitude**2 for magnitude in fitting)
    # How much room may be left under the limit, with its chance. No magnitude above the limit can have counted.
    rooms, chances = np.array([limit]), np.array([0.5 ** (len(magnitudes) - len(fitting))])
    settled = 0.0
    for number, (magnitude, count) in enumerate(counts):
        if number == _MOST_EXACT_MAGNITUDES or rest_squared > _MANY * magnitude**2:
            smallest, _ = counts[-1]  # Half of it corrects for continuity.
            sum_of_rest = NormalDist((rest - smallest) / 2, math.sqrt(max(rest_squared, magnitude**2)) / 2)
            return settled + float(chances @ [sum_of_rest.cdf(room) for room in rooms.tolist()])
        rooms = np.subtract.outer(rooms, magnitude * np.arange(count + 1)).ravel()
        chances = np.outer(chances, _chances_of_heads(count)).ravel()
        rest, rest_squared = rest - count * magnitude, rest_squared - count * magnitude**2
        holds_the_rest = rooms >= max(rest, 0)
        settled += float(chances[holds_the_rest].sum())
        is_open = (rooms >= 0) & ~holds_the_rest & (chances > 0)
        rooms, chances = rooms[is_open], chances[is_open]
        if not rooms.size:
            return settled
        if rooms.size > _MOST_SUMS:  # Rooms that are nearly equal become one, at their mean.
            cells = np.rint((rooms - rooms.min()) / (np.ptp(rooms) + _ROUNDING) * _MOST_SUMS).astype(int)
            chances, moments = np.bincount(cells, chances), np.bincount(cells, chances * rooms)
            rooms, chances = moments[chances > 0] / chances[chances > 0], chances[chances > 0]
    return settled + float(chances.sum())


def _chances_of_heads(coins: int) -> list[float]:
    """For each number of heads, from none to all."""
    chances = [0.5**coins]
    for heads in range(1, coins + 1):
        chances.append(chances[-1] * (coins - heads + 1) / heads)
    return chances


def holm(p_values: Sequence[float], tests: int | None = None) -> list[float]:
    """Adjusts the p-values for there being several tests: as many as `tests`, or else one for each p-value."""
    tests = tests or len(p_values)
    adjusted: dict[float, float] = {}
    highest = 0.0
    for rank, p in enumerate(sorted(p_values)):
        highest = min(1.0, max(highest, p * (tests - rank)))
        adjusted[p] = highest
    return [adjusted[p] for p in p_values]
