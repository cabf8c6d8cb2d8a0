"""The labelled outputs of an alignment, in their parts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from evalfw.core.fields import field_value
from evalfw.core.records import Judgment
from evalfw.features.alignment.parts import Labelled, Part, shortage, split
from evalfw.features.alignment.reviser import Lesson
from evalfw.features.calibration.familiar import lesson_key
from evalfw.features.calibration.items import Item
from evalfw.features.calibration.labels import Opinions
from evalfw.features.calibration.scores import LabelledScores
from evalfw.store import Run

if TYPE_CHECKING:
    from evalfw.features.calibration.columns import AgreementColumns

type Scores = Mapping[str, float | None]
"""By the key of each output. None is an error."""


class SplitLabels:
    """The outputs on which people are split are left out."""

    def __init__(self, run: Run, scores: LabelledScores, items: Mapping[str, Item]) -> None:
        self.items = items
        self._scores = scores
        self._info = replace(scores.info, calibration=None)
        self.opinions: dict[str, Opinions] = {
            entry.key: entry.opinions
            for entry in [*scores.entries, *scores.forfeited]
            if entry.opinions and not entry.opinions.is_split
        }
        outputs = [Labelled(key, items[key].case, self.is_good(key)) for key in self.opinions]
        self._parts = split(run, outputs, scores.learned_from)
        self._forfeited = {entry.key for entry in scores.forfeited}
        self.shortage = shortage((each for each in outputs if each.key not in self._forfeited), self._parts)

    def keys(self, part: Part) -> list[str]:
        """In an order that follows from their content. None is quoted in the rubric, or had an error."""
        return sorted(key for key, own in self._parts.items() if own is part and key not in self._forfeited)

    def outside_the_test(self) -> set[str]:
        """As a judge's `learned_from` lists them."""
        items = (self.items[key] for key, part in self._parts.items() if part is not Part.TEST)
        return {lesson_key(item.case, item.output) for item in items}

    def is_good(self, key: str) -> bool:
        return bool(self.opinions[key].passing)

    def label_of(self, key: str) -> str:
        return self._scores.name_of(self.opinions[key])

    def lesson(self, key: str, judgment: Judgment, sees: Iterable[str]) -> Lesson:
        item = self.items[key]
        fields = {name: field_value(name, item.case, item.output) for name in sees}
        return Lesson(fields, judgment, self.label_of(key), self._scores.source.notes_on(key))

    def score_or_mistake(self, key: str, score: float | None) -> float:
        """An error counts as the wrong verdict, so that failing on hard cases cannot help a candidate."""
        if score is not None:
            return score
        return self._info.low if self.is_good(key) else self._info.high

    def test_columns(self, threshold: float, scores: Scores | None = None) -> AgreementColumns:
        """With no `scores`, the judge's own."""
        from evalfw.features.calibration.columns import AgreementColumns  # It needs SciPy, which is slow to load.

        keys = set(self.keys(Part.TEST))
        entries = [entry for entry in self._scores.entries if entry.key in keys]
        if scores is not None:
            entries = [replace(each, score=self.score_or_mistake(each.key, scores.get(each.key))) for each in entries]
        forfeited = [entry for entry in self._scores.forfeited if self._parts.get(entry.key) is Part.TEST]
        return AgreementColumns(replace(self._info, threshold=threshold), entries, forfeited)
