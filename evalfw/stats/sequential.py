"""Betting on the mean of a finite set that is read in random order (Waudby-Smith and Ramdas, 2024).

A gambler who bets that the mean is above some value cannot, if it is not, expect to gain. So however often one looks,
the chance that the wealth ever reaches 1 / level is at most that level.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalfw.stats.means import Z_95

# The wealth is split evenly among these shares to stake, as the best one depends on the gap, which is unknown.
_STAKES = np.array([0.9, 0.7, 0.5, 0.35, 0.25, 0.17, 0.12, 0.08, 0.05, 0.03])
LEVEL = 0.025
"""For each side."""
_COST_OF_MIXING = 3
"""About a third of the wealth is on stakes that do nearly as well as the best."""
_MIXTURE_CASES = 25
"""This makes `widening` least at a few hundred cases."""


class Bet:
    """That the weighted mean of `size` values from 0 to 1 is above `mean`."""

    def __init__(self, mean: float, size: int, level: float = LEVEL) -> None:
        self.is_won = False
        self._mean = mean
        self._goal = math.log(len(_STAKES) / level)
        self._left = size
        self._total_left = size * mean
        self._log_wealth = np.zeros(len(_STAKES))

    def add(self, values: ArrayLike, weights: ArrayLike) -> bool:
        """The next values, with weights from 0 to 1. One of no weight decides nothing."""
        seen = self._mean + np.asarray(weights) * (np.asarray(values) - self._mean)
        totals_left = self._total_left - seen.cumsum()
        expected = (totals_left + seen) / (self._left - np.arange(len(seen)))
        returns = np.divide(seen, expected, out=np.ones(len(seen)), where=expected > 1e-9) - 1
        log_wealth = self._log_wealth + np.log1p(np.outer(returns, _STAKES)).cumsum(axis=0)
        self._left -= len(seen)
        self._total_left = totals_left[-1]
        self._log_wealth = log_wealth[-1]
        is_certain = self._total_left < -1e-6  # The values so far add up to more than all would at that mean.
        self.is_won |= bool(is_certain or np.logaddexp.reduce(log_wealth, axis=1).max() >= self._goal)
        return self.is_won


def confidence_sequence(values: ArrayLike, weights: ArrayLike, size: int, level: float = LEVEL) -> tuple[float, float]:
    """An interval for the mean of all `size` values, which holds wherever the reading stopped."""
    low = _lower_bound(values, weights, size, level)
    return low, 1 - _lower_bound(1 - np.asarray(values), weights, size, level)


def _lower_bound(values: ArrayLike, weights: ArrayLike, size: int, level: float) -> float:
    low, high = 0.0, 1.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        if Bet(middle, size, level).add(values, weights):
            low = middle
        else:
            high = middle
    return low


class Gains(NamedTuple):
    """By how much one system beat another on each case so far, from -1 to 1, out of `size` cases in all."""

    values: NDArray[np.float64]
    weights: ArrayLike
    size: int

    def are_above(self, mean: float, level: float) -> bool:
        """Whether that is shown of the mean over all the cases."""
        return mean < 1 and Bet((1 + mean) / 2, self.size, level).add((1 + self.values) / 2, self.weights)

    def are_below(self, mean: float, level: float) -> bool:
        return self._replace(values=-self.values).are_above(-mean, level)

    def interval(self) -> tuple[float, float]:
        low, high = confidence_sequence((1 + self.values) / 2, self.weights, self.size)
        return 2 * low - 1, 2 * high - 1


def next_look(cases: int) -> int:
    """A test that goes through all the cases so far is made ever more rarely, which delays a stop by a twentieth."""
    return cases + max(8, cases // 20)


def widening(cases: int, level: float) -> float:
    """By how much a 95% interval in normal form must grow to hold at any stop. This is Robbins's normal mixture."""
    ratio = cases / _MIXTURE_CASES
    return math.sqrt(2 * (1 + 1 / ratio) * math.log(math.sqrt(ratio + 1) / (2 * level))) / Z_95


def cases_to_show(gap: float, variance: float, size: int, level: float) -> int:
    """A forecast of how many of `size` cases it takes to show a mean gain that is `gap` above the one tested."""
    growth = max(stake * gap - stake**2 * (variance + gap**2) / 2 for stake in _STAKES.tolist())
    if growth <= 0:
        return size
    unlimited = math.log(_COST_OF_MIXING / level) / growth
    return math.ceil(unlimited / (1 + unlimited / size))
