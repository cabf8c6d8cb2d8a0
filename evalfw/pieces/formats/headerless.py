"""Tells a file of ids and texts that has no header, such as MS MARCO's queries, from one that has."""

import re
from itertools import dropwhile

from evalfw.core.text import as_number, fold
from evalfw.pieces.formats.source import Line, Source

_HASH = re.compile(r"[0-9a-f]{8}[0-9a-f-]{4,}", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")


def first_headerless_row(head: list[Line], source: Source) -> Line | None:
    """The first of these filled lines that is no title, if it holds an id like those below it, and a text."""
    if not source.headerless:
        return None
    names = set(map(fold, source.expected))

    def is_title(line: Line) -> bool:
        first, *others = line[1]
        return fold(first) not in names and not _id_form(first) and not any(map(str.strip, others))

    if not (rows := list(dropwhile(is_title, head))):
        return None
    first_cells = rows[0][1]
    if len(first_cells) < 2 or any(map(str.strip, first_cells[2:])):
        return None
    if as_number(first_cells[1]) is not None:  # pandas calls unnamed columns 0 and 1.
        return None
    first_form, *other_forms = (_id_form(cells[0]) for _, cells in rows)
    # `col1` has a digit too, but only an id has the form of the ids below it.
    if first_form == "0" or (first_form and first_form in other_forms):
        return rows[0] if all(other_forms) else None
    return None


def _id_form(cell: str) -> str | None:
    """What ids of one kind share: `q-0` for both `q-7` and `q-12`. None for a cell that is unlike an id."""
    if len(cell.split()) != 1:
        return None
    if _HASH.fullmatch(cell := cell.strip()) and not cell.isdigit():
        return "hash"
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None
