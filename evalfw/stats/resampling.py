"""Intervals for any statistic of weighted rows, by a seeded Bayesian bootstrap of whole clusters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from evalfw.stats.means import Estimate

Array = NDArray[Any]
Statistic = Callable[..., Array]
"""Takes a row of weights for each draw, and then the columns. Gives a value for each draw, NaN where it has none."""

_MOST_CLUSTERS = 1000
"""More are merged at random, which leaves them independent."""
_FEW_CLUSTERS = 100
_WEIGHTS_AT_A_TIME = 250_000
_DRAWS = 1500
_DRAWS_OF_MANY_CELLS = 400
_MANY_CELLS = 500
"""A cell stands for all the rows that are alike. With so many cells each draw is slow, so there are fewer draws."""


def resample(
    statistic: Statistic, columns: Sequence[ArrayLike], clusters: ArrayLike, imagined: Sequence[Sequence[float]] = ()
) -> Estimate | None:
    """For a statistic from -1 to 1.

    The interval spans those found with and without the `imagined` rows, which are Jeffreys' prior. With them, perfect
    agreement does not pass for certainty; without, good agreement is not dragged down.
    """
    rows = np.column_stack(columns).astype(float)
    if not len(rows):
        return None
    cells, cell_of = np.unique(np.vstack([rows, *imagined]), axis=0, return_inverse=True)
    cell_of, imagined_cells = cell_of[: len(rows)], cell_of[len(rows) :]
    rng = np.random.default_rng(0)
    names, cluster_of = np.unique(clusters, return_inverse=True)
    count = min(len(names), _MOST_CLUSTERS)
    merged = rng.permutation(len(names))[cluster_of] % count
    counts = csr_array((np.ones(len(rows)), (merged, cell_of)), (count, len(cells)))
    imagined_size = np.sqrt(len(rows) / len(names))  # Between a row's and a cluster's.

    def draw(size: int) -> Array:
        step = _WEIGHTS_AT_A_TIME // count
        parts = [rng.standard_exponential((min(step, size - done), count)) @ counts for done in range(0, size, step)]
        weights = np.vstack(parts)
        plain = statistic(weights, *cells.T)
        weights[:, imagined_cells] += rng.gamma(0.5, imagined_size, (size, len(imagined_cells)))
        return np.column_stack([plain, statistic(weights, *cells.T)])

    with np.errstate(divide="ignore", invalid="ignore"):
        if not np.isfinite(value := float(statistic(counts.sum(axis=0)[None], *cells.T)[0])):
            return None
        if count < 2:  # One cluster says nothing of how others would differ.
            return Estimate(value=value, low=min(value, -1), high=max(value, 1))
        total = _DRAWS if len(cells) < _MANY_CELLS else _DRAWS_OF_MANY_CELLS
        size = min(total, max(1, _WEIGHTS_AT_A_TIME // len(cells)))
        draws = np.concatenate([draw(size) for _ in range(total // size)])
        telling = float(count)
        if count <= _FEW_CLUSTERS and count < len(rows):
            batches = (counts.sum(axis=0) - counts[start : start + size].toarray() for start in range(0, count, size))
            telling = _telling_clusters(np.concatenate([statistic(weights, *cells.T) for weights in batches]))
    # With few clusters, percentiles are too close together; this widens them as Student's t does.
    tail = ndtr(stdtrit(telling - 1, 0.025) * np.sqrt((telling + 1) / (telling - 1)))
    # The value is biased, mostly downwards, and the draws are so once more: these are moved back by both.
    moved = draws[:, 0] + 2 * (value - np.nanmean(draws[:, 0]))
    draws = np.column_stack([draws, moved.clip(np.nanmin(draws), np.nanmax(draws))])
    lows, highs = np.nanquantile(draws, [tail, 1 - tail], axis=0).tolist()
    return Estimate(value=value, low=min(value, *lows), high=max(value, *highs))


def _telling_clusters(without_each: Array) -> float:
    """How many clusters the spread rests on, by Satterthwaite: fewer than all if leaving out a few moves it most."""
    pulls = (without_each - without_each.mean()) ** 2 + 1e-20  # Where none moves it, all count alike.
    return float(np.clip(np.nan_to_num(3 * pulls.sum() ** 2 / (pulls**2).sum(), nan=2), 2, len(pulls)))
