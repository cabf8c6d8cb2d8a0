"""Makes a scorecard of a run's records."""

import math
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from evalfw.core.records import Case, Status
from evalfw.core.text import digest, fold, normalised
from evalfw.features.comparison.case_table import CaseDetails, CaseTable, GradedRankings, Hits
from evalfw.features.comparison.scorecard import Scorecard, compared
from evalfw.features.ranking.grading import Grading, ranking_of
from evalfw.features.ranking.metrics import QRELS, is_ranking, judged_grades
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.datasets.turns import GOAL, TURNS
from evalfw.results.design import slices_of
from evalfw.results.metrics import ABSENT, Metric, RunMetrics
from evalfw.results.reducers import MEAN
from evalfw.store import Record, Run, Store

_ASKED = ("input", "reference", "context")


class CaseScorer:
    """It is given the records one at a time, with each case's repeats together."""

    def __init__(self, run: Run, store: Store, metrics: RunMetrics, *, errors_fail: bool = False) -> None:
        self._run = run
        self._metrics = metrics
        self._errors_fail = errors_fail
        self._compared = compared(metrics)
        self._not_averaged = [metric for metric in self._compared if metric.reduce is not MEAN]
        of_rankings = (metric for metric in self._compared if is_ranking(metric.name))
        self._graders = dict.fromkeys(metric.judge for metric in of_rankings if metric.judge != QRELS)
        self._judges = list(run.scoring_judges)
        self._slice_columns = run.settings.dataset.slices
        self._grading = Grading(run) if run.settings.dataset.qrels else None
        self._of_each_try = _of_each_try(run, store)
        self._expecting = _expecting_columns(run)
        self._repeats: list[Record] = []
        self._start_afresh()

    def add(self, record: Record) -> None:
        self.add_measured(record, self._metrics.measure(record))

    def add_measured(self, record: Record, values: Iterable[float]) -> None:
        """`values` has one for each of the run's metrics."""
        self._measured.extend(values)
        self._repeats.append(record)
        if len(self._repeats) == record.repeats:
            self._add_case(self._repeats)
            self._repeats = []

    def take_cases(self) -> CaseTable:
        """Those that were added since the last call, which it then forgets. The last must have all its repeats."""
        cases = self._cases
        cases.values = [self._values(metric) for metric in self._compared]
        self._start_afresh()
        return cases

    def take_card(self) -> Scorecard:
        return Scorecard.of(self._run, self._metrics, self.take_cases())

    def card_of(self, records: Iterable[Record]) -> Scorecard:
        for record in records:
            self.add(record)
        return self.take_card()

    def _start_afresh(self) -> None:
        self._cases = CaseTable(values=[])
        self._measured = array("d")
        """All the values of the first record, then those of the second, and so on."""
        self._starts = array("I", [0])
        """The number of each case's first record, and last the number of records."""

    def _add_case(self, repeats: list[Record]) -> None:
        case = repeats[0].case
        content = _content(replace(case, **self._of_each_try) if self._of_each_try else case, case.qrels)
        slices = tuple(slices_of(case, self._slice_columns)) if self._slice_columns else ()
        self._cases.add(case.id, content, case.group, case.weight, slices)
        if details := self._details(repeats):
            self._cases.details[case.id] = details
        self._starts.append(self._starts[-1] + len(repeats))

    def _details(self, repeats: list[Record]) -> CaseDetails | None:
        hits = {name: _hits(self._run, name, repeats, self._errors_fail) for name in self._graders}
        graded = _graded(self._grading, repeats, self._errors_fail) if self._grading else None
        expects = _expectations(repeats[0].case, self._expecting)
        of_repeats = {}
        if len(repeats) > 1:
            for metric in self._not_averaged:
                series = self._series(metric, first_record=self._starts[-1])
                of_repeats[str(metric)] = [round(value, 6) for value in series if math.isfinite(value)]
        unscored = self._unscored(repeats)
        if hits or graded or expects or of_repeats or unscored:
            return CaseDetails(hits, graded, expects, of_repeats, unscored)
        return None

    def _unscored(self, repeats: list[Record]) -> dict[str, Status]:
        unscored = {}
        for judge in self._judges:
            statuses = [judgment.status for record in repeats for judgment in record.latest(judge)]
            if Status.JUDGE_ERROR in statuses:
                unscored[judge] = Status.JUDGE_ERROR
            elif Status.NOT_APPLICABLE in statuses:
                unscored[judge] = Status.NOT_APPLICABLE
        fill = self._grading.fill if self._grading else None
        if fill and any(record.has_error(fill) for record in repeats):
            unscored[QRELS] = Status.JUDGE_ERROR
        return unscored

    def _series(self, metric: Metric, first_record: int = 0) -> Sequence[float]:
        """The metric's value for each record."""
        metrics = self._metrics.metrics
        return self._measured[first_record * len(metrics) + metrics.index(metric) :: len(metrics)]

    def _values(self, metric: Metric) -> array[float]:
        """The metric's value for each case."""
        series, errors_fail = self._series(metric), self._errors_fail
        values = metric.counted(series, errors_fail=errors_fail)
        if metric.over_repeats or len(series) > len(self._cases):
            values = (
                metric.of_case(series[start:end], errors_fail=errors_fail) for start, end in pairwise(self._starts)
            )
        # A scale with no top may be in dollars, of which a case costs millionths.
        digits = 6 if math.isfinite(metric.span) else 9
        return array("d", (ABSENT if value is None else round(value, digits) for value in values))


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
    grades = sorted(qrels.items()) if qrels else []
    return digest([normalised(case.input), normalised(case.reference), context, grades])[:10]


def _expecting_columns(run: Run) -> list[str]:
    judges = [judge for judge in run.config["judge"].values() if judge["type"] in ("tool_calls", "refusal")]
    return [TURNS, GOAL, *sorted({fold(judge.get("column") or "should_refuse") for judge in judges})]


def _expectations(case: Case, columns: list[str]) -> str | None:
    if case.extra.keys().isdisjoint(columns):
        return None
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
