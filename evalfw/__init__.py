"""Declarative LLM-as-judge evaluation. Plugins import from `evalfw.plugin`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalfw.api import arun, run
    from evalfw.errors import ConfigError, EvalError
    from evalfw.reporting.result import Result

__all__ = ["ConfigError", "EvalError", "Result", "arun", "run"]

_HOMES = {"ConfigError": "errors", "EvalError": "errors", "Result": "reporting.result", "arun": "api", "run": "api"}


def __getattr__(name: str) -> Any:
    """Importing the package costs nothing until a name is used."""
    if name not in _HOMES:
        raise AttributeError(f"module 'evalfw' has no attribute {name!r}")
    return getattr(import_module(f"evalfw.{_HOMES[name]}"), name)
