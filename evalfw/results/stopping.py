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
        self._design = design
        self._heaviest = max(map(self._weight, design.by_case()))
        self._judged = random_order(run)[: run.settled.judged]

    def widen(
        self, usual: Estimate, series: Sequence[float], bounds: tuple[float, float], rows: Sequence[int] | None
    ) -> Estimate:
        """To hold both the usual interval and the one that is valid at any stop."""
        from evalfw.stats.sequential import confidence_sequence

        wanted = {self._design.positions[own[0]]: own for own in self._design.by_case(rows)}
        shares, weights = [], []
        for own in (wanted[position] for position in self._judged if position in wanted):
            share, weight = share_and_weight([series[row] for row in own], bounds)
            shares.append(share)
            weights.append(weight * self._weight(own) / self._heaviest)
        ends = confidence_sequence(shares, weights, len(wanted))
        low, high = (bounds[0] + end * (bounds[1] - bounds[0]) for end in ends)
        return Estimate(value=usual["value"], low=min(low, usual["low"]), high=max(high, usual["high"]))

    def _weight(self, rows: Sequence[int]) -> float:
        return sum(self._design.weights[row] for row in rows)
