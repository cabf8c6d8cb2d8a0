"""How the values of many records become one figure."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from evalfw.results.design import SampleDesign
from evalfw.stats.means import Estimate, mean_interval
from evalfw.stats.paired import Change, Difference
from evalfw.stats.quantiles import Quantile, QuantileDifference

type Rows = Sequence[int] | None
"""The numbers of the records that some values are of, or None for all of them."""
type Pair = tuple[float, float] | None
"""One case's value before and after, or None where either is missing."""


class Reducer(Protocol):
    name: str

    def estimate(
        self, values: Iterable[float | None], design: SampleDesign, bounds: tuple[float, float], rows: Rows = None
    ) -> Estimate | None:
        """None if no value counts."""

    def difference(self, pairs: Iterable[Pair], design: SampleDesign, span: float, rows: Rows = None) -> Change:
        """After less before. At least one pair counts."""


class Mean:
    """Weighted, with records that depend on each other counted as one piece of evidence."""

    name = "mean"

    def estimate(
        self, values: Iterable[float | None], design: SampleDesign, bounds: tuple[float, float], rows: Rows = None
    ) -> Estimate | None:
        totals, sizes = design.sums(values, rows)
        return mean_interval(totals, sizes, *bounds) if any(sizes) else None

    def difference(self, pairs: Iterable[Pair], design: SampleDesign, span: float, rows: Rows = None) -> Difference:
        changes = (None if pair is None else pair[1] - pair[0] for pair in pairs)
        return Difference(*design.sums(changes, rows), span)


class Percentile:
    def __init__(self, percent: int) -> None:
        self.name = f"p{percent}"
        self._level = percent / 100

    def estimate(
        self, values: Iterable[float | None], design: SampleDesign, bounds: tuple[float, float], rows: Rows = None
    ) -> Estimate | None:
        present, clusters, weights = _present(values, design, rows)
        return Quantile(present, clusters, weights, self._level).estimate() if any(weights) else None

    def difference(self, pairs: Iterable[Pair], design: SampleDesign, span: float, rows: Rows = None) -> Change:
        return QuantileDifference(*_present(pairs, design, rows), self._level)


def _present[T](values: Iterable[T | None], design: SampleDesign, rows: Rows) -> tuple[list[T], list[int], list[float]]:
    """The values that count, with their clusters, which are numbered again from 0, and their weights."""
    present, clusters, weights = [], [], []
    numbers: dict[int, int] = {}
    for row, value in zip(range(len(design.clusters)) if rows is None else rows, values, strict=True):
        if value is not None:
            present.append(value)
            clusters.append(numbers.setdefault(design.clusters[row], len(numbers)))
            weights.append(design.weights[row])
    return present, clusters, weights


MEAN = Mean()
P95 = Percentile(95)
REDUCERS: dict[str, Reducer] = {MEAN.name: MEAN, P95.name: P95}
"""By the names that baseline files have for them."""
