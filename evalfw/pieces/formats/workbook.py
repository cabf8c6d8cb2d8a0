"""Excel workbooks."""

import re
import warnings
import zlib
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import openpyxl

from evalfw.core.errors import ConfigError, describe, suggest
from evalfw.core.protocols import Table
from evalfw.core.text import fold
from evalfw.pieces.formats.grid import HEADER_WITHIN, best_header, filled, to_table
from evalfw.pieces.formats.source import MB, MOST_SHEET_ROWS, Line, Source, timestamp_text

_USUAL_COMPRESSION = 100
"""Real sheets shrink by 5 to 30 times. What shrinks by more is filler."""
_NOT_READ_WHOLE = re.compile(r"xl/(worksheets|media|pivotCache|embeddings|drawings|model)/|xl/calcChain")
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, SyntaxError)


def read(source: Source) -> Table:
    sheets = {sheet.title: sheet for sheet in _open(source).worksheets}
    if source.sheet is None:
        candidates = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    elif not (candidates := [title for title in sheets if fold(title) == fold(source.sheet)]):
        raise ConfigError(f"{source.name} has no sheet named {source.sheet!r}. {suggest(source.sheet, sheets)}")
    heads = {title: list(islice(filled(_lines(sheets[title], source)), HEADER_WITHIN)) for title in candidates}
    with_known_names = [title for title, head in heads.items() if best_header(head, source.expected).known]
    likely = with_known_names or [title for title, head in heads.items() if head] or candidates[:1]
    if len(likely) != 1:
        raise ConfigError(f"{source.name} has data in several sheets: {', '.join(likely)}. Set {source.key}.sheet.")
    [title] = likely
    return to_table(source, heads[title], _lines(sheets[title], source), "row", {"sheet": title})


def _open(source: Source) -> Any:
    content = BytesIO(source.path.read_bytes())  # In memory, so that no handle keeps the file locked on Windows.
    try:
        _check_size(ZipFile(content).infolist(), source)
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions, which we do not read.
            return openpyxl.load_workbook(content, read_only=True, data_only=True)
    except _DAMAGE as error:
        raise ConfigError(f"{source.name} is not an xlsx workbook, or has a password ({describe(error)}).") from None


def _check_size(parts: list[ZipInfo], source: Source) -> None:
    """Before anything is unpacked. Sheets are read row by row, but shared strings and styles are read whole."""
    filler = [part for part in parts if part.file_size > _USUAL_COMPRESSION * part.compress_size]
    read_whole = [part for part in parts if not _NOT_READ_WHOLE.match(part.filename)]
    limits = [
        ("its content", parts, 1000),
        ("its shared strings and styles", read_whole, 200),
        ("text that only repeats itself", filler, 50),
    ]
    for what, counted, most_mb in limits:
        if sum(part.file_size for part in counted) > most_mb * MB:
            raise ConfigError(f"{source.name} unpacks to over {most_mb:,} MB of {what}. Split it, or save it as CSV.")


def _lines(sheet: Any, source: Source) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state a size that is too small, which would drop rows.
    try:
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            if number > MOST_SHEET_ROWS:
                raise ValueError("it has more rows than a sheet can")
            yield number, [_as_typed(cell) for cell in cells]
    except (*_DAMAGE, MemoryError) as error:
        raise ConfigError(f"The sheet {sheet.title} of {source.name} cannot be read ({describe(error)}).") from None


def _as_typed(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            text = str(int(value)) if value == int(value) else f"{value:.15g}"
            return text.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format or "") else text
        case datetime():
            return timestamp_text(value)
        case _:
            return str(value).replace("_x000D_", "\r")
