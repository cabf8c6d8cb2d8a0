"""The settings that every piece of a kind has. A plugin's own settings extend one of these."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from evalfw.core.errors import suggest
from evalfw.core.text import fold


def as_several(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return [value] if isinstance(value, int) else value


Names = Annotated[tuple[str, ...], BeforeValidator(as_several)]
"""A list of names, which may also be typed as `a` or `a,b`."""


def _per_cent(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[\d.]+ ?%", value):
        return float(value[:-1]) / 100
    return value


Number = Annotated[float, BeforeValidator(_per_cent)]
"""A number, which may also be typed as `80%`."""

FILE_NAME = re.compile(r"[^\n{]+\.(md|txt|json|ya?ml)", re.IGNORECASE)


def text_or_file(value: Any) -> Any:
    """The text of the file that `value` names, if it looks like a file's name; otherwise `value`."""
    if not (isinstance(value, str) and FILE_NAME.fullmatch(value)):
        return value
    try:
        return Path(value).read_text(encoding="utf-8-sig").rstrip() + "\n"
    except OSError as error:
        raise ValueError(f"cannot read the file {value}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"cannot read the file {value}: save it as UTF-8") from None


class Settings(BaseModel):
    """Frozen, and refuses an unknown key by naming the nearest."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config["extra"] == "forbid":
            known = {field.alias or name for name, field in cls.model_fields.items()}
            if unknown := [key for key in data if key not in known]:
                key = unknown[0]
                hint = suggest(key, known)
                if "params" in known:
                    hint += f" What is sent to a model goes under params, as in params.{key}."
                raise ValueError(f"no setting named {key!r}. {hint}")
        return data


class FeatureSettings(Settings):
    """A feature's own part of a job's config."""

    key: ClassVar[str]


class PieceSettings(Settings):
    type: str
    """An entry-point name, or `module:Class`."""


NO_COLUMN = "none"
"""Leaves a role without a column. `null` cannot say so: it unsets a key, and stored configs have it for every role."""


class Columns(Settings):
    """Which column plays each role, where its name is not a usual one."""

    id: str | None = None
    input: str | None = None
    output: str | None = None
    output_b: str | None = None
    reference: str | None = None
    context: str | None = None
    label: Names | dict[str, Names] | None = None
    """A column for each person; with several judges, under each judge's name."""
    group: str | None = None
    weight: str | None = None
    """Never found by its name: a column called `weight` is as likely to hold kilograms."""
    repeat: str | None = None
    """It numbers the recorded tries of one id. It too is never found by its name."""

    def named(self) -> dict[str, str]:
        """The column of each role that is given one. Labels' roles are as `label`, `label 2` and `label.JUDGE`."""
        named = {role: column for role, column in self if isinstance(column, str)}
        by_judge = self.label if isinstance(self.label, dict) else {"": self.label or ()}
        for judge, columns in by_judge.items():
            named |= {label_role(judge, number): column for number, column in enumerate(columns, start=1)}
        return {role: column for role, column in named.items() if column != NO_COLUMN}

    def has_choice(self, role: str) -> bool:
        """Whether it was given a column or `none`, so that usual names do not count."""
        return getattr(self, role) is not None


def label_role(judge: str, person: int) -> str:
    role = f"label.{judge}" if judge else "label"
    return role if person == 1 else f"{role} {person}"


TRAFFIC_BAND = "traffic_band"
"""The column that weighted cases are given. It holds `head`, `torso` or `tail`."""


class DatasetSettings(PieceSettings):
    columns: Columns = Field(default_factory=Columns)
    labels: Literal["random"] | None = None
    """Declares that the rows with a label are a random sample of all the rows."""
    label_scale: Literal["pass_fail", "judge"] | dict[str, float] | None = None
    label_threshold: str | None = None
    written_by: str | None = None
    """The column that says which model wrote each output."""
    slices: Names = ()
    qrels: str | None = None
    query_log: bool | None = None
    """Whether rows that repeat a query are merged into one case. By default they are for a live search."""

    @property
    def is_demo(self) -> bool:
        return False

    def other_columns(self) -> dict[str, str]:
        """Those that have no role and are still read, each with the setting that names it."""
        named = {fold(column): "dataset.slices" for column in self.slices if fold(column) != TRAFFIC_BAND}
        if self.written_by:
            named[fold(self.written_by)] = "dataset.written_by"
        return named


class TargetSettings(PieceSettings):
    timeout_s: PositiveFloat = 120
    concurrency: PositiveInt = 8

    @property
    def most_hits(self) -> int | None:
        """A search calls this setting `limit`. Any other target gives one output."""
        limit: int | None = dict(self).get("limit", 1)
        return limit


class JudgeSettings(PieceSettings):
    is_about_recorded_output: ClassVar[bool] = False
    """Whether its scores come with the dataset, and so say nothing of a live target's outputs."""

    @property
    def takes_runs_model(self) -> bool:
        """Whether it has a `model` setting that is left unset."""
        fields = dict(self)
        return "model" in fields and fields["model"] is None

    @property
    def inner(self) -> Mapping[str, JudgeSettings]:
        """The judges that this one is made of."""
        return {}

    def leaves(self) -> list[JudgeSettings]:
        return [leaf for member in self.inner.values() for leaf in member.leaves()] or [self]


class TrackerSettings(PieceSettings):
    project: Annotated[str, Field(min_length=1)] = "evalfw"


class Price(Settings):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    long_cache_write: NonNegativeFloat | None = None


class Limits(Settings):
    concurrency: PositiveInt | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None


USUAL_MODEL_TIMEOUT_S = 120
_FLEX_TIMEOUT_S = 900.0
"""What OpenAI advises for its flex tier, where requests wait for spare machines."""


def asks_for_flex(params: Any) -> bool:
    return isinstance(params, Mapping) and params.get("service_tier") == "flex"


class ModelSettings(PieceSettings):
    name: str
    provider: str | None = None
    """Whose list of prices applies."""
    base_url: str | None = None
    api_key_env: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    timeout_s: PositiveFloat = USUAL_MODEL_TIMEOUT_S
    retries: NonNegativeInt = 4
    outage_s: NonNegativeFloat = 90
    """How long the provider may be down before the run stops."""
    limits: Limits = Field(default_factory=Limits)
    price: Price | None = None
    prefix_cache: bool = Field(default=True, exclude_if=lambda is_on: is_on)
    """Whether requests are marked and ordered so that the provider caches their instructions.

    It is stored only when off, so that a run does not seem to differ in it from an older baseline.
    """

    @model_validator(mode="before")
    @classmethod
    def _allow_time_for_flex(cls, data: Any) -> Any:
        if isinstance(data, dict) and asks_for_flex(data.get("params")):
            return {"timeout_s": _FLEX_TIMEOUT_S} | data
        return data

    def with_params(self, params: Mapping[str, Any]) -> Self:
        """With a judge's own laid over the model's."""
        changes: dict[str, Any] = {"params": {**self.params, **params}}
        if asks_for_flex(params) and not self.is_flex and self.timeout_s == USUAL_MODEL_TIMEOUT_S:
            changes["timeout_s"] = _FLEX_TIMEOUT_S
        return self.model_copy(update=changes)

    @property
    def is_flex(self) -> bool:
        return asks_for_flex(self.params)

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}" if self.provider else self.name
