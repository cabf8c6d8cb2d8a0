"""The judge for scores that are already in the dataset."""

from typing import Any, Self

from pydantic import model_validator

from evalfw.core.masking import excerpt
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, Output, Verdict
from evalfw.core.settings import JudgeSettings
from evalfw.core.text import as_number, as_text, as_truth, fold, is_blank
from evalfw.pieces.judges.rubric_settings import Point
from evalfw.pieces.judges.scale import Range, Scale, ScaleSettings


class RecordedSettings(JudgeSettings):
    is_about_recorded_output = True

    column: str = "score"
    """`scores.gpt4` reaches into a column that holds a mapping."""
    reasoning_column: str | None = None
    scale: ScaleSettings = Range(min=0.0, max=1.0)
    threshold: Point = "0.5"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "threshold" not in self.model_fields_set and Scale(self.scale, {}).bounds != (0, 1):
            raise ValueError("threshold: say which score passes on this scale")
        Scale(self.scale, {}).threshold(self.threshold)
        return self


class RecordedJudge:
    Settings = RecordedSettings

    def __init__(self, settings: RecordedSettings, resources: Resources) -> None:
        self._settings = settings
        self._scale = Scale(settings.scale, {})
        self._named = {fold(name): name for name in self._scale.levels if self._scale.is_named}
        self.needs: frozenset[str] = frozenset()
        self.reads = [fold(name.partition(".")[0]) for name in (settings.column, settings.reasoning_column) if name]
        self.bounds, self.levels = self._scale.bounds, self._scale.levels
        self.threshold = self._scale.threshold(settings.threshold)

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        if is_blank(written := _cell(case, self._settings.column)):
            return Failure(f"the {self._settings.column} is empty")
        reasoning = as_text(_cell(case, self._settings.reasoning_column or ""))
        if grade := self._named.get(fold(as_text(written))):
            return Verdict(self._scale.levels[grade], reasoning, grade)
        if (number := as_number(written)) is not None:
            return Verdict(number, reasoning)
        if (truth := as_truth(written)) is not None:
            low, high = self.bounds
            return Verdict(high if truth else low, reasoning)
        return Failure(f"the {self._settings.column} is {excerpt(as_text(written), 80)!r}, which is not {self._scale}")


def _cell(case: Case, path: str) -> Any:
    column, _, key = path.partition(".")
    value = case.extra.get(fold(column))
    return value.get(key) if key and isinstance(value, dict) else value
