"""A judge's scale. The prompt, the reply's schema and its validation all derive from it."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, SerializeAsAny, model_validator

from evalfw.core.errors import suggest
from evalfw.core.settings import Settings

_MOST_LEVELS = 101


class Range(Settings):
    """Whole numbers if both ends are written as such (`1`, `5`), and otherwise real ones (`0.0`, `1.0`)."""

    min: int | float
    max: int | float

    @model_validator(mode="after")
    def _check(self) -> Range:
        if self.min >= self.max:
            raise ValueError("min must be below max")
        if self.is_whole and self.max - self.min >= _MOST_LEVELS:
            raise ValueError(f"a scale may have {_MOST_LEVELS} levels; write {self.max}.0 for a real range")
        return self

    @property
    def is_whole(self) -> bool:
        return isinstance(self.min, int) and isinstance(self.max, int)


class Label(Settings):
    value: int | float
    means: str = ""


def _parse(data: Any) -> Any:
    if not isinstance(data, dict) or len(data) < 2:
        raise ValueError("should be {min: 1, max: 5}, {min: 0.0, max: 1.0}, or labels such as {bad: 0, good: 1}")
    if {"min", "max"} & data.keys():
        return Range.model_validate(data)
    return {
        name: Label.model_validate(label if isinstance(label, dict) else {"value": label})
        for name, label in data.items()
    }


def _check_labels(scale: Any) -> Any:
    if isinstance(scale, dict) and len({label.value for label in scale.values()}) < 2:
        raise ValueError("the labels need at least two different values")
    return scale


ScaleSettings = Annotated[
    SerializeAsAny[Range | dict[str, Label]], BeforeValidator(_parse), AfterValidator(_check_labels)
]


class Scale:
    def __init__(self, settings: Range | dict[str, Label], anchors: dict[str, str]) -> None:
        self.levels: dict[Any, float] = {}
        """Each reply that is allowed, lowest first, with its value. Empty for a real range."""
        self.meanings: dict[Any, str] = {}
        self.is_named = isinstance(settings, dict)
        if isinstance(settings, dict):
            labels = sorted(settings.items(), key=lambda item: item[1].value)
            self.levels = {name: label.value for name, label in labels}
            self.meanings = {name: label.means for name, label in labels}
            self.bounds = (labels[0][1].value, labels[-1][1].value)
        else:
            self.bounds = (settings.min, settings.max)
            if settings.is_whole:
                self.levels = {level: level for level in range(int(settings.min), int(settings.max) + 1)}
        self.meanings |= {self.reply_for(point, "anchors"): meaning for point, meaning in anchors.items()}
        self.meanings = dict(sorted(self.meanings.items(), key=lambda item: self.value_of(item[0])))

    def __str__(self) -> str:
        if self.is_named:
            return "one of " + ", ".join(json.dumps(name, ensure_ascii=False) for name in self.levels)
        return f"{'a whole' if self.levels else 'any'} number from {self.bounds[0]:g} to {self.bounds[1]:g}"

    def schema(self) -> dict[str, Any]:
        if self.levels:
            return {"type": "string" if self.is_named else "integer", "enum": list(self.levels)}
        return {"type": "number", "minimum": self.bounds[0], "maximum": self.bounds[1]}

    def value_of(self, reply: Any) -> float:
        """The value of a score in a reply. Nothing is converted, rounded or clamped."""
        if type(reply) in ((str,) if self.is_named else (int, float)):
            if reply in self.levels:
                return self.levels[reply]
            if not self.levels and self.bounds[0] <= reply <= self.bounds[1]:
                return float(reply)
        raise ValueError(f"the score {json.dumps(reply, ensure_ascii=False)[:80]} is not {self}")

    def reply_for(self, written: str, key: str) -> Any:
        """A point of the scale as a judge's file writes it, in the form that a reply would have."""
        try:
            reply = written if self.is_named else json.loads(written)
            self.value_of(reply)
        except ValueError:
            raise ValueError(f"{key}: {written!r} is not {self}") from None
        return reply

    def threshold(self, written: str) -> float:
        """A label's value, or any number within the bounds."""
        if written in self.levels:
            if self.levels[written] == self.bounds[0]:
                raise ValueError(f"threshold: {written!r} has the lowest value, so every case would pass")
            return self.levels[written]
        try:
            value = float(written)
        except ValueError:
            hint = suggest(written, self.levels) if self.is_named else ""
            raise ValueError(f"threshold: {written!r} is not on the scale. {hint}".strip()) from None
        if not self.bounds[0] <= value <= self.bounds[1]:
            raise ValueError(f"threshold: {written} is outside the scale, {self.bounds[0]:g} to {self.bounds[1]:g}")
        return value
