"""How likely several tries of one case are all to pass."""

import math
from collections.abc import Sequence


def chance_that_all_pass(outcomes: Sequence[float], k: int) -> float | None:
    """Of all the ways to choose `k` of the tries, the share in which each passed. None with fewer tries than that.

    This is pass^k as τ-bench estimates it (Yao et al., 2024). Unlike the pass rate to the power of k, it is unbiased.
    """
    if len(outcomes) < k:
        return None
    return math.comb(round(sum(outcomes)), k) / math.comb(len(outcomes), k)
