"""A judge's values in the order of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evalfw.results.metrics import ERROR, Better, Metric
from evalfw.results.sections import Json
from evalfw.stats.change import Fall, could_find_fall, find_fall
from evalfw.stats.means import mean_of

_MOST_POINTS = 24
_FEWEST_IN_A_POINT = 20


@dataclass(frozen=True)
class Stream:
    """Each array has an entry for each record that has a value."""

    rows: NDArray[np.intp]
    """The records' numbers in the run."""
    times: NDArray[np.float64]
    merits: NDArray[np.float64]
    """From 0 for the worst value to 1 for the best."""
    clusters: NDArray[np.intp]

    @classmethod
    def of(cls, metric: Metric, values: Sequence[float], times: Sequence[float], clusters: Sequence[int]) -> Stream:
        all_values, all_times = np.asarray(values, float), np.asarray(times, float)
        rows = np.flatnonzero(all_values > ERROR)
        rows = rows[np.argsort(all_times[rows], kind="stable")]
        shares = (all_values[rows] - metric.bounds[0]) / metric.span
        merits = shares if metric.better is Better.HIGHER else 1 - shares
        return cls(rows, all_times[rows], merits, np.asarray(clusters, np.intp)[rows])

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> Stream:
        return Stream(self.rows[part], self.times[part], self.merits[part], self.clusters[part])

    def without(self, start: int, end: int) -> Stream:
        places = np.arange(len(self))
        return self[(places < start) | (places >= end)]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_passes_and_fails(self) -> bool:
        return bool(np.isin(self.merits, (0, 1)).all())

    def fall(self, level: float) -> Fall | None:
        return find_fall(self.merits, self.times, self.clusters, level)

    def rise(self, level: float) -> Fall | None:
        """As the fall of the stream turned upside down."""
        return find_fall(1 - self.merits, self.times, self.clusters, level)

    def could_show_fall(self, level: float) -> bool:
        return could_find_fall(self.times, self.clusters, level)

    def points(self) -> list[Json]:
        """For a chart: the mean of each stretch with its interval. Cases of one time stay in one stretch."""
        count = max(2, min(_MOST_POINTS, len(self) // _FEWEST_IN_A_POINT))
        starts = np.searchsorted(self.times, self.times[np.arange(count) * len(self) // count])
        points = []
        for start, end in pairwise([*sorted(set(starts.tolist())), len(self)]):
            part = self[start:end]
            estimate = mean_of(part.merits.tolist(), np.unique(part.clusters, return_inverse=True)[1].tolist())
            points.append({"at": float(np.median(part.times)), "cases": len(part), **(estimate or {})})
        return points
