"""Lets sync code run logic that is written once, as a coroutine, in its own thread and with no event loop."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


def blocking[**P, T](function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """A sync function in the shape of an async one. Awaiting it never suspends."""

    async def shaped(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return shaped


def finish[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that awaits only `blocking` functions."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("A coroutine that was run without an event loop tried to wait.")
