"""Finds the header in a grid of cells, and names each row's cells by it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from evalfw.core.protocols import Row, Table
from evalfw.core.text import fold
from evalfw.pieces.formats.headerless import first_headerless_row
from evalfw.pieces.formats.later_headers import LaterHeaders
from evalfw.pieces.formats.source import Line, Source

HEADER_WITHIN = 20
"""How many filled lines are searched for the header."""


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(str.strip, line[1])))


class Header(NamedTuple):
    line: Line
    known: int
    """How many of the expected names it has."""


def best_header(head: list[Line], expected: Collection[str]) -> Header:
    """The first line with the most expected names. A lone cell is more likely a title."""
    names = set(map(fold, expected))

    def merit(line: Line) -> tuple[int, bool]:
        cells = {fold(cell) for cell in line[1]} - {""}
        return len(cells & names), len(cells) > 1

    line = max(head, key=merit, default=(0, []))
    known, _ = merit(line)
    return Header(line, known)


def _rival(head: list[Line], header: Line, known: int) -> Line | None:
    """Where names hardly mark the header: another line that is shaped at least as much like it."""
    at = head.index(header)
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    if known == 1 and at > 0 and widths[at - 1] >= widths[at] > 2:
        return head[at - 1]
    if not known and at + 2 < len(head) and widths[at + 1] >= widths[at]:
        first, second, third = (number for number, _ in head[at : at + 3])
        is_set_apart = second > first + 1 and third == second + 1  # Like a title, it alone has a blank line under it.
        has_gaps = not all(map(str.strip, header[1][1:] or header[1]))  # pandas leaves its index column unnamed.
        if is_set_apart or (has_gaps and widths[at + 1] > widths[at]):
            return head[at + 1]
    return None


def repeated_name(columns: Iterable[str]) -> str | None:
    """Such as `2 columns named 'input'`."""
    counts = Counter(map(fold, columns))
    return next((f"{count} columns named {name!r}" for name, count in counts.items() if count > 1), None)


def _header(source: Source, head: list[Line], unit: str) -> Line:
    header, known = best_header(head, source.expected)
    if head and (rival := _rival(head, header, known)):
        raise source.error(
            f"{unit} {header[0]}",
            f"either this or {unit} {rival[0]} could be the header. Make the header the first {unit}, with a name "
            "for each column and the data right under it.",
        )
    return header


def _check_is_data(source: Source, first_row: Line, unit: str) -> None:
    number, cells = first_row
    if not set(map(fold, cells)).isdisjoint(map(fold, source.expected)):
        raise source.error(
            f"{unit} {number}",
            f"this could be the header or the first row, as {cells[0]!r} is like the ids below it. If it is a row, "
            "leave the columns unnamed in the settings, or add a header above it. If it is the header, call its first "
            "column id.",
        )


def _names(header: list[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def to_table(source: Source, head: list[Line], lines: Iterable[Line], unit: str, details: dict[str, str]) -> Table:
    """`unit` is what the file's lines are called. A `row` of a sheet may end early; a `line` of text may not."""
    if source.headerless and (first_row := first_headerless_row(head, source)):
        _check_is_data(source, first_row, unit)
        header = first_row[0] - 1, list(source.headerless)
        details = details | {"header": "none"}
    else:
        header = _header(source, head, unit)
    header_number = header[0]
    columns = [name for name in _names(header[1]) if name]
    if repeated := repeated_name(columns):
        raise source.error(f"{unit} {header_number}", f"the header has {repeated}.")

    def rows() -> Iterator[Row]:
        names = _names(header[1])
        later_headers = LaterHeaders(columns, source.expected)
        with source.explaining_errors():
            for number, cells in filled(lines):
                # Lines above the header are looked at too: they may be the first file, and not a title.
                if number != header_number and later_headers.is_header(cells):
                    if (same_columns := later_headers.names_in(cells)) is None:
                        raise source.error(f"{unit} {number}", _other_header(cells, columns))
                    names = _names(same_columns)
                    continue
                if number <= header_number:
                    continue
                width = len(names)
                if any(map(str.strip, cells[width:])) or (len(cells) < width and unit == "line"):
                    fix = "Put quotes around text that holds the separator." if unit == "line" else "Name each column."
                    raise source.error(f"{unit} {number}", f"{len(cells)} cells, but the header has {width}. {fix}")
                values = dict(zip(names, cells + [""] * (width - len(cells)), strict=False))
                values.pop("", None)
                yield Row(f"{unit} {number}", values)

    return Table(source.name, columns, rows(), details)


def _other_header(cells: list[str], columns: list[str]) -> str:
    return (
        f"this looks like the header of another file, with the columns {', '.join(_names(cells))!r:.200} in place of "
        f"{', '.join(columns)!r:.200}. Give joined files the same columns. If it is a row, save the file as JSON Lines."
    )
