"""How the values of many records become one figure."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from evalfw.results.design import SampleDesign
from evalfw.stats.means import Estimate, mean_interval
from evalfw.stats.paired import Difference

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

    def difference(self, pairs: Sequence[Pair], design: SampleDesign, span: float, rows: Rows = None) -> Difference:
        """After less before. At least one pair counts."""


class Mean:
    """Weighted, with records that depend on each other counted as one piece of evidence."""

    name = "mean"

    def estimate(
        self, values: Iterable[float | None], design: SampleDesign, bounds: tuple[float, float], rows: Rows = None
    ) -> Estimate | None:
        totals, sizes = design.sums(values, rows)
        return mean_interval(totals, sizes, *bounds) if any(sizes) else None

    def difference(self, pairs: Sequence[Pair], design: SampleDesign, span: float, rows: Rows = None) -> Difference:
        changes = (None if pair is None else pair[1] - pair[0] for pair in pairs)
        return Difference(*design.sums(changes, rows), span)


MEAN: Reducer = Mean()
REDUCERS = {reducer.name: reducer for reducer in [MEAN]}
"""By the names that baseline files have for them."""
