"""The order of the cases of a run that may stop early, and intervals that allow for the stopping."""

import random
from collections.abc import Sequence
from statistics import fmean

from evalfw.results.design import SampleDesign
from evalfw.results.metrics import ERROR, Better, Metric
from evalfw.stats.means import Estimate, stretched, wilson
from evalfw.store import Run, Store


def random_order(run: Run, store: Store) -> list[int]:
    """In a race it goes by the cases' ids, since each job may have a file of its own with the rows in another order."""
    settings, positions = run.settings.run, list(range(run.dataset.size))
    if settings.race:
        ids = [case.id for _, case in store.cases(run.dataset)]
        positions.sort(key=ids.__getitem__)
    return random.Random(settings.seed).sample(positions, len(positions))


def heaviest_weight(run: Run, store: Store) -> float:
    return max(case.weight for _, case in store.cases(run.dataset)) or 1


def share_and_weight(values: Sequence[float], bounds: tuple[float, float]) -> tuple[float, float]:
    """Of one case: its mean over repeats from 0 to 1, and the share of its repeats that count."""
    counting = [(value - bounds[0]) / (bounds[1] - bounds[0]) for value in values if value > ERROR]
    return (fmean(counting), len(counting) / len(values)) if counting else (0, 0)


def merit_and_weight(values: Sequence[float], metric: Metric) -> tuple[float, float]:
    """The same, from 0 for the worst value to 1 for the best, and with an error as the worst."""
    counted = [value for value in metric.counted(values, errors_fail=True) if value is not None]
    share, weight = share_and_weight(counted, metric.bounds)
    return (share if metric.better is Better.HIGHER else 1 - share), weight


def widened(usual: Estimate | None, run: Run, bounds: tuple[float, float]) -> Estimate | None:
    """For a figure that is no plain mean, such as kappa. Its interval then holds at any stop, given enough cases."""
    return stretched(usual, widening_of(run), bounds) if usual and run.settled else usual


def widening_of(run: Run) -> float:
    from evalfw.stats.sequential import widening

    assert run.settled
    return widening(run.settled.judged, _level(run))


def is_over(count: int, total: int, share: float, run: Run) -> bool:
    """Whether more than this share of the cases had some fault. Of a run that stopped early, that must be shown."""
    if not count:
        return False
    seen = count / total
    if not run.settled:
        return seen > share
    had_the_rest_no_fault = seen * run.settled.judged / run.dataset.size
    return max(wilson(seen, total)["low"], had_the_rest_no_fault) > share


def _level(run: Run) -> float:
    """The intervals of a race's jobs hold all at once, so the winner's holds although it was picked."""
    from evalfw.stats.sequential import LEVEL

    return LEVEL / (run.placing.rivals if run.placing else 1)


class Stopping:
    def __init__(self, run: Run, store: Store, design: SampleDesign) -> None:
        assert run.settled
        self._design = design
        self._level = _level(run)
        self._heaviest = max(map(self._weight, design.by_case()))
        self._judged = random_order(run, store)[: run.settled.judged]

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
        ends = confidence_sequence(shares, weights, len(wanted), self._level)
        low, high = (bounds[0] + end * (bounds[1] - bounds[0]) for end in ends)
        return Estimate(value=usual["value"], low=min(low, usual["low"]), high=max(high, usual["high"]))

    def _weight(self, rows: Sequence[int]) -> float:
        return sum(self._design.weights[row] for row in rows)
