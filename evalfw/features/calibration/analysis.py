"""Lays a run's verdicts beside people's labels."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from evalfw.features.calibration.agreement import Advice, AgainstPeople, Agreement, against_people
from evalfw.features.calibration.correction import Corrected, correct
from evalfw.features.calibration.failures import Failures
from evalfw.features.calibration.familiar import Familiar
from evalfw.features.calibration.file import save_calibration
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.calibration.scores import LabelledScores, PeopleSaid, with_clusters
from evalfw.features.calibration.trust import Standing, StoredTrust, Trust
from evalfw.features.gate.settings import GateSettings
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.estimates import Estimates
from evalfw.results.lines import ResultLine
from evalfw.results.remarks import Notes
from evalfw.results.scores import pass_rate
from evalfw.results.sections import Section
from evalfw.results.spots import Spot, Spots
from evalfw.results.summary import RunSummary

if TYPE_CHECKING:
    from evalfw.features.calibration.columns import AgreementColumns

_USUAL_BAR = 0.6


class LabelAnalysis(Analysis):
    is_the_aim: ClassVar[bool] = False
    """Whether the run was made to measure agreement."""

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self.scores: dict[str, LabelledScores] = {}
        for name in self.run.judges:
            source = LabelSource(self.run, name, reader.store.folder)
            if self._wants(source):
                familiar = Familiar(self.run, name, reader.store)
                cross_validated = cache(partial(self._cross_validated, source, familiar))
                self.scores[name] = LabelledScores(self.run, source, familiar, cross_validated)
        self._by_agreement = {name: {False: Spots(), True: Spots()} for name in self.scores}

    @property
    def reads_rows(self) -> bool:
        return bool(self.scores)

    def add(self, row: Row) -> None:
        for line in row.lines:
            if scores := self.scores.get(line.judge):
                for rank, said in scores.add(row.record, row.cluster).items():
                    self._add_label(row, line, rank, said)

    def _add_label(self, row: Row, line: ResultLine, rank: int, said: PeopleSaid) -> None:
        """A search's line has the label of each hit, and that of its top hit as its own."""
        fields = said.json()
        if said.agrees is not None:
            self._by_agreement[line.judge][said.agrees].add(row.number, rank if row.record.hits else 0)
        if row.record.hits:
            line.annotate(fields, rank)
        if rank == 1:
            line.annotate(fields)
            if said.score is not None and said.agrees is False:  # After errors, the surest disagreements come first.
                sureness = abs(self.scores[line.judge].info.share_of(said.score) - 0.5)
                line.rate(-1 - sureness)

    @cached_property
    def columns(self) -> dict[str, AgreementColumns]:
        from evalfw.features.calibration.columns import AgreementColumns  # It needs SciPy, which is slow to load.

        return {
            name: AgreementColumns(scores.info, scores.of_new_outputs(), scores.forfeited)
            for name, scores in self.scores.items()
        }

    def _wants(self, source: LabelSource) -> bool:
        return True

    def _is_measured(self, scores: LabelledScores) -> bool:
        """Whether the run has a confusion matrix for this judge."""
        return False

    def _cross_validated(self, source: LabelSource, familiar: Familiar) -> dict[Spot, bool]:
        """The pass or fail that the confusion matrix will take for each labelled output.

        It reads the run once more, since each line of results is written before the matrix is made.
        """
        from evalfw.features.calibration.columns import AgreementColumns
        from evalfw.features.calibration.measuring import cross_validate

        scores = LabelledScores(self.run, source, familiar)
        for record, cluster in with_clusters(self.reader.store.records(self.run)):
            scores.add(record, cluster)
        columns = AgreementColumns(scores.info, scores.of_new_outputs())
        bar = self._bar(source.judge)
        if not (self._is_measured(scores) and cross_validate(columns, bar, is_the_aim=self.is_the_aim)):
            return {}
        return {entry.spot: bool(passes) for entry, passes in zip(columns.entries, columns.verdicts, strict=True)}

    def _against_people(self) -> Iterator[Section]:
        for name, spots in self._by_agreement.items():
            yield AgainstPeople([against_people(name, spots[agrees], agrees=agrees) for agrees in (False, True)])

    def _agreement(self, judge: str) -> Agreement:
        from evalfw.features.calibration.measuring import measure_agreement

        return measure_agreement(self.scores[judge], self.columns[judge], self._bar(judge), is_the_aim=self.is_the_aim)

    def _bar(self, judge: str) -> float:
        bar = self.run.section(GateSettings).limit(judge, "kappa")
        return _USUAL_BAR if bar is None else bar


class Labels(LabelAnalysis):
    """What a run can say of its judges from their calibrations, and from whatever labels its outputs have."""

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        yield StoredTrust.of(self.run)
        yield from self._against_people()
        [estimates] = summary.all(Estimates)
        for name, scores in self.scores.items():
            uncorrected = {metric.name: found for metric, found in estimates.found.items() if metric.judge == name}
            if correction := correct(scores, uncorrected):
                yield Corrected(name, correction, uncorrected, scores.info.bounds, scores.error_share())
                yield Failures(scores, self.reader.measurements.series.get(pass_rate(name), ()))
            if self._is_measured(scores):
                yield self._agreement(name)

    def _is_measured(self, scores: LabelledScores) -> bool:
        return any(entry.key in scores.source.given.by_key for entry in scores.entries)

    def _wants(self, source: LabelSource) -> bool:
        return not source.is_empty


class Calibrating(LabelAnalysis):
    """Measures each judge against the labels, fits its threshold, and saves the result for later runs."""

    is_the_aim = True

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        agreements = [self._agreement(name) for name in self.scores]
        yield from self._against_people()
        yield from agreements
        yield from (Advice(found, self.run.judges[found.judge]) for found in agreements)
        if self.run.settled:
            yield Notes(["A judge that stopped early has no calibration saved. Calibrate it alone to save one."])
        yield Trust([Standing.measured(found) for found in agreements])

    def keep(self, summary: RunSummary) -> RunSummary:
        """Not of an incomplete run, whose missing cases may be the hard ones, nor of one that stopped early."""
        if summary.problems or self.run.settled:
            return summary
        for advice in summary.all(Advice):
            if file := advice.info.calibration_file:
                keys = [entry.key for entry in self.columns[advice.agreement.judge].entries]
                is_saved = save_calibration(Path(file), self.run, advice.agreement, keys)
                kept = replace(advice, saved_in=file) if is_saved else replace(advice, is_outweighed=True)
                summary = summary.replacing(advice, kept)
        return summary

    def _is_measured(self, scores: LabelledScores) -> bool:
        return True
