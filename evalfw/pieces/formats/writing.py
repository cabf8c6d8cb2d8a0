"""Writes rows for a spreadsheet, in which text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.files import explaining_write, replacing
from evalfw.core.text import as_text
from evalfw.pieces.formats.source import MOST_SHEET_ROWS

_MOST_CHARACTERS = 32_000
"""Excel's limit for a cell is 32,767."""
_EXACT_BELOW = 10**15
"""Excel keeps 15 digits of a number."""
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A formula; or what Excel would rewrite: a leading zero, over 15 digits, an exponent, a day and a month.
_NOT_TEXT_TO_EXCEL = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]|(0\d+|\d{12,}|\d+[eE]\d+|\d{1,2}[-/]\d{1,2})$")


def write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """A .csv or an .xlsx file, which must be new."""
    if (ending := path.suffix.lower()) not in (".csv", ".xlsx"):
        raise ConfigError(f"{path} should end in .csv or .xlsx.")
    cells = ([_cell(value) for value in row] for row in rows)
    if path.exists():
        raise ConfigError(f"{path} exists, so it is left alone. Name a new file.")
    write = _write_csv if ending == ".csv" else _write_workbook
    with explaining_write(path), replacing(path) as scratch:
        write(scratch, cells)


def replace_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """For a file that is read back and written again, so no cell is cut."""
    with explaining_write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            _write_csv(scratch, map(list, rows), line_end="\n")


def as_typed(cell: str) -> str:
    """A CSV cell without the apostrophe that was put in front to keep it text."""
    return cell[1:] if cell.startswith("'") and _NOT_TEXT_TO_EXCEL.match(cell, 1) else cell


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, int | float) and abs(value) < _EXACT_BELOW):
        return value
    text = _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), as_text(value))
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + " [cut here]"


def _write_csv(path: Path, rows: Iterable[list[Any]], line_end: str = "\r\n") -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel knows UTF-8 only by its mark.
        csv.writer(file, lineterminator=line_end).writerows(
            [f"'{cell}" if isinstance(cell, str) and _NOT_TEXT_TO_EXCEL.match(cell) else cell for cell in row]
            for row in rows
        )


def _write_workbook(path: Path, rows: Iterable[list[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    workbook = Workbook(write_only=True)
    wrapped = Alignment(wrap_text=True, vertical="top")
    sheet = workbook.create_sheet()
    sheet.sheet_format.defaultColWidth = 36

    def typed(value: Any, is_title: bool) -> Any:
        cell = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            cell.data_type = "s"  # Even if it starts with =.
        if not is_title:
            cell.alignment = wrapped
        return cell

    for number, row in enumerate(rows):
        if number >= MOST_SHEET_ROWS:
            raise ConfigError(f"A workbook may have {MOST_SHEET_ROWS:,} rows. Name a .csv file.")
        sheet.append([typed(value, is_title=len(row) == 1) for value in row])
    workbook.save(path)
