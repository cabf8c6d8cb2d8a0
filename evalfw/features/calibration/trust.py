"""How far each judge can be trusted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalfw.features.calibration import metrics
from evalfw.features.calibration.agreement import Agreement
from evalfw.features.calibration.conclusion import FEWEST_LABELS, TONES
from evalfw.features.comparison.consensus import judges_by_rubric
from evalfw.results.blocks import Blocks, Cases, Figure, Line, plural
from evalfw.results.charts import against_cost
from evalfw.results.metrics import Metric
from evalfw.results.sections import (
    Answer,
    Column,
    Json,
    JudgeCell,
    Place,
    Question,
    Reading,
    Section,
    Selection,
    View,
    merged,
    of_judge,
)
from evalfw.results.sweep import SweepJobs
from evalfw.stats.means import Estimate
from evalfw.store import Calibration, JudgeInfo, Run

_NOT_CALIBRATED = "not calibrated"
_WORST_FIRST = ["not trusted", _NOT_CALIBRATED, "too few labels", "trusted"]


class Standing(NamedTuple):
    judge: str
    conclusion: str = _NOT_CALIBRATED
    labels: int = 0
    kappa: Estimate | None = None
    is_lopsided: bool = False
    against: Selection | None = None
    """The results that lower kappa, if it was measured in this run."""

    @classmethod
    def stored(cls, judge: str, info: JudgeInfo) -> Standing:
        if found := info.calibration:
            return cls(judge, found.conclusion, found.labels, found.kappa, found.is_lopsided)
        return cls(judge)

    @classmethod
    def measured(cls, found: Agreement) -> Standing:
        conclusion = found.conclusion
        against = found.behind.against_kappa if found.behind else None
        return cls(found.judge, conclusion.conclusion, found.labels, found.kappa, bool(conclusion.is_lopsided), against)

    @property
    def is_calibrated(self) -> bool:
        return self.conclusion != _NOT_CALIBRATED

    @property
    def reading(self) -> Reading:
        """A gate passes only where the judge would be called trusted at that bar."""
        if not self.is_calibrated:
            return Reading(None, why_unknown="the judge is not calibrated")
        if self.kappa is None:
            return Reading(None, assured=-1)
        has_enough = self.labels >= FEWEST_LABELS and not self.is_lopsided
        assured = self.kappa["low"] if has_enough else -1
        return Reading(self.kappa["value"], assured, estimate=self.kappa)

    def answer(self) -> Answer:
        if self.is_calibrated:
            detail = f"{self.judge}: kappa {Figure(self.kappa, '.2f')} on {plural(self.labels, 'label')}"
        else:
            detail = f"{self.judge}: label some of its outputs, and then calibrate it"
        cases = Cases(self.against.key) if self.against and self.against.records else None
        return Answer(Question.TRUSTED, self.conclusion.capitalize(), detail, TONES.get(self.conclusion, "note"), cases)


class Trust(Section):
    standings: Sequence[Standing]
    """A rule needs no calibration, and is here only if it has one."""

    def readings(self) -> dict[Metric, Reading]:
        return {metrics.kappa(standing.judge): standing.reading for standing in self.standings}

    def answers(self) -> Iterator[Answer]:
        """The least trusted judge speaks for all, as any of them can decide a gate."""
        if not self.standings:
            yield Answer(Question.TRUSTED, "No model judged", "Rules, recorded scores or qrels")
            return
        yield min(self.standings, key=lambda standing: _WORST_FIRST.index(standing.conclusion)).answer()

    def trust_in(self, judge: str) -> Answer:
        by_rule = Answer(Question.TRUSTED, "No model judged", f"{judge} is a rule or a recorded score")
        return next((standing.answer() for standing in self.standings if standing.judge == judge), by_rule)

    def results_against(self) -> dict[Metric, Selection]:
        return {metrics.kappa(each.judge): each.against for each in self.standings if each.against}


class StoredTrust(Trust):
    """From the calibrations that the judges had when the run started."""

    place = Place.UNDER_THE_SCORES

    run: Run

    @classmethod
    def of(cls, run: Run) -> StoredTrust:
        return cls(
            [Standing.stored(name, info) for name, info in run.judges.items() if info.model or info.calibration], run
        )

    @property
    def _calibrations(self) -> dict[str, Calibration]:
        return {name: info.calibration for name, info in self.run.judges.items() if info.calibration}

    def readings(self) -> dict[Metric, Reading]:
        return {metrics.kappa(name): Standing.stored(name, info).reading for name, info in self.run.judges.items()}

    def json(self) -> Json:
        return merged(of_judge(name, calibration=_as_json(found)) for name, found in self._calibrations.items())

    def cells(self) -> Iterator[JudgeCell]:
        column = Column(80, "Calibration", _NOT_CALIBRATED, is_for_sweeps=True)
        return (JudgeCell(name, column, found.conclusion) for name, found in self._calibrations.items())

    def blocks(self, view: View) -> Blocks:
        for name in (standing.judge for standing in self.standings):
            if (found := self._calibrations.get(name)) is None:
                yield Line(f"{name} is not calibrated: `evalfw calibrate` measures it against people's labels.", "note")
                continue
            kappa = f"kappa {Figure(found.kappa, '.2f')}{', cross-validated,' if found.threshold_fitted_on else ''}"
            labels = f"{plural(found.labels, 'label')} ({found.dataset})"
            text = f"{name} was calibrated: {found.conclusion}, with {kappa} on {labels}."
            yield Line(text, TONES.get(found.conclusion, "note"))


class TrustOfJobs(Trust):
    place = Place.UNDER_THE_SCORES

    has_several_jobs: bool
    has_labels: bool

    def answers(self) -> Iterator[Answer]:
        found = [standing.conclusion for standing in self.standings]
        if self.has_several_jobs and len(set(found)) > 1:
            counts = ", ".join(f"{found.count(each)} {each}" for each in reversed(_WORST_FIRST) if each in found)
            yield Answer(Question.TRUSTED, "It varies", counts, "note")
        else:
            yield from (answer._replace(cases=None) for answer in super().answers())  # Each job has its own cases.

    def blocks(self, view: View) -> Blocks:
        if self.standings and not self.has_labels and not any(each.is_calibrated for each in self.standings):
            yield Line(
                "These judges are not calibrated: `evalfw calibrate` measures them against people's labels.", "note"
            )


def trust_of_jobs(jobs: SweepJobs) -> Iterator[Section]:
    summaries = jobs.summaries
    if not summaries:
        return
    standings = [(summary, each) for summary in summaries for trust in summary.all(Trust) for each in trust.standings]
    has_labels = any(summary.all(Agreement) for summary in summaries)
    yield TrustOfJobs([each for _, each in standings], len(summaries) > 1, has_labels)
    if all(each.kappa for _, each in standings):
        # Two rubrics can be compared only where they are measured here, as rivals for the same labels.
        groups = jobs.rival_judges() if summaries[0].run.mode == "calibrate" else judges_by_rubric(jobs)
        kappas = {(summary.id, each.judge): each.kappa for summary, each in standings}
        figures = [[(job.summary, name, kappas.get((job.summary.id, name))) for job, name in own] for own in groups]
        yield from against_cost("Kappa with people", figures)


def _as_json(found: Calibration) -> Json:
    figures = {name: vars(found)[name] for name in ("conclusion", "labels", "kappa", "accuracy", "run", "dataset")}
    if found.is_lopsided:
        figures["is_lopsided"] = True
    return figures | {"is_cross_validated": bool(found.threshold_fitted_on)}
