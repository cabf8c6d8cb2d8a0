"""How much the best of several candidates owes to having been picked on the very data that measure it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from evalfw.stats.resampling import Array  # That module imports SciPy, which is slow to load.

_HALVINGS = 100


def optimism(scores: Callable[[Array], Array], clusters: Array) -> float:
    """By cross-validating the choice: pick on a random half of the clusters, and measure on the other.

    `scores` takes a weight for each row, and gives each candidate's score, where higher is better. The result is how
    far the overall best outscores the pick on the other half, which is 0 if every half picks the overall best.
    """
    names, cluster_of = np.unique(clusters, return_inverse=True)
    rng = np.random.default_rng(0)
    gaps = []
    with np.errstate(divide="ignore", invalid="ignore"):
        best = np.nan_to_num(scores(np.ones(len(cluster_of))), nan=-np.inf).argmax()
        for _ in range(_HALVINGS):
            in_first = (rng.permutation(len(names)) % 2)[cluster_of].astype(float)
            first, second = scores(in_first), scores(1 - in_first)
            if np.isfinite(first + second).all():
                gaps += [second[best] - second[_pick(first, best)], first[best] - first[_pick(second, best)]]
    return max(0.0, float(np.mean(gaps))) if gaps else 0.0


def _pick(scores: Array, best: np.intp) -> np.intp:
    return best if scores[best] >= scores.max() - 1e-12 else scores.argmax()
