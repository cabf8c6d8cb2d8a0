"""Rows and functions that a Python program passes in place of words.

A config is plain data, so it holds only a reference to each function, such as `live:answer@3fa2c97b01de`. The objects
themselves are lent for as long as the call that passed them lasts.
"""

import re
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeGuard

from evalfw.core.errors import ConfigError

if TYPE_CHECKING:
    from evalfw.core.protocols import Table

_REFERENCE = re.compile(r"live:(?P<name>\w+)@[0-9a-f]+")


@dataclass(frozen=True)
class LiveObjects:
    rows: Table | None = None
    functions: Mapping[str, Any] = field(default_factory=dict)
    """By their references. A Runnable counts as a function."""
    modules: Set[str] = frozenset()
    """The user's modules that the functions depend on."""
    code: Set[CodeType] = frozenset()
    """What they run of the user's own."""


_LENT: ContextVar[LiveObjects] = ContextVar("live objects")


@contextmanager
def lending(objects: LiveObjects) -> Iterator[None]:
    with _LENT.set(objects):
        yield


def lent() -> LiveObjects:
    return _LENT.get(LiveObjects())


def reference(name: str, version: str) -> str:
    return f"live:{name}@{version}"


def is_reference(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def references_in(config: object) -> Iterator[str]:
    if is_reference(config):
        yield config
    elif isinstance(config, dict):
        for value in config.values():
            yield from references_in(value)


def find(wanted: str) -> Any:
    if wanted not in lent().functions:
        name = _REFERENCE.sub(r"\g<name>", wanted)
        raise ConfigError(
            f"This needs {name!r} again, which was passed from Python as an object and so is not stored. "
            "Call evalfw.resume, evalfw.rerun or evalfw.calibrate from Python, with the run's id and the same "
            "target= or judge=."
        )
    return lent().functions[wanted]
