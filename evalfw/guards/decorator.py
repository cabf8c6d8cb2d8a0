"""Puts a guard around a function."""

import inspect
import re
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from evalfw.core.calling import signature_of
from evalfw.core.errors import ConfigError
from evalfw.guards.decision import Decision
from evalfw.guards.inline import blocking, finish
from evalfw.pieces.datasets.columns import USUAL_NAMES

if TYPE_CHECKING:
    from evalfw.guards.guard import Guard

_FEEDBACK = "feedback"
_USUAL_INPUTS = ("input", "message", *USUAL_NAMES["input"], "text")
_UNLIKELY_INPUT = re.compile(r"(^|_)(id|user|session|history|key|token|config|client|db|system)$|^system_")


def decorate(guard: Guard, function: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(function):
        raise ConfigError(
            "A guard decorates a function. For text use guard.check; for a chain, evalfw_langchain.guarded."
        )
    guarded = _Guarded(guard, function)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await guarded.call(guard.acheck, function, args, kwargs)

    def waiting(*args: Any, **kwargs: Any) -> Any:
        return finish(guarded.call(blocking(guard.check), blocking(function), args, kwargs))

    return wraps(function)(awaiting if guarded.is_async else waiting)


def _input_among(names: list[str]) -> str | None:
    usual = [name for name in _USUAL_INPUTS if name in names]
    possible = [name for name in names if not _UNLIKELY_INPUT.search(name)]
    return next(iter(usual or possible or names), None)


class _Guarded:
    def __init__(self, guard: Guard, function: Callable[..., Any]) -> None:
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        self._guard = guard
        self._signature = signature_of(function)
        label = getattr(function, "__name__", "The function")
        names = [name for name, parameter in self._signature.parameters.items() if parameter.kind.name[:3] != "VAR"]
        self._input = _input_among([name for name in names if name not in ("self", "cls", "context", _FEEDBACK)])
        # The other arguments may be anything, such as a key, and whatever a check is given is kept.
        self._others = ({"context", *guard.needs} - {"input", "output"}).intersection(names)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError(f"{label} yields its text, which can only be judged whole. Have it return the text.")
        if self._input is None and (guard.side == "input" or "input" in guard.needs):
            raise ConfigError(f"{label} has no named argument to take as the input, which the guard needs.")
        if guard.settings.on_fail == "regenerate" and _FEEDBACK not in names:
            raise ConfigError(f"For guard.on_fail=regenerate, {label} needs an argument `{_FEEDBACK}=None`.")

    async def call(
        self,
        check: Callable[..., Awaitable[Decision]],
        function: Callable[..., Awaitable[Any]],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        fields = {name: bound.arguments[name] for name in self._others}
        if self._input:
            fields["input"] = bound.arguments[self._input]

        def answer(**changed: Any) -> Awaitable[Any]:
            bound.arguments.update(changed)
            return function(*bound.args, **bound.kwargs)

        async def regenerate(feedback: str) -> Any:
            return await answer(feedback=feedback)

        if self._guard.side == "output":
            again = regenerate if self.is_async else lambda feedback: finish(regenerate(feedback))
            return (await check(**fields, output=await answer(), regenerate=again)).unwrap()
        decision = await check(**fields)
        return await answer(**{str(self._input): decision.text}) if decision.allowed else decision.unwrap()
