"""A run's score on each case, with none of its text: all that a comparison needs."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Annotated, Any

from pydantic import Field

from evalfw.core.records import Case
from evalfw.core.text import digest, fold, normalised
from evalfw.features.ranking.grading import Grading, ranking_of
from evalfw.features.ranking.metrics import QRELS, is_ranking, judged_grades
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.datasets.turns import GOAL, TURNS
from evalfw.results.design import SampleDesign, slices_of
from evalfw.results.metrics import Metric, MetricCatalogue, RunMetrics
from evalfw.results.reducers import MEAN
from evalfw.stats.means import Estimate
from evalfw.store import Record, Run, Store

_NOT_MEASURED = ("store", "out", "gate", "tracker")
_ASKED = ("input", "reference", "context")
type Hits = list[tuple[str, float, bool]]
"""Best first: each document, its gain, and whether it is relevant."""


@dataclass(frozen=True)
class Source:
    """A judge, or the qrels. Scores compare only where the fingerprint and the threshold are the same."""

    fingerprint: str
    threshold: float
    low: float = 0
    high: float = 1
    filled_by: Annotated[str | None, Field(exclude_if=lambda judge: judge is None)] = None
    """Of the qrels, the fingerprint of the judge that graded the hits which they lack."""


@dataclass(slots=True)
class GradedRankings:
    """What a query's measures by the qrels were made of, so that they can be made again with other grades."""

    asked: str
    """A hash of what the case asks, without its qrels."""
    rankings: list[list[str]]
    """The documents of each repeat that was graded in full."""
    grades: dict[str, float]
    """Those of the qrels, and those that were filled in."""
    by_judge: list[str] = field(default_factory=list)
    """The documents whose grades are a judge's."""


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
    graded: GradedRankings | None = None
    """None without qrels, and in the baselines of version 0.1.0."""
    expects: str | None = None
    """A hash of an agent's turns, its goal and what a judge expects of it. None where the row has none of these."""
    repeats: dict[str, list[float]] = field(default_factory=dict)
    """For a metric such as a percentile, which the mean of a case's repeats would flatten: the value of each."""

    @property
    def asked(self) -> str:
        return self.graded.asked if self.graded else self.content

    def copy(self) -> CaseScores:
        return replace(self, values=list(self.values), graded=self.graded and replace(self.graded))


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
        records: Iterable[Record] | None = None,
    ) -> Scorecard:
        """`like` names the metrics of a scorecard that it is to be compared with. `records` are by default all."""
        scorer = CaseScorer(run, store, catalogue.of(run, store, like), errors_fail=errors_fail)
        by_case = groupby(records or store.records(run), key=lambda record: record.position)
        return scorer.card(dict(scorer.score(list(repeats)) for _, repeats in by_case))

    def copy_of(self, ids: Iterable[str]) -> Scorecard:
        """With those of these cases that it has. Pairing the copy, which may change its values, leaves it as it is."""
        cases = {name: self.cases[name].copy() for name in ids if name in self.cases}
        return replace(self, metrics=list(self.metrics), cases=cases)

    def estimate(self, metric: Metric) -> Estimate | None:
        design, number = SampleDesign(), self.metrics.index(metric)
        for case in self.cases.values():
            design.add(case.group, case.weight)
        values = (case.values[number] for case in self.cases.values())
        return metric.reduce.estimate(values, design, self.metrics[number].bounds)


class CaseScorer:
    """Makes a scorecard of a run, one case at a time."""

    def __init__(self, run: Run, store: Store, metrics: RunMetrics, *, errors_fail: bool = False) -> None:
        self._run = run
        self._metrics = metrics
        self._errors_fail = errors_fail
        self._compared = {number: metric for number, metric in enumerate(metrics.metrics) if metric.is_compared}
        of_rankings = (metric for metric in self._compared.values() if is_ranking(metric.name))
        self._graders = dict.fromkeys(metric.judge for metric in of_rankings if metric.judge != QRELS)
        self._slice_columns = run.settings.dataset.slices
        self._grading = Grading(run) if run.settings.dataset.qrels else None
        self._of_each_try = _of_each_try(run, store)
        self._expecting = _expecting_columns(run)

    def score(self, repeats: list[Record]) -> tuple[str, CaseScores]:
        """Gives the case's id too."""
        case, errors_fail = repeats[0].case, self._errors_fail
        series = list(zip(*map(self._metrics.measure, repeats), strict=True))
        scores = CaseScores(
            content=_content(replace(case, **self._of_each_try) if self._of_each_try else case, case.qrels),
            expects=_expectations(case, self._expecting),
            values=[
                _rounded(metric, metric.of_case(series[number], errors_fail=errors_fail))
                for number, metric in self._compared.items()
            ],
            group=case.group,
            weight=case.weight,
            slices=slices_of(case, self._slice_columns),
            hits={name: _hits(self._run, name, repeats, errors_fail) for name in self._graders},
            graded=_graded(self._grading, repeats, errors_fail) if self._grading else None,
        )
        if len(repeats) > 1:
            scores.repeats = {
                str(metric): [round(value, 6) for value in series[number] if math.isfinite(value)]
                for number, metric in self._compared.items()
                if metric.reduce is not MEAN
            }
        return case.id, scores

    def card(self, cases: dict[str, CaseScores]) -> Scorecard:
        run = self._run
        config = {key: value for key, value in run.config.items() if key not in _NOT_MEASURED}
        bounded = [_bound(metric, number, cases.values()) for number, metric in enumerate(self._compared.values())]
        return Scorecard(run.id, config, sources_of(run), bounded, cases)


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


def _rounded(metric: Metric, value: float | None) -> float | None:
    """A scale with no top may be in dollars, of which a case costs millionths."""
    return None if value is None else round(value, 6 if math.isfinite(metric.span) else 9)


def _bound(metric: Metric, number: int, cases: Collection[CaseScores]) -> Metric:
    """On a scale with no top, an error that counts as the worst value takes the worst that was seen."""
    metric = metric.bounded_by(case.values[number] for case in cases)
    if metric.is_open_ended:
        for case in cases:
            if case.values[number] == math.inf:
                case.values[number] = metric.worst
    return metric


def _of_each_try(run: Run, store: Store) -> dict[str, Any]:
    """A blank for each field that differs among recorded tries. Like an output, it is then no part of what is asked."""
    if not run.dataset.tries:
        return {}
    return {
        name: None
        for tries in store.tries(run.dataset)
        for name in _ASKED
        if len({normalised(getattr(each, name)) for each in tries}) > 1
    }


def _content(case: Case, qrels: dict[str, float] | None) -> str:
    context = [normalised(passage) for passage in case.context or ()]
    return digest([normalised(case.input), normalised(case.reference), context, sorted((qrels or {}).items())])[:10]


def _expecting_columns(run: Run) -> list[str]:
    judges = [judge for judge in run.config["judge"].values() if judge["type"] in ("tool_calls", "refusal")]
    return [TURNS, GOAL, *sorted({fold(judge.get("column") or "should_refuse") for judge in judges})]


def _expectations(case: Case, columns: list[str]) -> str | None:
    cells = {column: normalised(structure_in(case.extra[column])) for column in columns if column in case.extra}
    filled = {name: cell for name, cell in cells.items() if cell}
    return digest(filled)[:10] if filled else None


def _graded(grading: Grading, repeats: list[Record], errors_fail: bool) -> GradedRankings:
    case = repeats[0].case
    graded = GradedRankings(_content(case, None), [], dict(case.qrels or {}))
    by_judge = set(case.judges_grades or ())
    for record in repeats:
        if record.trial and (filled := grading.filled(record)) is not None:
            graded.rankings.append(ranking_of(record))
            graded.grades |= filled
            by_judge.update(filled)
        elif errors_fail and record.has_error(str(grading.fill)):
            graded.rankings.append([])
    graded.by_judge = [document for document in graded.grades if document in by_judge]
    return graded


def _hits(run: Run, judge: str, repeats: list[Record], errors_fail: bool) -> list[Hits]:
    found: list[Hits] = []
    for record in repeats:
        if (grades := judged_grades(record, judge, run.judges[judge])) is not None:
            found.append([(hit.id, round(grades[hit.id].gain, 6), grades[hit.id].is_relevant) for hit in record.hits])
        elif errors_fail and record.has_error(judge):
            found.append([])
    return found
