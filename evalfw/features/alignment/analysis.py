"""Sets the best candidate against the judge on the test part, and writes it down if it is better."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evalfw.core.records import Status
from evalfw.features.alignment.judge_file import changed, write_judge
from evalfw.features.alignment.labels import SplitLabels
from evalfw.features.alignment.parts import Part
from evalfw.features.alignment.section import Aligned, Doubt
from evalfw.features.calibration.agreement import Agreement
from evalfw.features.calibration.analysis import LabelAnalysis
from evalfw.features.calibration.file import ENDING, add_calibration, calibration_of
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.calibration.trust import Standing, Trust
from evalfw.features.gate.settings import GateSettings
from evalfw.results.analysis import Row, RunReader
from evalfw.results.judges import ScoredCase
from evalfw.results.sections import Section
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate

if TYPE_CHECKING:
    from evalfw.features.calibration.columns import AgreementColumns

_NO_GAIN = Estimate(value=0, low=0, high=0)


class Aligning(LabelAnalysis):
    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        [(self._judge, self._info)] = self.run.judges.items()
        self._items: dict[str, Item] = {}

    def add(self, row: Row) -> None:
        super().add(row)
        for item in items_of(row.record, self._judge, self._info):
            if item.judgment.status is not Status.NOT_APPLICABLE:
                self._items.setdefault(item.key, item)

    @cached_property
    def labels(self) -> SplitLabels:
        return SplitLabels(self.run, self.scores[self._judge], self._items)

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        alignment, labels = self.run.alignment, self.labels
        yield from self._against_people()
        if not (alignment and alignment.tried):
            return
        finalist = alignment.finalist
        before = labels.test_columns(self._info.threshold)
        after = labels.test_columns(finalist.info.threshold, finalist.scores) if finalist else before
        found_before, found_after = self._measured(before), self._measured(after)
        gain = before.gain(before.verdicts, after.verdicts) if finalist else None
        own = self.run.config["judge"][self._judge]
        aligned = Aligned(
            judge=self._judge,
            sizes={part: len(labels.keys(part)) for part in Part},
            forfeited=len({entry.key for entry in self.scores[self._judge].forfeited}),
            tried=alignment.tried,
            finalist=finalist,
            before=found_before,
            after=found_after,
            gain=gain or _NO_GAIN,
            old_settings=own,
            changes=changed(own, finalist.settings) if finalist else {},
            doubts=[self._doubt(key) for key in alignment.doubted if key in labels.opinions],
            gate=self.run.section(GateSettings),
            file=alignment.file,
        )
        yield aligned
        yield Trust([Standing.measured(found_after if aligned.improved else found_before)])

    def keep(self, summary: RunSummary) -> RunSummary:
        aligned, alignment = summary.find(Aligned), self.run.alignment
        if summary.problems or not (aligned and aligned.improved):
            return summary
        assert alignment
        assert aligned.finalist
        settings = alignment.inherited | aligned.changes
        pass_mark = self._info.as_label_scale.threshold
        if aligned.finalist.info.threshold != pass_mark:
            settings["label_threshold"] = pass_mark
        learned_from = self.labels.outside_the_test() | set(aligned.old_settings.get("learned_from", "").split())
        file = write_judge(Path(alignment.folder), self._judge, settings, learned_from)
        info = replace(aligned.finalist.info, people_pass_at=pass_mark)
        add_calibration(file.with_name(file.stem + ENDING), calibration_of(info, self.run, aligned.after))
        alignment.file = str(file)
        self.reader.store.save_run(self.run)
        return summary.replacing(aligned, replace(aligned, file=alignment.file))

    def _measured(self, columns: AgreementColumns) -> Agreement:
        figures = columns.figures(columns.verdicts)
        conclusion = columns.conclude(figures.kappa, self._bar(self._judge))
        return Agreement(self._judge, len(columns.distinct_truths), 0, conclusion, is_the_aim=True, deciding=figures)

    def _doubt(self, key: str) -> Doubt:
        case, output, judgment, *_ = self._items[key]
        scored = ScoredCase(case.id, case.input, output.value, judgment.score, judgment.grade, judgment.reasoning)
        return Doubt(scored, self.labels.label_of(key))
