"""What a person is shown of a judge, and the answers that they can give."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from evalfw.core.label_scale import LabelScale
from evalfw.features.calibration.correctable import asked_scale
from evalfw.features.calibration.items import Item
from evalfw.features.labelling.asked import Rubric, Stored, rubrics_of
from evalfw.results.sections import Json
from evalfw.store import JudgeInfo, Run
from evalfw.store.labels import TODAYS_READING, GivenLabel


class Answer(NamedTuple):
    written: str | None
    """None where the person cannot tell."""
    note: str | None = None


@dataclass(frozen=True)
class Form:
    judge: str
    info: JudgeInfo
    rubrics: list[Rubric]
    voters: int
    """The size of a panel that votes, whose score is the share of members that pass an output. Otherwise 0."""

    @classmethod
    def of(cls, judge: str, info: JudgeInfo, settings: Stored) -> Form:
        voters = len(settings["members"]) if settings.get("combine") == "vote" else 0
        return cls(judge, info, rubrics_of(judge, settings), voters)

    @classmethod
    def of_run(cls, run: Run, judge: str) -> Form:
        return cls.of(judge, run.judges[judge], run.config["judge"][judge])

    @property
    def scale(self) -> LabelScale:
        return asked_scale(self.info)

    @property
    def choices(self) -> dict[str, str]:
        """Each answer, with the key that gives it."""
        levels = self.scale.levels
        if self.info.is_pairwise:
            return {"A": "a", "B": "b", "tie": "t"}
        if not levels:
            return {"pass": "p", "fail": "f"}
        digits = {value for value in levels.values() if value in range(10)}
        if len(digits) == len(levels):  # Each level's value is a digit of its own.
            return {level: f"{value:g}" for level, value in levels.items()}
        return {level: str(number % 10) for number, level in enumerate(levels, start=1)}

    @property
    def pass_mark(self) -> str:
        """The scale, and what passes on it, in words."""
        info, scale = self.info, self.scale
        if info.is_pairwise:
            return "Say which output is better, or that they tie."
        if scale.threshold is not None:
            passing = [name for name, value in scale.levels.items() if value >= scale.threshold]
            failing = [name for name in scale.levels if name not in passing]
            return f"Pass: {', '.join(passing) or 'none'}. Fail: {', '.join(failing) or 'none'}."
        if self.voters:
            needed = math.ceil(round(info.threshold * self.voters, 6))
            return f"An output passes if it meets the rubrics of {needed} of the {self.voters} members."
        if (info.low, info.high, info.threshold) == (0, 1, 1):
            return "Say whether the output passes or fails."
        mark = info.as_label_scale.threshold
        return f"On a scale from {info.low:g} to {info.high:g}, an output passes with {mark:.3g} or more."

    def label(self, item: Item, answer: Answer, by: str) -> GivenLabel:
        """As yet it is no part of any sample."""
        group = item.case.group or item.case.id  # The hits of one query are not independent.
        return GivenLabel(
            judge=self.judge,
            key=item.key,
            by=by,
            written=answer.written,
            scale=self.scale,
            is_random=False,
            at=time.time(),
            row=item.row | self.info.expectations(item.case) | {"group": group},
            note=answer.note,
            reading=TODAYS_READING,
        )

    def json(self) -> Json:
        return {
            "judge": self.judge,
            "rubrics": [each._asdict() for each in self.rubrics],
            "rubric": "\n\n".join(each.text for each in self.rubrics),
            "meanings": [meaning for each in self.rubrics for meaning in each.meanings],
            "pass_mark": self.pass_mark,
            "choices": [{"name": name, "key": key} for name, key in self.choices.items()],
        }
