"""Copies whatever the user's code gives into JSON values that can be judged and stored."""

import dataclasses
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from evalfw.core.app_types import converter_for
from evalfw.core.text import as_text, well_formed

MOST_DEPTH = 100
"""The store reads JSON to a depth of 200, and its own records take some of that."""
_MOST_ROW_DEPTH = MOST_DEPTH - 10
"""So that an app may hand back its input inside a few more levels."""
MOST_OUTPUT_BYTES = 32_000_000
_BYTES_OF_A_VALUE = 8
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]')


class Opaque(str):
    """Stands for an object that has no text of its own. It may be stored, but must not be judged."""

    kind: str

    def __new__(cls, value: object) -> Self:
        opaque = super().__new__(cls, well_formed(str(value)))
        opaque.kind = type(value).__name__
        return opaque


def json_value(value: Any, *, takes_str: bool = True) -> Any:
    """A deep copy. Raises `ValueError` for a value that is too deep or too large, as one that contains itself is.

    With `takes_str`, an object of another kind that defines `__str__`, such as a database's id, becomes that text.
    """
    return _Copier(takes_str).copy(value, MOST_DEPTH)


def opaque_kind(value: Any) -> str | None:
    """The type of the first object in a copied value that has no text."""
    if isinstance(value, Opaque):
        return value.kind
    if isinstance(value, dict):
        return opaque_kind(list(value.values()))
    if isinstance(value, list):
        return next(filter(None, map(opaque_kind, value)), None)
    return None


def copy_of(value: Any) -> Any:
    """A deep copy of what is a JSON value already."""
    if type(value) is dict:
        return {key: copy_of(item) for key, item in value.items()}
    if type(value) is list:
        return [copy_of(item) for item in value]
    return value


def within_depth(text: str) -> str:
    """JSON in which whatever is nested too deeply to be stored has become a string of its own JSON."""
    if text.count("[") + text.count("{") <= _MOST_ROW_DEPTH:
        return text
    pieces = []
    depth = 0
    done = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == _MOST_ROW_DEPTH + 1:
                pieces.append(text[done : token.start()])
                done = token.start()
        elif token[0] in ("]", "}"):
            if depth == _MOST_ROW_DEPTH + 1:
                pieces.append(json.dumps(text[done : token.end()]))
                done = token.end()
            depth -= 1
    return "".join([*pieces, text[done:]])


class _Copier:
    def __init__(self, takes_str: bool) -> None:
        self._takes_str = takes_str
        self._room = MOST_OUTPUT_BYTES

    def copy(self, value: Any, depth: int) -> Any:
        self._room -= len(value) if isinstance(value, str) else _BYTES_OF_A_VALUE
        if self._room < 0:
            raise ValueError(f"it is larger than {MOST_OUTPUT_BYTES // 10**6} MB")
        if depth < 0:
            raise ValueError(f"it is nested more than {MOST_DEPTH} levels deep")
        match value:
            case Opaque() | None | bool():
                return value
            case str():
                return well_formed(value)
            case int():
                return int(value)
            case float():
                return float(value) if math.isfinite(value) else None
            case Mapping():
                return {as_text(self.copy(key, depth - 1)): self.copy(item, depth - 1) for key, item in value.items()}
            case tuple() if hasattr(value, "_asdict"):
                return self.copy(value._asdict(), depth)
            case list() | tuple() | set() | frozenset():
                return [self.copy(item, depth - 1) for item in value]
        return self.copy(_plainer(value, self._takes_str), depth - 1)


def _plainer(value: object, takes_str: bool) -> Any:
    if convert := converter_for(type(value)):
        return convert(value)
    if isinstance(value, Iterator):  # Its chunks could split any word that a rule looks for.
        return Opaque(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    try:
        return to_jsonable_python(value)
    except ValueError:
        pass
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    has_own_text = type(value).__str__ is not object.__str__ and not isinstance(value, bytes)
    return str(value) if takes_str and has_own_text else Opaque(value)
