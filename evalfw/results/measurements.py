"""The value of every metric for every record of a run, and the estimates that come of them."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalfw.results.design import SampleDesign, slices_of
from evalfw.results.metrics import Metric, RunMetrics
from evalfw.results.reducers import Rows
from evalfw.results.stopping import Stopping
from evalfw.stats.means import Estimate
from evalfw.store import Record, Run


class Measurements:
    def __init__(self, run: Run, metrics: RunMetrics) -> None:
        self._run = run
        self._metrics = metrics
        self._slice_columns = run.settings.dataset.slices
        self.design = SampleDesign(self._slice_columns)
        self.series = {metric: array("d") for metric in metrics.metrics}
        self.crashes: set[int] = set()
        """The rows on which the target failed."""

    def add(self, record: Record) -> int:
        """Gives the number of the record's cluster."""
        for series, value in zip(self.series.values(), self._metrics.measure(record), strict=True):
            series.append(value)
        if record.trial and record.trial.error:
            self.crashes.add(len(self.design.clusters))
        case = record.case
        slices = slices_of(case, self._slice_columns) if self._slice_columns else ()
        return self.design.add(case.group, case.weight, slices, is_repeat=case.repeat > 0)

    def estimates(self, rows: Rows = None) -> dict[Metric, Estimate]:
        found = ((metric, self.estimate(metric, rows)) for metric in self.series)
        return {metric: estimate for metric, estimate in found if estimate}

    def estimate(self, metric: Metric, rows: Rows = None, *, errors_fail: bool = False) -> Estimate | None:
        series = self.series[metric]
        metric = metric.bounded_by(series)
        own = series if rows is None else [series[row] for row in rows]
        if metric.over_repeats:
            return metric.reduce.estimate(self._by_case(metric, own, errors_fail), self.design, metric.bounds, rows)
        found = metric.reduce.estimate(metric.counted(own, errors_fail=errors_fail), self.design, metric.bounds, rows)
        if found and self._run.settled:
            if metric.is_open_ended:  # No interval holds at every stop without a true bound.
                return None
            return self._stopping.widen(found, series, metric.bounds, rows)
        return found

    def _by_case(self, metric: Metric, values: Sequence[float], errors_fail: bool) -> Iterator[float | None]:
        """A case's one value stands at its first repeat."""
        repeats = self._run.repeats
        for start in range(0, len(values), repeats):
            yield metric.of_case(values[start : start + repeats], errors_fail=errors_fail)
            yield from [None] * (repeats - 1)

    @cached_property
    def _stopping(self) -> Stopping:
        return Stopping(self._run, self.design)
