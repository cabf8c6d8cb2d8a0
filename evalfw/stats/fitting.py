"""Fits a threshold, or a cascade's band, to people's passes and fails."""

from collections.abc import Callable
from itertools import product

import numpy as np

from evalfw.stats.resampling import Array

FOLDS = 10
_KAPPA_FOR_SAVINGS = 0.02
"""How much less than the best kappa a band may have, if it spares the dear judge more cases."""
_BAND_ENDS = 24
"""How many of the cheap judge's scores are tried as the ends of a band."""
_MOST_DIGITS = 21


def cross_validated[T](fit: Callable[[Array], T], apply: Callable[[T, Array], Array], clusters: Array) -> Array:
    """What `apply` gives for each row, with what `fit` found on other clusters. Both take a mask of rows."""
    names, cluster_of = np.unique(clusters, return_inverse=True)
    folds = np.random.default_rng(0).permutation(len(names))[cluster_of] % FOLDS
    found = np.zeros(len(clusters), bool)
    for fold in np.unique(folds):
        found[folds == fold] = apply(fit(folds != fold), folds == fold)
    return found


def best_threshold(scores: Array, is_good: Array, current: float) -> float:
    """The one with the highest kappa; of equals, the nearest to the `current` one."""
    kinds, kind_of = np.unique(scores, return_inverse=True)
    if len(kinds) < 2:
        return current
    # For each threshold, which is each score but the lowest: how many outputs reach it, and how many good ones do.
    passed = _totals_from(np.bincount(kind_of))[1:]
    good_passed = _totals_from(np.bincount(kind_of, is_good))[1:]
    kappas = _kappa(passed, good_passed, is_good).round(9)
    best = np.flatnonzero(kappas == kappas.max())
    above = best[np.argmin(np.abs((kinds[best] + kinds[best + 1]) / 2 - current))] + 1
    if kinds[above - 1] < current <= kinds[above]:
        return current
    if np.all(kinds == kinds.round()):
        return float(kinds[above])
    return _short_between(float(kinds[above - 1]), float(kinds[above]))


def best_band(cheap: Array, dear_passes: Array, is_good: Array, threshold: float) -> tuple[float, float]:
    """The band that sends the fewest cases on, of those whose kappa is close to the best."""
    ends = np.unique(np.quantile(cheap, np.linspace(0, 1, _BAND_ENDS), method="nearest"))
    bands = list(product([threshold, *ends[ends < threshold]], [threshold, *ends[ends > threshold]]))
    kappas, sent = [], []
    for low, high in bands:
        is_sent = (low <= cheap) & (cheap <= high)
        passes = np.where(is_sent, dear_passes, cheap >= threshold)
        kappas.append(_kappa(passes.sum(), (passes & is_good).sum(), is_good))
        sent.append(is_sent.sum())
    is_close = np.array(kappas) >= max(kappas) - _KAPPA_FOR_SAVINGS
    low, high = bands[np.argmin(np.where(is_close, sent, np.inf))]
    return float(low), float(high)


def _totals_from(counts: Array) -> Array:
    """For each place, the sum of the counts from there to the end."""
    return counts[::-1].cumsum()[::-1]


def _kappa(passed: Array, good_passed: Array, is_good: Array) -> Array:
    """Of a table of two by two, from its counts."""
    size, good = len(is_good), is_good.sum()
    return np.asarray(
        2 * (good_passed * size - passed * good) / np.maximum(1, passed * (size - good) + good * (size - passed))
    )


def _short_between(low: float, high: float) -> float:
    """Near the middle, with as few digits as will do."""
    for digits in range(2, _MOST_DIGITS + 1):
        near = round((low + high) / 2, digits)
        if low < near <= high:
            break
    return near
