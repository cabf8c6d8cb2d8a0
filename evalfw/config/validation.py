"""Turns a composed config into typed settings, or says what is wrong with it."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalfw.config.credentials import refuse_credentials
from evalfw.core import registry
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.settings import PieceSettings, Settings


def validate[S: Settings](kind: type[S], config: dict[str, Any]) -> S:
    refuse_credentials(config)
    if unknown := [key for key in config if key not in kind.model_fields]:
        raise ConfigError(f"No setting named {unknown[0]!r}. {_hint(unknown[0], kind, config)}")
    try:
        return kind.model_validate(config)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            # Pydantic adds the name of each member of a union that it tried.
            key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("constrained-"))
            problems.setdefault(key, _explain(key, problem))
        raise ConfigError("\n".join(problems.values())) from None


def _hint(key: str, kind: type[Settings], config: dict[str, Any]) -> str:
    """A key such as `alpha` is likelier to lack its group than to be misspelt."""
    groups = {
        name: field.annotation
        for name, field in kind.model_fields.items()
        if isinstance(field.annotation, type)
        and issubclass(field.annotation, Settings)
        and not issubclass(field.annotation, PieceSettings)
    }
    if "target" in config:
        groups["target"] = registry.settings_of("target", config["target"]["type"])
    if homes := [f"{name}.{key}" for name, settings in groups.items() if key in settings.model_fields]:
        return f"Did you mean {' or '.join(homes)}?"
    return suggest(key, [*kind.model_fields, "experiment", "sweep"])


def _explain(key: str, problem: ErrorDetails) -> str:
    if problem["type"] == "missing":
        return f"{key} is not set."
    text = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] != "value_error":
        text += f", not {problem['input']!r:.60}"
    if problem["type"].endswith("_parsing") and "," in str(problem["input"]):
        text += ". To try each of several values, add -m"
    return f"{key or 'config'}: {text.rstrip('.')}."
