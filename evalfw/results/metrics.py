"""What a metric is, and what gives its value for each record."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from evalfw.core.records import Status
from evalfw.results.reducers import MEAN, Reducer
from evalfw.store import Record, Run, Store

ABSENT = math.nan
"""The value of a record that a metric says nothing of, such as one that was skipped."""
ERROR = -math.inf
"""The value of a record that could not be measured. Estimates leave it out, but a gate takes it as the worst."""
RUN = ""
"""In the place of a judge's name, for a metric that needs no judge."""


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"

    @property
    def sign(self) -> int:
        """Multiplying a change by this gives the improvement."""
        return 1 if self is Better.HIGHER else -1


@dataclass(frozen=True, eq=False)
class Metric:
    """A figure that a run reports. Two metrics are the same one if their judge and their name are."""

    judge: str
    name: str
    bounds: tuple[float, float] = (0, 1)
    """Where the upper one is `math.inf`, intervals take the highest value that was seen."""
    better: Better = Better.HIGHER
    reduce: Reducer = MEAN
    over_repeats: Callable[[Sequence[float]], float | None] | None = None
    """Makes one value of a case's repeats. Without it, each repeat counts by itself."""
    form: str = ".1%"
    """How its values are formatted."""
    title: str | None = None
    """The heading of its column. A metric with none is left to its own feature to show."""
    places: tuple[tuple[str, ...], ...] = ()
    """Where it stands in `summary.json`, if that is not under `judges.JUDGE` or `metrics`."""
    is_compared: bool = True
    """Whether comparisons and baseline files have it."""
    is_sliced: bool = True
    """Whether each slice has an estimate of it."""
    is_compared_by_slice: bool = False
    is_held_to_baseline: bool = False
    """Whether every gate with a baseline tests it. Each further test weakens the others."""
    priority: int | None = None
    """Among a judge's metrics, the one with the lowest priority says which of two systems is better."""
    needs_every_case: bool = False
    """Whether it would be wrong for a run that stopped early."""
    is_open_ended: bool = False
    """Set by `bounded_by`: the upper bound is only the highest value that was seen."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and (self.judge, self.name) == (other.judge, other.name)

    def __hash__(self) -> int:
        return hash((self.judge, self.name))

    def __str__(self) -> str:
        return f"{self.judge} {self.name}".strip()

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        return f"{self.judge} {self.name.replace('_', ' ')}".strip()

    @property
    def span(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def worst(self) -> float:
        return self.bounds[0] if self.better is Better.HIGHER else self.bounds[1]

    def bounded_by(self, values: Iterable[float | None]) -> Metric:
        """With finite bounds."""
        low, high = self.bounds
        if math.isfinite(high):
            return self
        seen = (value for value in values if value is not None and low < value < high)
        return replace(self, bounds=(low, max(seen, default=low + 1)), is_open_ended=True)

    def counted(self, values: Iterable[float], *, errors_fail: bool = False) -> Iterator[float | None]:
        """With None for each value that does not count."""
        after_error = self.worst if errors_fail else None
        for value in values:
            if value > ERROR:
                yield value
            elif value == ERROR:
                yield after_error
            else:  # It is `ABSENT`, which compares false with everything.
                yield None

    def of_case(self, repeats: Iterable[float], *, errors_fail: bool = False) -> float | None:
        present = [value for value in self.counted(repeats, errors_fail=errors_fail) if value is not None]
        return (self.over_repeats or fmean)(present) if present else None


def by_priority(metrics: Iterable[Metric], judge: str) -> list[Metric]:
    """Those of this judge's metrics that can say which of two systems is better, starting with the leading one."""
    candidates = [metric for metric in metrics if metric.judge == judge and metric.priority is not None]
    return sorted(candidates, key=lambda metric: metric.priority or 0)


def leading_metric(metrics: Iterable[Metric], judge: str) -> Metric | None:
    return next(iter(by_priority(metrics, judge)), None)


class MetricRequest(NamedTuple):
    """What a measurer is built from."""

    run: Run
    store: Store
    required: Collection[str]
    """The names of the metrics that the run is held to."""
    like: Collection[str]
    """The names of the metrics of an earlier run, if this one is to be compared with it."""


class Measurer:
    """Gives the values of some metrics. A subclass's constructor sets `metrics` to those that the run has."""

    metrics: Sequence[Metric] = ()
    derived: Sequence[Metric] = ()
    """Metrics of the run as a whole, whose values come from a section's `readings` and not from each record."""

    def __init__(self, request: MetricRequest) -> None:
        pass

    def measure(self, record: Record) -> Sequence[float]:
        """A value for each of `metrics`, which may be `ABSENT` or `ERROR`."""
        return ()

    def why_not(self, name: str) -> str | None:
        """For a metric of this measurer's that the run lacks, what it needs."""
        return None


class RunMetrics:
    """All the metrics that one run has."""

    def __init__(self, measurers: Sequence[Measurer], failing_abstentions: Collection[str]) -> None:
        self.failing_abstentions = failing_abstentions
        """The judges for which a gate takes a case that is not applicable as it takes an error."""
        self.measurers = measurers
        self.metrics = [metric for measurer in measurers for metric in measurer.metrics]
        self.derived = [metric for measurer in measurers for metric in measurer.derived]
        self._at_work = [measurer for measurer in measurers if measurer.metrics]

    def measure(self, record: Record) -> list[float]:
        """In the order of `metrics`."""
        values: list[float] = []
        for measurer in self._at_work:
            values += measurer.measure(record)
        for judge in self.failing_abstentions:
            if record.top(judge).status is Status.NOT_APPLICABLE:
                for number, metric in enumerate(self.metrics):
                    if metric.judge == judge and math.isnan(values[number]):
                        values[number] = ERROR
        return values

    def why_not(self, name: str) -> str | None:
        return next(filter(None, (measurer.why_not(name) for measurer in self.measurers)), None)


@dataclass(frozen=True)
class MetricCatalogue:
    """All the metrics that there are."""

    measurers: Sequence[type[Measurer]]
    required: Callable[[Run], Collection[str]]
    failing_abstentions: Callable[[Run], Collection[str]]

    def of(self, run: Run, store: Store, like: Collection[str] = ()) -> RunMetrics:
        request = MetricRequest(run, store, self.required(run), like)
        return RunMetrics([measurer(request) for measurer in self.measurers], self.failing_abstentions(run))
