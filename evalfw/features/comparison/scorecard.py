"""A run's score on each case, with none of its text: all that a comparison needs."""

import math
from collections.abc import Container, MutableSequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from evalfw.features.comparison.case_table import CaseTable
from evalfw.features.ranking.grading import Grading
from evalfw.features.ranking.metrics import QRELS, is_ranking
from evalfw.results.design import SampleDesign
from evalfw.results.metrics import Metric, RunMetrics
from evalfw.stats.means import Estimate
from evalfw.store import Run

_NOT_MEASURED = ("store", "out", "gate", "tracker")


@dataclass(frozen=True)
class Source:
    """A judge, or the qrels. Scores compare only where the fingerprint and the threshold are the same."""

    fingerprint: str
    threshold: float
    low: float = 0
    high: float = 1
    filled_by: Annotated[str | None, Field(exclude_if=lambda judge: judge is None)] = None
    """Of the qrels, the fingerprint of the judge that graded the hits which they lack."""


@dataclass
class Scorecard:
    run: str
    config: dict[str, Any]
    sources: dict[str, Source]
    metrics: list[Metric]
    cases: CaseTable
    is_from_file: bool = False

    @classmethod
    def of(cls, run: Run, metrics: RunMetrics, cases: CaseTable) -> Scorecard:
        config = {key: value for key, value in run.config.items() if key not in _NOT_MEASURED}
        bounded = [_bound(metric, values) for metric, values in zip(compared(metrics), cases.values, strict=True)]
        return cls(run.id, config, sources_of(run), bounded, cases)

    def copy_of(self, ids: Container[str]) -> Scorecard:
        """With those of these cases that it has. Pairing the copy, which may change its values, leaves it as it is."""
        return replace(self, metrics=list(self.metrics), cases=self.cases.copy_of(ids))

    def values(self, metric: Metric) -> MutableSequence[float]:
        """One for each case, which may be `ABSENT`."""
        return self.cases.values[self.metrics.index(metric)]

    def estimate(self, metric: Metric) -> Estimate | None:
        design, bounds = SampleDesign(), self.metrics[self.metrics.index(metric)].bounds
        for group, weight in zip(self.cases.groups, self.cases.weights, strict=True):
            design.add(group, weight)
        return metric.reduce.estimate(metric.counted(self.values(metric)), design, bounds)


def compared(metrics: RunMetrics) -> list[Metric]:
    """Those that a scorecard has."""
    return [metric for metric in metrics.metrics if metric.is_compared]


def sources_of(run: Run) -> dict[str, Source]:
    sources = {}
    if run.settings.dataset.qrels:
        grading = Grading(run)
        scale = grading.scale
        filled_by = grading.fill and run.judges[grading.fill].fingerprint
        sources[QRELS] = Source("qrels", scale.threshold or 0, scale.low, scale.high, filled_by)
    for name, info in run.scoring_judges.items():
        fingerprint = f"{info.fingerprint} {info.band}" if info.band else info.fingerprint
        sources[name] = Source(fingerprint, info.threshold, info.low, info.high)
    return sources


def has_source(metric: Metric) -> bool:
    """Whether its values depend on a judge or on the qrels."""
    return metric.judge != QRELS or is_ranking(metric.name)


def _bound(metric: Metric, values: MutableSequence[float]) -> Metric:
    """On a scale with no top, an error that counts as the worst value takes the worst that was seen."""
    metric = metric.bounded_by(values)
    if metric.is_open_ended:
        for number, value in enumerate(values):
            if value == math.inf:
                values[number] = metric.worst
    return metric
