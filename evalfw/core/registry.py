"""Turns a piece's `type` into its class. Built-in pieces are registered as anyone else's are."""

from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, SerializeAsAny

from evalfw.core.calling import import_object
from evalfw.core.errors import ConfigError, describe, suggest
from evalfw.core.protocols import Resources
from evalfw.core.settings import (
    DatasetSettings,
    JudgeSettings,
    ModelSettings,
    PieceSettings,
    TargetSettings,
    TrackerSettings,
)

Kind = Literal["dataset", "target", "judge", "model", "tracker"]

_BASE_SETTINGS: dict[Kind, type[PieceSettings]] = {
    "dataset": DatasetSettings,
    "target": TargetSettings,
    "judge": JudgeSettings,
    "model": ModelSettings,
    "tracker": TrackerSettings,
}


_installed = cache(entry_points)


def types(kind: Kind) -> set[str]:
    return _installed().select(group=f"evalfw.{kind}s").names


def conf_folders() -> list[Path]:
    """The `conf` folder of each package that is registered under `evalfw.conf`, found without importing it."""
    specs = (find_spec(entry.module) for entry in _installed().select(group="evalfw.conf"))
    return [Path(folder, "conf") for spec in specs if spec for folder in spec.submodule_search_locations or ()]


def find(kind: Kind, name: str) -> Any:
    if ":" in name:
        return import_object(name)
    for entry in _installed().select(group=f"evalfw.{kind}s", name=name):
        try:
            return entry.load()
        except ImportError as error:
            raise ConfigError(f"The {kind} type {name!r} cannot be loaded: {describe(error)}") from error
    raise ConfigError(f"No {kind} type named {name!r}. {suggest(name, types(kind))} Or give module:Class.")


def settings_of(kind: Kind, name: str) -> type[PieceSettings]:
    settings: type[PieceSettings] = getattr(find(kind, name), "Settings", _BASE_SETTINGS[kind])
    return settings


def build(kind: Kind, settings: PieceSettings, resources: Resources) -> Any:
    return find(kind, settings.type)(settings, resources)


def _validator(kind: Kind) -> BeforeValidator:
    def validate(data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("type"), str):
            return data  # The base class says what is wrong with it.
        base = _BASE_SETTINGS[kind]
        settings = settings_of(kind, data["type"])
        if not issubclass(settings, base):
            raise ValueError(f"the Settings of {data['type']} must extend evalfw.plugin.{base.__name__}")
        return settings.model_validate(data)

    return BeforeValidator(validate)


# Fields of these types are validated by the Settings of whichever plugin their `type` names.
AnyDataset = Annotated[SerializeAsAny[DatasetSettings], _validator("dataset")]
AnyTarget = Annotated[SerializeAsAny[TargetSettings], _validator("target")]
AnyJudge = Annotated[SerializeAsAny[JudgeSettings], _validator("judge")]
AnyModel = Annotated[SerializeAsAny[ModelSettings], _validator("model")]
AnyTracker = Annotated[SerializeAsAny[TrackerSettings], _validator("tracker")]
