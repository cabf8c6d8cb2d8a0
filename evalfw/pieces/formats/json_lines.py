"""JSON Lines."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from evalfw.core.protocols import Row, Table
from evalfw.pieces.formats.json_text import storable_json
from evalfw.pieces.formats.layout import SAVED_AS_A_TABLE, check_is_no_table, has_numbered_cells
from evalfw.pieces.formats.source import Source, columns_of, without_marks


def read(source: Source) -> Table:
    return Table(source.name, columns_of(_rows(source)), _rows(source))


def _rows(source: Source) -> Iterator[Row]:
    count, value = 0, None
    with source.open_unicode() as file:
        for number, line in enumerate(without_marks(file), start=1):
            if not line or line.isspace():
                continue
            try:
                value = _parse(line)
            except ValueError as error:
                problem = re.sub(r" at line \d+ column", " at column", str(error))
                fix = " If the file is one JSON document, end its name in .json." if line.strip() in ("[", "{") else ""
                raise source.error(f"line {number}", f"not one whole JSON object: {problem}.{fix}") from None
            if number == 1 and isinstance(value, list) and value and isinstance(value[0], dict):
                raise source.error("line 1", "each row should be an object. For a list of rows, end the name in .json.")
            if has_numbered_cells(value):
                raise source.error(f"line {number}", f"this {SAVED_AS_A_TABLE}")
            count += 1
            yield source.row(f"line {number}", value)
    if count == 1:
        check_is_no_table(value, source)


def _parse(line: str) -> Any:
    try:
        return from_json(line)
    except ValueError:
        return from_json(storable_json(line))
