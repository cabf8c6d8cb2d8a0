"""The `guard.*` settings. A run ignores them, so one experiment can describe both a guard and its test."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from evalfw.core.job import JudgingSettings
from evalfw.core.settings import FeatureSettings, Names, Number
from evalfw.store.decisions import Side


class GuardSettings(FeatureSettings):
    key = "guard"

    name: str | None = None
    """What its decisions are filed under. By default, its judges' names."""
    checks: Side | None = None
    """What a decorator or a Runnable checks. By default the output, unless no judge looks at it."""
    answer: str | None = None
    context: str | None = None
    """Paths to the answer and the passages in the app's result, as for a target."""
    on_fail: Literal["block", "fallback", "redact", "regenerate", "escalate"] = "block"
    on_error: Literal["block", "fallback", "escalate", "allow"] = "block"
    deadline_s: PositiveFloat = 10
    fallback: str | None = None
    regenerations: Annotated[int, Field(ge=1, le=10)] = 2
    private: Names | None = None
    """The rules whose matches are redacted. By default, every rule that forbids some text."""
    shadow: bool = False
    sample: Annotated[Number, Field(ge=0, le=1)] = 1
    keep_days: NonNegativeFloat = 30
    upload_text: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        actions = (self.on_fail, self.on_error)
        if "fallback" in actions and self.fallback is None:
            raise ValueError("there is no text to fall back on. Set guard.fallback=TEXT")
        if "escalate" in actions and not self.keep_days:
            raise ValueError("with keep_days=0, no one would see what is escalated. Raise guard.keep_days")
        if self.sample < 1 and not self.shadow:
            raise ValueError("a sample would let the rest through unjudged. Add guard.shadow=true, or drop the sample")
        return self


class GuardConfig(JudgingSettings):
    """All that a guard is built from."""

    guard: GuardSettings = Field(default_factory=GuardSettings)
