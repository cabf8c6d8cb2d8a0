"""The classes that plugins teach evalfw to read, such as a framework's messages and documents."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

type Converter = Callable[[Any], Any]

_converters: dict[type, Converter] = {}


def register_type[T](kind: type[T], convert: Callable[[T], Any]) -> None:
    """Has every object of this class, or of a subclass, read as what `convert` gives: text, a dict or a list."""
    _converters[kind] = convert


def converter_for(kind: type) -> Converter | None:
    for base in kind.__mro__:
        _import_plugins_for(base.__module__.partition(".")[0])
        if base in _converters:
            return _converters[base]
    return None


@cache
def _import_plugins_for(package: str) -> None:
    """An entry point is named after the package whose classes it registers, so it loads only once they are met."""
    for entry in _entries().select(name=package):
        entry.load()


@cache
def _entries() -> Any:
    return entry_points(group="evalfw.types")
