"""Declarative LLM-as-judge evaluation. Plugins import from `evalfw.plugin`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalfw.api import align, arun, calibrate, compare, drift, guard, load_judge, probe, rerun, resume, run
    from evalfw.commands.result import Result
    from evalfw.core.errors import ConfigError, EvalError
    from evalfw.guards.decision import Blocked, Decision
    from evalfw.guards.guard import Guard

__all__ = [
    "Blocked",
    "ConfigError",
    "Decision",
    "EvalError",
    "Guard",
    "Result",
    "align",
    "arun",
    "calibrate",
    "compare",
    "drift",
    "guard",
    "load_judge",
    "probe",
    "rerun",
    "resume",
    "run",
]

_HOMES = {
    "Blocked": "guards.decision",
    "ConfigError": "core.errors",
    "Decision": "guards.decision",
    "EvalError": "core.errors",
    "Guard": "guards.guard",
    "Result": "commands.result",
}


def __getattr__(name: str) -> Any:
    """Importing the package costs nothing until a name is used."""
    if name not in __all__:
        raise AttributeError(f"module 'evalfw' has no attribute {name!r}")
    return getattr(import_module(f"evalfw.{_HOMES.get(name, 'api')}"), name)
