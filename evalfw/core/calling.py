"""Finds and calls the user's own code."""

import asyncio
import contextvars
import ctypes
import importlib
import inspect
import os
import sys
import threading
from annotationlib import Format
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from pathlib import Path, PureWindowsPath
from queue import SimpleQueue
from typing import Any
from weakref import WeakSet

from evalfw.core import live
from evalfw.core.errors import ConfigError, describe, suggest


def import_object(path: str) -> Any:
    """The object that `module:name` names, looked for in the working folder first; or a live one."""
    if live.is_reference(path):
        return live.find(path)
    module_name, _, name = path.partition(":")
    if not name:
        raise ConfigError(f"{path!r} should look like module:name, such as app:answer for `answer` in app.py.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        module = importlib.import_module(module_name_in(path))
    except (Exception, SystemExit) as error:
        raise ConfigError(f"Cannot import {module_name!r} from {here}: {describe(error)}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = (known for known in vars(module) if not known.startswith("_"))
        raise ConfigError(f"{module_name} has no {name!r}. {suggest(name, public)}") from None


def module_name_in(path: str) -> str:
    """Of `module:name`, where the module may also be written as its file."""
    return ".".join(PureWindowsPath(path.partition(":")[0].removesuffix(".py")).parts)


class PerProcess[T]:
    """A value that is made at its first use in each process, since threads and connections do not survive a fork."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: dict[int, T] = {}
        self._making: dict[int, threading.Lock] = {}
        _PER_PROCESS.add(self)

    def get(self) -> T:
        if (process := os.getpid()) not in self._made:
            with self._making.setdefault(process, threading.Lock()):
                if process not in self._made:
                    self._made[process] = self._make()
        return self._made[process]

    def peek(self) -> T | None:
        return self._made.get(os.getpid())


_PER_PROCESS: WeakSet[PerProcess[Any]] = WeakSet()


def _spare_inherited_values() -> None:
    """If a child collected them, even as it exits, they would take their sockets off the parent's event loop."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([dict(each._made) for each in _PER_PROCESS]))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare_inherited_values)


class BoundlessPool(ThreadPoolExecutor):
    """In the usual pool, a call that hangs past its timeout would keep one of a few workers, and block the exit."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: deque[SimpleQueue[tuple[Future[Any], Callable[[], Any]]]] = deque()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put((future, partial(function, *args, **kwargs)))
        return future

    def _serve(self, inbox: SimpleQueue[tuple[Future[Any], Callable[[], Any]]]) -> None:
        while True:
            _settle(*inbox.get())
            self._idle.append(inbox)


def _settle(future: Future[Any], work: Callable[[], Any]) -> None:
    try:
        future.set_result(work())
    except (SystemExit, KeyboardInterrupt, StopIteration) as error:  # Each would break the event loop that awaits it.
        future.set_exception(RuntimeError(describe(error)))
    except BaseException as error:
        future.set_exception(error)


_THREADS = PerProcess(BoundlessPool)


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a sync or async function without stalling the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    working = _THREADS.get().submit(contextvars.copy_context().run, function, *args, **kwargs)
    result = await asyncio.wrap_future(working)
    return await result if inspect.isawaitable(result) else result


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """By default, `inspect` would fail on an annotation that is imported only for type checkers."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def bind_by_name(function: Callable[..., Any], offered: list[str], key: str) -> list[str]:
    """Which of the `offered` arguments a function asks for."""
    parameters = signature_of(function).parameters.values()
    for parameter in parameters:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        is_required = parameter.default is parameter.empty and not is_variadic
        if is_required and parameter.name not in offered:
            raise ConfigError(f"{key} takes an unknown argument {parameter.name!r}. {suggest(parameter.name, offered)}")
    return [parameter.name for parameter in parameters if parameter.name in offered]
