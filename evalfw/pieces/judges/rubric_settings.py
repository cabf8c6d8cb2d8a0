"""What a rubric judge's file may say."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from evalfw.core.fields import STANDARD_FIELDS
from evalfw.core.registry import AnyModel
from evalfw.core.settings import JudgeSettings, Names, Settings, text_or_file
from evalfw.core.text import digest, fold
from evalfw.pieces.judges.scale import Scale, ScaleSettings

PLACEHOLDER = re.compile(r"\{(\w+)\}")

# YAML reads the label `true` as a boolean.
Point = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


def _check_sees(sees: tuple[str, ...]) -> tuple[str, ...]:
    if not sees:
        raise ValueError("a judge must see at least one field")
    if "label" in map(fold, sees):
        raise ValueError("a judge never sees the label that it is measured against")
    return tuple(map(fold, sees))


Sees = Annotated[Names, AfterValidator(_check_sees)]
RubricText = Annotated[str, BeforeValidator(text_or_file), Field(min_length=1)]


class Example(Settings):
    """A worked example: its score, the reasoning for it, and the fields that the judge sees."""

    model_config = ConfigDict(extra="allow")

    score: Point
    reasoning: str = ""

    @property
    def shown(self) -> dict[str, Any]:
        return self.model_extra or {}


class ShortForm(Settings):
    """A yes/no question that a small model is asked in place of the rubric."""

    question: str
    yes_is_good: bool = True
    stands_for: str | None = None
    """The fingerprint of the rubric that it was written for. With any other rubric it is not used."""


class RubricSettings(JudgeSettings):
    rubric: RubricText
    scale: ScaleSettings
    threshold: Point
    anchors: dict[str, str] = Field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    sees: Sees = ("input", "output")
    short: ShortForm | None = None
    model: AnyModel | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    label_threshold: float | None = Field(None, exclude_if=lambda mark: mark is None)
    """From where people pass a label on this scale, if that is not the threshold."""
    learned_from: Annotated[str, BeforeValidator(text_or_file)] = Field("", exclude_if=lambda keys: not keys)
    """The hashes of the labelled outputs from which `align` made it, or a file of them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        scale = Scale(self.scale, self.anchors)
        scale.threshold(self.threshold)
        sees = ", ".join(self.sees)
        for number, example in enumerate(self.examples):
            scale.reply_for(example.score, f"examples.{number}.score")
            if name := self._first_unseen(example.shown):
                raise ValueError(f"examples.{number} has {name!r}, but the judge sees only: {sees}")
        if name := self._first_unseen(each for each in PLACEHOLDER.findall(self.rubric) if each in STANDARD_FIELDS):
            raise ValueError(f"the rubric speaks of {{{name}}}, but the judge sees only: {sees}. Add it to `sees`")
        question = self.short.question if self.short and self.short.stands_for == self.fingerprint else ""
        if name := self._first_unseen(PLACEHOLDER.findall(question)):
            raise ValueError(f"short.question has {{{name}}}, but the judge sees only: {sees}")
        return self

    def _first_unseen(self, fields: Iterable[str]) -> str | None:
        return next((name for name in fields if name not in self.sees), None)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that tells the judge how to score."""
        return "r" + digest(self.model_dump(include={"rubric", "scale", "anchors", "examples", "sees"}))[:8]
