"""Says whether a judge can be trusted, or how many more labels it would take to tell."""

from typing import Any

import numpy as np

from evalfw.stats.means import Estimate, rounded_up
from evalfw.stats.resampling import Array
from evalfw.store.grading import FEWEST_LABELS

FEWEST_OF_A_KIND = 5
_SMALLEST_GAP = 0.02
"""A kappa this close to the bar is taken to be this far from it, which keeps the forecast finite."""


def conclude(kappa: Estimate | None, truths: Array, bar: float) -> dict[str, Any]:
    """Trusted if the whole interval of kappa reaches the bar, and not trusted if none of it does."""
    count = len(truths)
    rarer = count - int(max(np.unique(truths, return_counts=True)[1], default=0))
    needed = count * FEWEST_OF_A_KIND / max(rarer, 1)
    if kappa and rarer >= FEWEST_OF_A_KIND:
        if kappa["high"] < bar:
            return {"conclusion": "not trusted", "bar": bar}
        if kappa["low"] >= bar and count >= FEWEST_LABELS:
            return {"conclusion": "trusted", "bar": bar}
        reach = kappa["value"] - kappa["low"] if kappa["value"] >= bar else kappa["high"] - kappa["value"]
        needed = count * (reach / max(abs(kappa["value"] - bar), _SMALLEST_GAP)) ** 2
    more = rounded_up(max(needed, FEWEST_LABELS, 1.1 * count) - count)
    lopsided = {"is_lopsided": True} if count and rarer < FEWEST_OF_A_KIND else {}
    return {"conclusion": "too few labels", "bar": bar, "more_labels": more, **lopsided}
