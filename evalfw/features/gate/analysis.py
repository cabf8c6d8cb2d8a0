"""Holds a finished run to its limits, to its baseline and to the errors that it is allowed."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from evalfw.core.records import Status
from evalfw.features.gate.against_baseline import AgainstBaseline, BaselineGate
from evalfw.features.gate.checks import Check, LimitCheck
from evalfw.features.gate.evidence import Investigation
from evalfw.features.gate.limits import Limit, limits_of
from evalfw.features.gate.section import Gate, StoppedEarly
from evalfw.features.gate.settings import GateSettings
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.blocks import Cases
from evalfw.results.judges import JudgeSummary
from evalfw.results.remarks import Notes
from evalfw.results.scores import ABSTENTION_RATE, abstention_rate
from evalfw.results.sections import Reading, Section
from evalfw.results.stopping import is_over
from evalfw.results.summary import RunSummary


class Problems(Section):
    found: Sequence[tuple[str, Cases | None]]

    def problems(self) -> list[str]:
        return [text for text, _ in self.found]

    def cases_behind_problems(self) -> Cases | None:
        return self.found[0][1]


class ErrorLimit(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if not summary.problems:  # These would only follow from an earlier one.
            yield Problems(list(self._problems(summary)))

    def _problems(self, summary: RunSummary) -> Iterator[tuple[str, Cases | None]]:
        gate = self.run.section(GateSettings)
        if self.run.is_mixed and gate.is_set:
            yield "This run's results mix two versions of your code, so they cannot pass a gate. Run it afresh.", None
        for name, judge in summary.judges.items():
            total = judge.applicable - judge.statuses[Status.SKIPPED]
            if gate.max_errors < 1:
                has_too_many = is_over(judge.with_errors, max(total, judge.with_errors), gate.max_errors, self.run)
            else:
                has_too_many = judge.with_errors > gate.max_errors
            if has_too_many:
                counts = f"{judge.with_errors:,} of {total:,} cases"
                text = (
                    f"{name} had errors on {counts}; gate.max_errors is {gate.max_errors}. "
                    "`evalfw resume` retries those cases."
                )
                yield text, Cases(judge.any_errors.key)
            elif not judge.scored and not self._may_score_nothing(judge):
                yield f"{name} scored no case.", Cases(judge=name)

    def _may_score_nothing(self, judge: JudgeSummary) -> bool:
        """A calibration or a probe is about the judge's scores, and so needs some."""
        is_for_gaps = judge.name == self.run.section(RetrievalSettings).fill
        return is_for_gaps or (judge.had_nothing_to_decide and self.run.mode == "run")


class GateChecks(Analysis):
    """It comes after every analysis that gives a reading or finds a problem."""

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._baseline_gate: BaselineGate | None = None

    @property
    def reads_rows(self) -> bool:
        return bool(self.run.baseline) and self.run.section(GateSettings).is_set

    def add(self, row: Row) -> None:
        if self._baseline_gate is None:
            self._baseline_gate = BaselineGate(self.run, self.reader.store, self.reader.catalogue)
        self._baseline_gate.add(row.record)

    @cached_property
    def _against_baseline(self) -> AgainstBaseline | None:
        gate, self._baseline_gate = self._baseline_gate, None  # It holds two scorecards, which are then freed.
        return gate.verdict() if gate else None

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        run, reader = self.run, self.reader
        settings = run.section(GateSettings)
        if not settings.is_set:
            return
        checks: list[Check] = [self._check(limit, summary) for limit in limits_of(run, reader.metrics)]
        if baseline := self._against_baseline:
            checks += baseline.checks
        stop = StoppedEarly(run.settled.judged, run.dataset.size - run.settled.judged) if run.settled else None
        investigation = Investigation(reader, summary, baseline)
        evidence = [investigation.evidence_for(check) for check in checks]
        yield Gate(evidence, not summary.problems, baseline, stop, summary.judges)
        if settings.early_stop and not stop and run.status == "finished":
            yield Notes(["The gate was not settled early, so every case was judged."])

    def _check(self, limit: Limit, summary: RunSummary) -> LimitCheck:
        metric, measurements = limit.metric, self.reader.measurements
        judge = summary.judges.get(metric.judge)
        is_of_scores = judge is not None and metric.name != ABSTENTION_RATE
        if judge and is_of_scores and judge.had_nothing_to_decide:
            return LimitCheck.of(limit, Reading(None, why_unknown="no case was applicable"))
        has_errors = judge is not None and judge.errors > 0
        abstained = self._share_of_failing_abstentions(metric.judge) if is_of_scores else 0
        check = LimitCheck.of(limit, Reading(None))
        if reading := next(filter(None, (section.readings().get(metric) for section in summary.sections)), None):
            if not metric.needs_every_case:
                return LimitCheck.of(limit, reading)
            check = LimitCheck.of(limit, reading.times(1 - abstained))
        elif metric in measurements.series:
            check = LimitCheck.of(limit, Reading.of(measurements.estimate(metric, errors_fail=True)))
            if self.run.settled:
                check = check._replace(passed=self.run.settled.passed.get(str(metric)))
        return check._replace(counts_errors=has_errors, counts_abstentions=abstained > 0)

    def _share_of_failing_abstentions(self, judge: str) -> float:
        if judge not in self.reader.metrics.failing_abstentions:
            return 0
        estimate = self.reader.measurements.estimate(abstention_rate(judge))
        return estimate["value"] if estimate else 0
