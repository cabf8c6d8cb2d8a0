"""Takes in a run's records one by one, and keeps what its summary needs."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from evalfw.calibration.biases import ProbeTally
from evalfw.calibration.sheet import Sheet
from evalfw.core.records import Trial
from evalfw.labels.source import LabelSource
from evalfw.measuring.cases import Cases, slice_columns, slices_of
from evalfw.measuring.judge_tally import JudgeTally
from evalfw.measuring.lines import Line, lines_of
from evalfw.measuring.measures import ERROR, Measure, Measurer, counted, hits_of
from evalfw.measuring.stopped import Stopping
from evalfw.pieces.formats.trec import trec_id
from evalfw.stats.means import Estimate
from evalfw.store import Record, Run, Store

if TYPE_CHECKING:
    from evalfw.calibration.pairs import Pairs


class Tally:
    def __init__(self, run: Run, store: Store) -> None:
        self.run = run
        self.store = store
        self.measurer = Measurer(run, store)
        self._slice_columns = slice_columns(run)
        self.cases = Cases(self._slice_columns)
        self.series = {measure: array("d") for measure in self.measurer.bounds}
        self.judges = {name: JudgeTally(grading) for name, grading in run.judges.items()}
        sources = (LabelSource(run, name, store.folder) for name in run.judges)
        self.sheets = {each.judge: Sheet(run, each) for each in sources if run.mode == "calibrate" or not each.is_empty}
        self.probes = {name: ProbeTally(grading) for name, grading in run.judges.items() if run.mode == "probe"}
        self.searches: Counter[str] = Counter()
        self.target_seconds = array("d")
        self.target_models: set[str] = set()
        self.target_errors: Counter[str] = Counter()

    @classmethod
    def of(cls, run: Run, store: Store) -> Tally:
        tally = cls(run, store)
        for record in store.records(run):
            tally.add(record)
        return tally

    def add(self, record: Record) -> list[Line]:
        case = record.case
        slices = slices_of(case, self._slice_columns) if self._slice_columns else ()
        cluster = self.cases.add(case.group, case.weight, slices, is_repeat=case.repeat > 0)
        values = self.measurer.of(record)
        for series, value in zip(self.series.values(), values, strict=True):
            series.append(value)
        lines = lines_of(record, list(self.judges))
        for line, judge in zip(lines, self.judges.values(), strict=False):
            judge.add(line)
        for judgment in record.judgments:
            for call in judgment.calls():
                self.judges[judgment.judge].spending.add(call)
        for line in lines if self.sheets else ():
            if sheet := self.sheets.get(line["judge"]):
                line |= sheet.add(record, cluster)
        for name, probes in self.probes.items():
            for judgment in record.latest(name):
                probes.add(judgment, cluster)
        if record.trial:
            self._add_trial(record.trial)
            if self.measurer.is_ranking:
                self._add_search(record, lines, values)
        return lines

    def estimate(self, measure: Measure, rows: Sequence[int] | None = None) -> Estimate | None:
        series = self.series[measure]
        values = series if rows is None else [series[row] for row in rows]
        found = self.cases.estimate(counted(values), *(bounds := self.measurer.bounds[measure]), rows)
        return self._stopping.widen(found, series, bounds, rows) if found and self.run.settled else found

    @cached_property
    def _stopping(self) -> Stopping:
        return Stopping(self.run, self.cases)

    @cached_property
    def pairs(self) -> dict[str, Pairs]:
        """Only a calibration needs these, and with them SciPy."""
        from evalfw.calibration.pairs import Pairs

        return {name: Pairs(sheet.grading, sheet.entries) for name, sheet in self.sheets.items()}

    def _add_trial(self, trial: Trial) -> None:
        self.target_seconds.append(trial.ended - trial.started)
        if trial.output is None:
            self.target_errors[str(trial.error)] += 1
        for step in (trial.output and trial.output.steps) or ():
            self.target_models.update(inner.model for inner in step.walk() if inner.model)

    def _add_search(self, record: Record, lines: list[Line], values: list[float]) -> None:
        """Hits count down to the deepest cut-off."""
        hits, qrels = hits_of(record)[: self.measurer.cutoffs[-1]], record.case.qrels
        self.searches.update(queries=1, empty=not hits)
        if qrels is not None:
            self.searches.update(graded=1, hits=len(hits), unjudged=sum(trec_id(hit.id) not in qrels for hit in hits))
        ranking = [
            (each, value) for each, value in zip(self.series, values, strict=True) if each.is_ranking and value > ERROR
        ]
        for line in lines:
            name = line["judge"] or ""
            self.searches[f"hits {name}"] += len(hits)
            self.searches[f"unjudged {name}"] += sum(part["passed"] is None for part in line["parts"][: len(hits)])
            source = name if qrels is None else ""
            line["retrieval"] = {each.name: round(value, 6) for each, value in ranking if each.judge == source}
