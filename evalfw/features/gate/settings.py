"""What a run must reach."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeInt, model_validator

from evalfw.core.settings import FeatureSettings, Number, Settings
from evalfw.store import Run


class Limits(Settings):
    """Its other keys are metrics' names, such as `pass_rate` or `ndcg@10`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number | None]

    @property
    def limits(self) -> dict[str, float]:
        return {name: value for name, value in (self.model_extra or {}).items() if value is not None}

    @model_validator(mode="before")
    @classmethod
    def _fold_case(cls, data: Any) -> Any:
        return {str(key).casefold(): value for key, value in data.items()} if isinstance(data, dict) else data


class GateSettings(Limits, FeatureSettings):
    key = "gate"
    model_config = Limits.model_config

    max_errors: NonNegativeInt | Annotated[Number, Field(ge=0, lt=1)] = 0
    """A count, or below 1 a share, of each judge's cases."""
    judges: dict[str, Limits] = Field(default_factory=dict)
    baseline: str | None = None
    tolerance: Annotated[Number, Field(ge=0, lt=1)] = 0
    """The loss from the baseline that is allowed, as a share of the scale."""
    early_stop: bool = False

    @property
    def names(self) -> list[str]:
        """Of all the metrics that have a limit."""
        return [name for each in [self, *self.judges.values()] for name in each.limits]

    @property
    def is_set(self) -> bool:
        return bool(self.names or self.baseline)

    def errors_allowed(self, cases: int) -> float:
        return self.max_errors * cases if self.max_errors < 1 else self.max_errors

    def limit(self, judge: str, name: str) -> float | None:
        own = self.judges[judge].limits if judge in self.judges else {}
        return (self.limits | own).get(name)


def gated_names(run: Run) -> list[str]:
    return run.section(GateSettings).names
