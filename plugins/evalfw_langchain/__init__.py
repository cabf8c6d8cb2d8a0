"""LangChain apps as targets and behind guards, and LangChain chat models as judges' models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalfw_langchain.guard import guarded
    from evalfw_langchain.middleware import GuardMiddleware

__all__ = ["GuardMiddleware", "guarded"]

_MODULES = {"GuardMiddleware": "middleware", "guarded": "guard"}


def __getattr__(name: str) -> Any:
    """Both need LangGraph, which a run that only asks a chat model should not have to import."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
