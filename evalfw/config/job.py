"""The settings of one job. A stored `config.yaml` is exactly this."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from evalfw.config.credentials import refuse_credentials
from evalfw.config.files import ConfFolders
from evalfw.config.gate import GateSettings
from evalfw.config.guard import GuardSettings
from evalfw.core import registry
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.registry import AnyDataset, AnyJudge, AnyModel, AnyTarget, AnyTracker
from evalfw.core.settings import Settings, as_several
from evalfw.store import Run


class RunSettings(Settings):
    concurrency: Annotated[int, Field(gt=0, le=10_000)] = 64
    limit: PositiveInt | None = None
    seed: int = 0
    repeats: Annotated[int, Field(gt=0, le=1000)] = 1
    cache: bool = True
    budget_usd: NonNegativeFloat | None = None
    max_calls: NonNegativeInt | None = None
    shards: Annotated[int, Field(gt=0, le=1000)] = 1
    """Under a launcher, how many parts the dataset is split into."""
    workers: PositiveInt | None = None
    """Under a launcher, how many parts run at a time."""

    @property
    def is_capped(self) -> bool:
        return self.budget_usd is not None or self.max_calls is not None


class RetrievalSettings(Settings):
    cutoffs: Annotated[tuple[Annotated[int, Field(gt=0, le=10_000)], ...], BeforeValidator(as_several)] = ()
    """By default 10, or the search's limit if that is lower."""
    min_grade: PositiveFloat = 1
    """From which grade in the qrels a document is relevant."""


class Job(Settings):
    target: AnyTarget
    dataset: AnyDataset
    judge: dict[str, AnyJudge]
    model: AnyModel
    tracker: dict[str, AnyTracker] = Field(default_factory=dict)
    run: RunSettings = Field(default_factory=RunSettings)
    retrieval: RetrievalSettings = Field(default_factory=RetrievalSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    mode: Literal["run", "calibrate", "probe"] = "run"
    """Set by the verb."""
    guard: GuardSettings = Field(default_factory=GuardSettings, exclude=True)
    store: Path = Path(".evalfw")
    out: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _place_stray_keys(cls, data: Any) -> Any:
        """A key such as `alpha` is likelier to lack its group than to be misspelt."""
        for key in data.keys() - cls.model_fields.keys():
            target = registry.find("target", data["target"]["type"])
            groups = {"run": RunSettings, "gate": GateSettings, "target": getattr(target, "Settings", Settings)}
            homes = [f"{group}.{key}" for group, settings in groups.items() if key in settings.model_fields]
            hint = (
                f"Did you mean {' or '.join(homes)}?"
                if homes
                else suggest(key, [*cls.model_fields, "experiment", "sweep"])
            )
            raise ConfigError(f"No setting named {key!r}. {hint}")
        return data

    def snapshot(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class Plan:
    """A job, and in a sweep what sets it apart from the others."""

    job: Job
    varied: dict[str, Any]
    rejudges: Run | None = None
    """The stored run whose outputs stand in for the target's."""
    conf: ConfFolders = field(default_factory=ConfFolders.standard)
    experiment: str | None = None
    names_model: bool = True
    """False where the model is the demo's default."""


def validate_job(config: dict[str, Any]) -> Job:
    refuse_credentials(config)
    try:
        return Job.model_validate(config)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            # Pydantic adds the name of each member of a union that it tried.
            key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("constrained-"))
            if problem["type"] == "missing":
                problems[key] = f"{key} is not set."
            else:
                got = "" if problem["type"] == "value_error" else f", not {problem['input']!r:.60}"
                if problem["type"].endswith("_parsing") and "," in str(problem["input"]):
                    got += ". To try each of several values, add -m"
                text = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
                problems.setdefault(key, f"{key or 'config'}: {text}{got}".rstrip(".") + ".")
        raise ConfigError("\n".join(problems.values())) from None
