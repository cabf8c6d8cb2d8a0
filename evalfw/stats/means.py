"""Means and rates with 95% intervals."""

import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TypedDict

Z_95 = 1.959963984540054


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def by_cluster(
    values: Iterable[float | None], clusters: Sequence[int], weights: Iterable[float] | None = None
) -> tuple[Sequence[float], Sequence[float]]:
    """The total and the size of each numbered cluster, leaving out each None."""
    count = max(clusters, default=0) + 1
    totals, sizes = array("d", [0]) * count, array("d", [0]) * count
    for value, cluster, weight in zip(values, clusters, repeat(1.0) if weights is None else weights, strict=False):
        if value is not None:
            totals[cluster] += value * weight
            sizes[cluster] += weight
    return totals, sizes


def mean_of(
    values: Iterable[float | None], clusters: Sequence[int], low: float = 0, high: float = 1
) -> Estimate | None:
    totals, sizes = by_cluster(values, clusters)
    return mean_interval(totals, sizes, low, high) if any(sizes) else None


def mean_interval(totals: Sequence[float], sizes: Sequence[float], low: float = 0, high: float = 1) -> Estimate:
    """The mean of scores from `low` to `high`, given the total and the size of each independent cluster of them.

    This is Wilson's interval at an effective sample size, which for independent pass/fail rows is their number.
    """
    return wilson(math.fsum(totals) / math.fsum(sizes), effective_size(totals, sizes, low, high), low, high)


def effective_size(totals: Sequence[float], sizes: Sequence[float], low: float, high: float) -> float:
    """How many pass/fail rows would vary as little as the clusters' means do.

    One imagined cluster at each end of the scale joins the measure of that spread, so that a run of equal scores does
    not pass for certainty.
    """
    count, span = math.fsum(sizes), high - low
    share = min(1.0, max(0.0, (math.fsum(totals) / count - low) / span))
    squared_sizes = math.fsum(size * size for size in sizes)
    clusters = count * count / squared_sizes  # Kish: unequal clusters count for fewer.
    centre = (clusters * share + 1) / (clusters + 2)
    residuals = (total - size * (low + centre * span) for total, size in zip(totals, sizes, strict=True))
    observed = math.fsum(residual * residual for residual in residuals) / (squared_sizes * span * span)
    spread = (clusters * observed + centre**2 + (1 - centre) ** 2) / (clusters + 2)
    return clusters * centre * (1 - centre) / spread


def wilson(value: float, size: float, low: float = 0, high: float = 1) -> Estimate:
    span, weight = high - low, Z_95**2 / size
    share = min(1.0, max(0.0, (value - low) / span))
    middle = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    lower, upper = max(0.0, middle - margin), min(1.0, middle + margin)
    return Estimate(value=value, low=min(value, low + lower * span), high=max(value, low + upper * span))


def rounded_up(count: float) -> int:
    """To two significant figures, for a count that is only a forecast."""
    step: int = 10 ** max(1, len(str(int(count))) - 2)
    return max(1, math.ceil(count / step)) * step


def more_to_narrow(count: int, times: float) -> int:
    """How many more cases than `count` would make an interval so many times as narrow. It is at least a tenth more."""
    return rounded_up(count * max(0.1, times**2 - 1))


def shifted(estimate: Estimate, by: float, bounds: Sequence[float]) -> Estimate:
    value, low, high = (
        min(bounds[1], max(bounds[0], end + by)) for end in (estimate["value"], estimate["low"], estimate["high"])
    )
    return Estimate(value=value, low=low, high=high)


def scaled(estimate: Estimate, factor: float) -> Estimate:
    """A factor below 0 swaps the ends of the interval."""
    low, high = sorted((estimate["low"] * factor, estimate["high"] * factor))
    return Estimate(value=estimate["value"] * factor, low=low, high=high)


def excludes_zero(estimate: Estimate) -> bool:
    return estimate["low"] > 0 or estimate["high"] < 0


def stretched(estimate: Estimate, times: float, bounds: Sequence[float] = (-math.inf, math.inf)) -> Estimate:
    value = estimate["value"]
    low, high = (value + times * (end - value) for end in (estimate["low"], estimate["high"]))
    return Estimate(value=value, low=max(bounds[0], low), high=min(bounds[1], high))
