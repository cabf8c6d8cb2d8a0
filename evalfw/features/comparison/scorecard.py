"""A run's score on each case, with none of its text: all that a comparison needs."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from evalfw.core.records import Case
from evalfw.core.text import digest, normalised
from evalfw.features.ranking.metrics import QRELS, is_ranking, judged_grades
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.design import SampleDesign, slices_of
from evalfw.results.metrics import Metric, MetricCatalogue
from evalfw.stats.means import Estimate
from evalfw.store import Record, Run, Store

_NOT_MEASURED = ("store", "out", "gate", "tracker")
type Hits = list[tuple[str, float, bool]]
"""Best first: each document, its gain, and whether it is relevant."""


@dataclass(frozen=True)
class Source:
    """A judge, or the qrels. Scores compare only where the fingerprint and the threshold are the same."""

    fingerprint: str
    threshold: float
    low: float = 0
    high: float = 1


@dataclass(slots=True)
class CaseScores:
    content: str
    """A hash of what the case asks, which is not its output."""
    values: list[float | None]
    """For each metric, one value of the case's repeats."""
    group: str | None = None
    weight: float = 1
    slices: list[str] = field(default_factory=list)
    hits: dict[str, list[Hits]] = field(default_factory=dict)
    """For each judge, each repeat that it graded in full."""


@dataclass
class Scorecard:
    run: str
    config: dict[str, Any]
    sources: dict[str, Source]
    metrics: list[Metric]
    cases: dict[str, CaseScores]

    @classmethod
    def of(
        cls,
        run: Run,
        store: Store,
        catalogue: MetricCatalogue,
        *,
        errors_fail: bool = False,
        like: Collection[str] = (),
    ) -> Scorecard:
        """`like` names the metrics of a scorecard that it is to be compared with."""
        metrics, columns = catalogue.of(run, store, like), run.settings.dataset.slices
        kept = {number: metric for number, metric in enumerate(metrics.metrics) if metric.is_compared}
        graders = dict.fromkeys(each.judge for each in kept.values() if each.judge != QRELS and is_ranking(each.name))
        cases = {}
        for _, same_case in groupby(store.records(run), key=lambda record: record.position):
            repeats = list(same_case)
            case, series = repeats[0].case, list(zip(*map(metrics.measure, repeats), strict=True))
            values = [metric.of_case(series[number], errors_fail=errors_fail) for number, metric in kept.items()]
            cases[case.id] = CaseScores(
                content=_content(case),
                values=[None if value is None else round(value, 6) for value in values],
                group=case.group,
                weight=case.weight,
                slices=slices_of(case, columns),
                hits={name: _hits(run, name, repeats, errors_fail) for name in graders},
            )
        config = {key: value for key, value in run.config.items() if key not in _NOT_MEASURED}
        bounded = [_bound(metric, number, cases.values()) for number, metric in enumerate(kept.values())]
        return cls(run.id, config, sources_of(run), bounded, cases)

    def estimate(self, metric: Metric) -> Estimate | None:
        design, number = SampleDesign(), self.metrics.index(metric)
        for case in self.cases.values():
            design.add(case.group, case.weight)
        values = (case.values[number] for case in self.cases.values())
        return metric.reduce.estimate(values, design, self.metrics[number].bounds)


def sources_of(run: Run) -> dict[str, Source]:
    sources = {QRELS: Source("qrels", run.section(RetrievalSettings).min_grade)} if run.settings.dataset.qrels else {}
    for name, info in run.judges.items():
        fingerprint = f"{info.fingerprint} {info.band}" if info.band else info.fingerprint
        sources[name] = Source(fingerprint, info.threshold, info.low, info.high)
    return sources


def has_source(metric: Metric) -> bool:
    """Whether its values depend on a judge or on the qrels."""
    return metric.judge != QRELS or is_ranking(metric.name)


def _bound(metric: Metric, number: int, cases: Collection[CaseScores]) -> Metric:
    """On a scale with no top, an error that counts as the worst value takes the worst that was seen."""
    metric = metric.bounded_by(case.values[number] for case in cases)
    if metric.is_open_ended:
        for case in cases:
            if case.values[number] == math.inf:
                case.values[number] = metric.worst
    return metric


def _content(case: Case) -> str:
    context = [normalised(passage) for passage in case.context or ()]
    return digest([normalised(case.input), normalised(case.reference), context, sorted((case.qrels or {}).items())])[
        :10
    ]


def _hits(run: Run, judge: str, repeats: list[Record], errors_fail: bool) -> list[Hits]:
    found: list[Hits] = []
    for record in repeats:
        if (grades := judged_grades(record, judge, run.judges[judge])) is not None:
            found.append([(hit.id, round(grades[hit.id].gain, 6), grades[hit.id].is_relevant) for hit in record.hits])
        elif errors_fail and record.has_error(judge):
            found.append([])
    return found
