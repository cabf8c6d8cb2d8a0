"""What a report shows for a check: its figure, how far its judge is trusted, and the cases that made it fail."""

from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evalfw.features.app_usage.analysis import AppFigures
from evalfw.features.app_usage.metrics import P95_SECONDS
from evalfw.features.gate.against_baseline import AgainstBaseline
from evalfw.features.gate.checks import CasesCheck, Check, LimitCheck
from evalfw.features.gate.limits import Limit
from evalfw.results.analysis import RunReader
from evalfw.results.blocks import Cases, plural
from evalfw.results.layout import how_sure
from evalfw.results.sections import Answer, Question, Selection
from evalfw.results.summary import RunSummary


class Evidence(NamedTuple):
    check: Check
    figure: Answer
    margin: float | None
    """How far the figure is on the good side of the limit or the baseline. None if nothing was measured."""
    trust: Answer | None
    behind: Selection | None
    """Only of a check that failed."""
    job: int | None = None
    """Only on a sweep's page."""

    @property
    def cases(self) -> Cases | None:
        return Cases(self.behind.key, job=self.job) if self.behind else None

    def naming_job(self, answer: Answer) -> Answer:
        if self.job is None:
            return answer
        cases = answer.cases._replace(job=self.job) if answer.cases else None
        return answer._replace(detail=f"Job {self.job}: {answer.detail}", cases=cases)


class Investigation:
    def __init__(self, reader: RunReader, summary: RunSummary, baseline: AgainstBaseline | None) -> None:
        self._reader = reader
        self._measurements = reader.measurements
        self._summary = summary
        self._cases_by_check = baseline.behind if baseline else {}

    def evidence_for(self, check: Check) -> Evidence:
        behind = self._behind(check) if check.passed is False else None
        if behind and not behind.records:
            behind = None
        return Evidence(check, self._figure(check), _margin(check), self._trust_in(check.judge), behind)

    def _figure(self, check: Check) -> Answer:
        if isinstance(check, CasesCheck):
            detail = "Of the baseline's cases. This is a count, and not an estimate"
            return Answer(Question.SURE, f"{plural(len(check.lost), 'case')} lost", detail)
        if not isinstance(check, LimitCheck):
            metric = check.compared.metric
            return how_sure(f"Change in {metric.label} since the baseline", "+" + metric.form, check.change)
        metric, estimate = check.limit.metric, check.reading.estimate
        if estimate is None:
            return Answer(Question.SURE, "Unknown", f"{metric.label} could not be measured", "note")
        answer = how_sure(metric.label, metric.form, estimate)
        usage = self._summary.find(AppFigures)
        if metric == P95_SECONDS and usage and usage.has_few_cases:
            return answer._replace(detail=f"{metric.label}; 95% interval {estimate['low']:{metric.form}} or more")
        return answer

    def _trust_in(self, judge: str) -> Answer | None:
        answers = (section.trust_in(judge) for section in self._summary.sections)
        return next(filter(None, answers), None) if judge else None

    def _behind(self, check: Check) -> Selection | None:
        records: Iterable[int]
        if not isinstance(check, LimitCheck):
            numbers = set(self._cases_by_check[check.name])
            records = (row for row, case in enumerate(self._measurements.design.positions) if case in numbers)
            if isinstance(check, CasesCheck):
                title = "Changed since the baseline, or not scored"
            else:
                title = f"Worse than in the baseline on {check.compared.metric.label}"
        elif (metric := check.limit.metric) in self._measurements.series:
            records, title = self._missing(check.limit), f"Miss the {check.limit.kind} for {metric.label}"
        else:
            found = (section.results_against().get(metric) for section in self._summary.sections)
            return next(filter(None, found), None)
        return Selection(f"gate:{check.name}", title, check.judge, array("I", records), is_offered=True)

    def _missing(self, limit: Limit) -> Iterator[int]:
        """The records that are on the wrong side of the limit. As in the check, an error is the worst value."""
        metric, series = limit.metric, self._measurements.series[limit.metric]
        if metric.over_repeats:
            for rows in self._measurements.design.by_case():
                value = metric.of_case((series[row] for row in rows), errors_fail=True)
                if value is not None and not limit.is_met_by(value):
                    yield from rows
        else:
            for row, value in enumerate(metric.counted(series, errors_fail=True)):
                if value is not None and not limit.is_met_by(value):
                    yield row


def _margin(check: Check) -> float | None:
    if isinstance(check, CasesCheck):
        return None
    if not isinstance(check, LimitCheck):
        return check.compared.metric.better.sign * check.change["value"]
    value, limit = check.reading.value, check.limit
    return None if value is None else limit.metric.better.sign * (value - limit.value)
