"""Holds a finished run to its limits, to its baseline and to the errors that it is allowed."""

from collections.abc import Iterator, Sequence

from evalfw.core.records import Status
from evalfw.features.gate.checks import Check, LimitCheck
from evalfw.features.gate.drops import against_baseline
from evalfw.features.gate.limits import Limit, limits_of
from evalfw.features.gate.section import Gate, StoppedEarly
from evalfw.features.gate.settings import GateSettings
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.analysis import Analysis
from evalfw.results.remarks import Notes
from evalfw.results.sections import Reading, Section
from evalfw.results.summary import RunSummary


class Problems(Section):
    texts: Sequence[str]

    def problems(self) -> Sequence[str]:
        return self.texts


class ErrorLimit(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if not summary.problems:  # These would only follow from an earlier one.
            yield Problems(list(self._problems(summary)))

    def _problems(self, summary: RunSummary) -> Iterator[str]:
        gate = self.run.section(GateSettings)
        if self.run.is_mixed and gate.is_set:
            yield "Its results mix two versions of your code, so they cannot pass a gate. Run it afresh."
        for name, judge in summary.judges.items():
            total = judge.applicable - judge.statuses[Status.SKIPPED]
            errors = judge.with_errors / max(1, total) if gate.max_errors < 1 else judge.with_errors
            if errors > gate.max_errors:
                counts = f"{judge.with_errors:,} of {total:,} cases"
                yield f"{name} had errors on {counts}; gate.max_errors is {gate.max_errors}."
            elif not judge.scored and name != self.run.section(RetrievalSettings).fill:
                yield f"{name} scored no case."


class GateChecks(Analysis):
    """It comes after every analysis that gives a reading or finds a problem."""

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        run, reader = self.run, self.reader
        settings = run.section(GateSettings)
        if not settings.is_set:
            return
        checks: list[Check] = [self._check(limit, summary) for limit in limits_of(run, reader.metrics)]
        if baseline := against_baseline(run, reader.store, reader.catalogue):
            checks += baseline.checks
        stop = StoppedEarly(run.settled.judged, run.dataset.size - run.settled.judged) if run.settled else None
        yield Gate(checks, not summary.problems, baseline, stop, summary.judges)
        if settings.early_stop and not stop and run.status == "finished":
            yield Notes(["The gate was not settled early, so every case was judged."])

    def _check(self, limit: Limit, summary: RunSummary) -> LimitCheck:
        metric, measurements = limit.metric, self.reader.measurements
        has_errors = metric.judge in summary.judges and summary.judges[metric.judge].errors > 0
        if metric not in measurements.series:
            readings = (section.readings().get(metric) for section in summary.sections)
            reading = next(filter(None, readings), Reading(None))
            return LimitCheck.of(limit, reading, counts_errors=has_errors and metric.needs_every_case)
        estimate = measurements.estimate(metric, errors_fail=True)
        check = LimitCheck.of(limit, Reading(estimate["value"] if estimate else None), counts_errors=has_errors)
        return check._replace(passed=self.run.settled.passed.get(str(metric))) if self.run.settled else check
