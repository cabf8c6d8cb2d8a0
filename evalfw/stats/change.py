"""Finds a fall in the mean of a stream of values from 0 to 1, however often one looks.

Each place at which the stream may have changed has a prior chance, and a Bayes factor for a fall there.
Their weighted sum is nearly a martingale while the stream is steady. So by Ville's inequality, the
chance that it ever reaches 1 / level is at most that level.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, logsumexp, xlogy

from evalfw.stats.means import Estimate

type Floats = NDArray[np.float64]

_MEDIAN_PLACE = 2000
"""The prior has half of its weight on a change within so many values, and the rest in a long tail."""
_SIZES = np.array([0.1, 0.3, 1.0])
"""Of likely falls, in standard deviations."""
_CHANCES_OF_SIZES = np.array([0.2, 0.6, 0.2])


class Fall(NamedTuple):
    start: int
    """The likeliest place of the first value after it."""
    earliest: int
    latest: int
    """The start is between these with a chance of 95%."""
    before: float
    after: float
    change: Estimate
    """Its interval allows for the search over places: it reaches 0 where the fall was only just found."""


class _Splits(NamedTuple):
    """For each place at which the stream can be split, in order."""

    places: NDArray[np.intp]
    before: Floats
    after: Floats
    z: Floats
    """Above 0 for a fall."""
    variance: Floats
    """Of the difference, in units of one value's."""


def find_fall(values: ArrayLike, times: ArrayLike, clusters: ArrayLike, level: float) -> Fall | None:
    """The values are in the order of their times. Those of one time are never split."""
    splits = _splits(np.asarray(values, float), np.asarray(times), np.asarray(clusters))
    if not len(splits.places):
        return None
    still_to_come = _MEDIAN_PLACE / (_MEDIAN_PLACE + np.append(0, splits.places))
    log_weights = np.log(-np.diff(still_to_come)) + _log_bayes_factors(splits)
    surplus = float(np.logaddexp(logsumexp(log_weights), math.log(still_to_come[-1]))) + math.log(level)
    if surplus < 0:
        return None

    posterior = np.cumsum(np.exp(log_weights - logsumexp(log_weights)))
    earliest, middle, latest = np.searchsorted(posterior, [0.025, 0.5, 0.975]).tolist()
    before, after, z = (float(each[middle]) for each in (splits.before, splits.after, splits.z))
    # The interval reaches as many standard errors as it took to find the fall: the z that would have left no surplus.
    least_squared_z = min(z * z, -2 * math.log(level))
    z_needed = math.sqrt(max(z * z - 2 * surplus, least_squared_z))
    reach = (before - after) * z_needed / max(z, 1e-9)
    change = Estimate(value=after - before, low=max(-1.0, after - before - reach), high=after - before + reach)
    start, first, last = splits.places[[middle, earliest, latest]].tolist()
    return Fall(start, first, last, before, after, change)


def could_find_fall(times: ArrayLike, clusters: ArrayLike, level: float) -> bool:
    """Whether a fall from the top of the scale to its bottom would show, if it came halfway."""
    moments = np.asarray(times)
    if not len(moments):
        return False
    middle = moments[len(moments) // 2]
    return any(find_fall(is_before, moments, clusters, level) for is_before in (moments < middle, moments <= middle))


def _splits(values: Floats, times: NDArray[np.generic], clusters: NDArray[np.generic]) -> _Splits:
    places = np.flatnonzero(times[1:] != times[:-1]) + 1
    if not len(places):
        empty = np.zeros(0)
        return _Splits(places, before=empty, after=empty, z=empty, variance=empty)
    count, mean = len(values), float(values.mean())
    sums, squares = np.cumsum(values), np.cumsum(values * values)
    counts_after = count - places
    before, after = sums[places - 1] / places, (sums[-1] - sums[places - 1]) / counts_after
    before, after = np.clip(before, 0, 1), np.clip(after, 0, 1)

    # No values from 0 to 1 spread more than passes and fails do. Fine scores earn the credit for spreading less.
    dispersion = np.maximum(
        _dispersion(before, squares[places - 1], places),
        _dispersion(after, squares[-1] - squares[places - 1], counts_after),
    )
    inflation = _design_effects(values - mean, clusters, places)
    deviance = 2 * (places * _divergence(before, mean) + counts_after * _divergence(after, mean))
    z = np.sign(before - after) * np.sqrt(np.maximum(deviance, 0) / (dispersion * inflation))
    return _Splits(places, before, after, z, inflation * (1 / places + 1 / counts_after))


def _divergence(means: Floats, overall: float) -> Floats:
    """Kullback and Leibler's, between two coins."""
    overall = min(max(overall, 1e-12), 1 - 1e-12)
    found: Floats = xlogy(means, means / overall) + xlogy(1 - means, (1 - means) / (1 - overall))
    return found


def _dispersion(means: Floats, squares: Floats, counts: NDArray[np.intp]) -> Floats:
    """The variance as a share of a coin's with that mean. One imagined pass and one fail keep it above 0."""
    means, squares = (means * counts + 1) / (counts + 2), (squares + 1) / (counts + 2)
    found: Floats = np.minimum(1, (squares - means * means) / (means * (1 - means)))
    return found


def _design_effects(residuals: Floats, clusters: NDArray[np.generic], places: NDArray[np.intp]) -> Floats:
    """At each split, how much more the difference varies than it would if all the values were independent."""
    _, numbers = np.unique(clusters, return_inverse=True)
    totals = np.bincount(numbers, residuals)
    order = np.argsort(numbers, kind="stable")
    so_far = np.empty_like(residuals)  # For each value, the sum of its own cluster up to it.
    so_far[order] = np.cumsum(residuals[order]) - (np.cumsum(totals) - totals)[numbers[order]]

    def of_splits(steps: Floats) -> Floats:
        found: Floats = np.cumsum(steps)[places - 1]
        return found

    # A cluster adds (B / n_before - (T - B) / n_after) squared, where T is its total and B the part before the split.
    after = 1 / (len(residuals) - places)
    both = 1 / places + after
    clustered = (
        both**2 * of_splits(residuals * (2 * so_far - residuals))
        - 2 * both * after * of_splits(totals[numbers] * residuals)
        + after**2 * float(totals @ totals)
    )
    squares_before = of_splits(residuals**2)
    independent = squares_before / places**2 + after**2 * (float(residuals @ residuals) - squares_before)
    found: Floats = np.maximum(1, clustered / np.maximum(independent, 1e-12))
    return found


def _log_bayes_factors(splits: _Splits) -> Floats:
    """For a fall whose size is half-normal, with each of `_SIZES` as its scale."""
    shrunk = _SIZES[:, None] ** 2 / (_SIZES[:, None] ** 2 + splits.variance)
    of_sizes = 0.5 * np.log1p(-shrunk) + shrunk * splits.z**2 / 2 + math.log(2) + log_ndtr(splits.z * np.sqrt(shrunk))
    found: Floats = logsumexp(of_sizes, axis=0, b=_CHANCES_OF_SIZES[:, None])
    return found
