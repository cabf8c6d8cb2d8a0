"""What all the metrics of a run share: which records depend on each other, their weights and their slices."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from evalfw.core.records import Case
from evalfw.core.text import as_text, fold
from evalfw.stats.means import by_cluster

MOST_SLICES = 50
"""Of one column; the smallest beyond these are not shown."""
_ROLES = ("id", "input", "output", "output_b", "reference", "context", "label", "group")


class SampleDesign:
    def __init__(self, slice_columns: Sequence[str] = ()) -> None:
        self.clusters = array("I")
        self.weights = array("d")
        self.positions = array("I")
        """The number of each record's case."""
        self._cluster_of_group: dict[str | None, int] = {}
        self._count = 0
        self._slices: dict[str, defaultdict[str, list[int]]] = {column: defaultdict(list) for column in slice_columns}

    def add(self, group: str | None, weight: float, slices: Sequence[str] = (), is_repeat: bool = False) -> int:
        """Rows of one group, and repeats of one case, fall into one cluster, whose number this gives."""
        if is_repeat:
            cluster = self.clusters[-1]
        elif group in self._cluster_of_group:
            cluster = self._cluster_of_group[group]
        else:
            cluster = self._count
            self._count += 1
            if group is not None:
                self._cluster_of_group[group] = cluster
        for members, name in zip(self._slices.values(), slices, strict=True):
            members[name].append(len(self.clusters))
        last = self.positions[-1] if self.positions else -1
        self.positions.append(last if is_repeat else last + 1)
        self.clusters.append(cluster)
        self.weights.append(weight)
        return cluster

    def sums(
        self, values: Iterable[float | None], rows: Sequence[int] | None = None
    ) -> tuple[Sequence[float], Sequence[float]]:
        """The total and the size of each cluster. With `rows`, the `values` are of those records alone."""
        if rows is None:
            return by_cluster(values, self.clusters, self.weights)
        numbers: dict[int, int] = {}
        clusters = [numbers.setdefault(self.clusters[row], len(numbers)) for row in rows]
        return by_cluster(values, clusters, (self.weights[row] for row in rows))

    def by_case(self, rows: Sequence[int] | None = None) -> Iterator[list[int]]:
        """The records of each case, among `rows`."""
        among = range(len(self.positions)) if rows is None else rows
        return (list(own) for _, own in groupby(among, key=self.positions.__getitem__))

    def slices(self) -> Iterator[tuple[str, str, list[int]]]:
        """Each column and value with its records, the largest first."""
        for column, members in self._slices.items():
            for name in sorted(members, key=lambda name: -len(members[name]))[:MOST_SLICES]:
                yield column, name, members[name]


def slices_of(case: Case, columns: Sequence[str]) -> list[str]:
    return [as_text(_cell(case, fold(column))).strip() or "(none)" for column in columns]


def _cell(case: Case, column: str) -> object:
    """The value in the column of that name which has no role, or else in the role of that name."""
    if column in case.extra or column not in _ROLES:
        return case.extra.get(column)
    value = getattr(case, column)
    if column == "context" and isinstance(value, list) and len(value) <= 1:  # A cell's text was made a list.
        return value[0] if value else None
    return value
