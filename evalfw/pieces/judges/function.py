"""A judge that is the user's own function."""

from numbers import Real
from typing import Any, Self

from pydantic import PositiveFloat, model_validator

from evalfw.core.calling import bind_by_name, call, import_object
from evalfw.core.code_version import source_of
from evalfw.core.fields import STANDARD_FIELDS, field_value
from evalfw.core.isolation import call_user_code
from evalfw.core.live import is_reference
from evalfw.core.masking import excerpt
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, JudgeResult, NotApplicable, Output, Verdict
from evalfw.core.settings import JudgeSettings
from evalfw.core.traits import ANY_COLUMN
from evalfw.pieces.judges.scale import Range, Scale


class CodeJudgeSettings(JudgeSettings):
    function: str
    scale: Range = Range(min=0.0, max=1.0)
    threshold: float = 0.5
    timeout_s: PositiveFloat = 120

    @property
    def bounds(self) -> tuple[float, float]:
        return self.scale.min, self.scale.max

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.scale.min <= self.threshold <= self.scale.max:
            raise ValueError(
                f"threshold: {self.threshold:g} is outside the scale, {self.scale.min} to {self.scale.max}"
            )
        return self


class FunctionJudge:
    """The function names the fields that it wants, and returns a score, or a score and the reasoning."""

    Settings = CodeJudgeSettings

    def __init__(self, settings: CodeJudgeSettings, resources: Resources) -> None:
        self.bounds, self.levels = settings.bounds, Scale(settings.scale, {}).levels
        self.threshold = settings.threshold
        self._timeout_s = settings.timeout_s
        self._function = import_object(settings.function)
        self._arguments = bind_by_name(self._function, [*STANDARD_FIELDS, "row"], f"{resources.key}.function")
        self.needs = frozenset(self._arguments) - {"row"}
        self.may_read = [ANY_COLUMN] if "row" in self._arguments else []
        # A live function's reference holds its version.
        self.version = None if is_reference(settings.function) else source_of(self._function)

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        fields = {name: case.extra if name == "row" else field_value(name, case, output) for name in self._arguments}
        result = await call_user_code(lambda: call(self._function, **fields), self._timeout_s)
        if isinstance(result, NotApplicable):
            return result
        if isinstance(result, dict):
            result = result.get("score"), result.get("reasoning")
        score, reasoning = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        return verdict_from(score, reasoning, self.bounds)


def verdict_from(score: Any, reasoning: Any, bounds: tuple[float, float]) -> Verdict | Failure:
    """What the user's own code gave, where True and False are the ends of the scale."""
    score = score.item() if hasattr(score, "item") else score  # NumPy's booleans are not Python's.
    if isinstance(score, bool):
        low, high = bounds
        score = high if score else low
    if not isinstance(score, Real):
        return Failure(
            f"the function gave {excerpt(repr(score), 80)} as the score; it should be a number, True or False"
        )
    return Verdict(float(score), str(reasoning or ""))
