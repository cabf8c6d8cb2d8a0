"""The order of the cases of a run that may stop early, and intervals that allow for the stopping."""

import random
from collections.abc import Sequence
from statistics import fmean

from evalfw.results.design import SampleDesign
from evalfw.results.metrics import ERROR
from evalfw.stats.means import Estimate
from evalfw.store import Run


def random_order(run: Run) -> list[int]:
    return random.Random(run.settings.run.seed).sample(range(run.dataset.size), run.dataset.size)


def share_and_weight(values: Sequence[float], bounds: tuple[float, float]) -> tuple[float, float]:
    """Of one case: its mean over repeats from 0 to 1, and the share of its repeats that count."""
    counting = [(value - bounds[0]) / (bounds[1] - bounds[0]) for value in values if value > ERROR]
    return (fmean(counting), len(counting) / len(values)) if counting else (0, 0)


class Stopping:
    def __init__(self, run: Run, design: SampleDesign) -> None:
        assert run.settled
        self._run = run
        self._weights, self._heaviest = design.weights, max(design.weights)
        self._judged = random_order(run)[: run.settled.judged]

    def widen(
        self, usual: Estimate, series: Sequence[float], bounds: tuple[float, float], rows: Sequence[int] | None
    ) -> Estimate:
        """To hold both the usual interval and the one that is valid at any stop."""
        from evalfw.stats.sequential import confidence_sequence

        repeats, wanted = self._run.repeats, range(len(series)) if rows is None else set(rows)
        shares, weights = [], []
        for start in (position * repeats for position in self._judged if position * repeats in wanted):
            share, weight = share_and_weight(series[start : start + repeats], bounds)
            shares.append(share)
            weights.append(weight * self._weights[start] / self._heaviest)
        ends = confidence_sequence(shares, weights, len(wanted) // repeats)
        low, high = (bounds[0] + end * (bounds[1] - bounds[0]) for end in ends)
        return Estimate(value=usual["value"], low=min(low, usual["low"]), high=max(high, usual["high"]))
