"""JSON: a list of rows, an object that holds one such list, or one object after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evalfw.core.messages import is_conversation
from evalfw.core.protocols import Row, Table
from evalfw.core.text import fold
from evalfw.pieces.formats.json_text import storable_json
from evalfw.pieces.formats.source import Source, columns_of

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()


def read(source: Source) -> Table:
    with source.open_unicode() as file:
        text = storable_json(file.read())
    try:
        rows = list(_rows(source, text))
    except json.JSONDecodeError as error:
        raise source.error(f"line {error.lineno}", f"not valid JSON: {error.msg}.") from None
    return Table(source.name, columns_of(rows), rows)


def _rows(source: Source, text: str) -> Iterator[Row]:
    for line, start, value in _values(text, 0):
        if isinstance(value, list):
            yield from (source.row(f"line {number}", item) for number, _, item in _values(text, start + 1))
        elif key := key_of_rows(value, source):
            yield from (source.row(f"item {number} of {key}", item) for number, item in enumerate(value[key], 1))
        else:
            yield source.row(f"line {line}", value)


def key_of_rows(value: Any, source: Source) -> str | None:
    """In an object such as `{"version": 2, "cases": [...]}`, the key whose list holds the rows."""
    if not isinstance(value, dict):
        return None
    known = set(map(fold, source.expected)) - {"id"}
    if not any(is_conversation(item) for item in value.values()):
        known.discard("conversations")  # It names one row's turns, but may as well name a list of rows.
    lists = [key for key, item in value.items() if isinstance(item, list) and item]
    return lists[0] if len(lists) == 1 and known.isdisjoint(map(fold, value)) else None


def _values(text: str, position: int) -> Iterator[tuple[int, int, Any]]:
    """Each value from `position` to the end of its list, with its line and its offset."""
    line, counted = 1, 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < len(text):
        if position and text[start] == "]":
            return
        line, counted = line + text.count("\n", counted, start), start
        value, position = _DECODER.raw_decode(text, start)
        yield line, start, value
