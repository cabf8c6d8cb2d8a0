"""What a run must reach."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator

from evalfw.core.errors import suggest
from evalfw.core.settings import Settings

RANKING_MEASURE = re.compile(r"mrr|map|(?:ndcg|sdcg|precision|recall)@([1-9]\d{0,3})")
_JUDGES_MEASURES = ("pass_rate", "mean", "kappa", "win_rate", "position_consistency", "corrected_pass_rate")


def _per_cent(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and re.fullmatch(r"[\d.]+ ?%", value) else value


Number = Annotated[float, BeforeValidator(_per_cent)]


def _names_something(baseline: str) -> str:
    if not baseline.strip():
        raise ValueError("it is empty, as an unset shell variable would leave it. Name a file or a run, or write null")
    return baseline


class Minimums(Settings):
    """Its other keys are measures' names, such as `pass_rate` or `ndcg@10`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number | None]

    @property
    def minimums(self) -> dict[str, float]:
        return {name: value for name, value in (self.model_extra or {}).items() if value is not None}

    @model_validator(mode="before")
    @classmethod
    def _know_measures(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {str(key).casefold(): value for key, value in data.items()}
        for name in data.keys() - {*cls.model_fields, *_JUDGES_MEASURES}:
            if not RANKING_MEASURE.fullmatch(name):
                known = [
                    *cls.model_fields,
                    *_JUDGES_MEASURES,
                    "ndcg@10",
                    "sdcg@10",
                    "precision@10",
                    "recall@10",
                    "mrr",
                    "map",
                ]
                raise ValueError(f"no setting named {name!r}. {suggest(name, known)}")
        return data

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        for name, value in self.minimums.items():
            if name != "mean" and not 0 <= value <= 1:
                raise ValueError(f"{name} runs from 0 to 1: write 0.8 or 80%, not {value:g}")
        return self


class GateSettings(Minimums):
    max_errors: NonNegativeInt | Annotated[Number, Field(ge=0, lt=1)] = 0
    """A count, or below 1 a share, of each judge's cases."""
    judges: dict[str, Minimums] = Field(default_factory=dict)
    baseline: Annotated[str, AfterValidator(_names_something)] | None = None
    tolerance: Annotated[Number, Field(ge=0, lt=1)] = 0
    """The drop from the baseline that is allowed, as a share of the scale."""
    early_stop: bool = False

    @property
    def is_set(self) -> bool:
        return bool(self.minimums or self.baseline or any(each.minimums for each in self.judges.values()))

    def of_judge(self, name: str) -> dict[str, float]:
        """Not the ranking measures that are set for the run as a whole."""
        common = {key: value for key, value in self.minimums.items() if not RANKING_MEASURE.fullmatch(key)}
        return common | (self.judges[name].minimums if name in self.judges else {})

    @property
    def ranking_names(self) -> list[str]:
        named = (name for each in [self, *self.judges.values()] for name in each.minimums)
        return list(filter(RANKING_MEASURE.fullmatch, named))
