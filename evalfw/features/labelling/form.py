"""What a person is shown of a judge, and the answers that they can give."""

from dataclasses import dataclass
from typing import Any

from evalfw.core.label_scale import LabelScale
from evalfw.features.calibration.correctable import asked_scale
from evalfw.store import JudgeInfo


@dataclass(frozen=True)
class Form:
    judge: str
    info: JudgeInfo
    rubric: str
    meanings: list[tuple[str, str]]

    @classmethod
    def of(cls, judge: str, info: JudgeInfo, settings: dict[str, Any]) -> Form:
        """`settings` are the judge's as a run stores them. A panel or a cascade has its last member's rubric."""
        while "members" in settings:
            settings = list(settings["members"].values())[-1]
        named = settings.get("scale") if "min" not in settings.get("scale", ()) else None
        meanings = {name: level["means"] for name, level in (named or {}).items()} | settings.get("anchors", {})
        rubric = "\n\n".join(settings[key].strip() for key in ("rubric", "rules") if isinstance(settings.get(key), str))
        described = [(point, meaning.strip()) for point, meaning in meanings.items() if meaning]
        return cls(judge, info, rubric or f"Should this pass {judge}?", described)

    @property
    def scale(self) -> LabelScale:
        return asked_scale(self.info)

    @property
    def choices(self) -> dict[str, str]:
        """Each answer, with its key."""
        levels = list(self.scale.levels)
        if self.info.is_pairwise:
            return {"A": "a", "B": "b", "tie": "t"}
        if len(set(values := self.scale.levels.values()) & set(range(10))) == len(levels):
            return {level: f"{value:g}" for level, value in zip(levels, values, strict=True)} or {
                "pass": "p",
                "fail": "f",
            }
        return {level: str(number % 10) for number, level in enumerate(levels, start=1)}
