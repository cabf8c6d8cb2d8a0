"""CSV and TSV."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import chardet

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Table
from evalfw.pieces.formats.compressed import open_unpacked
from evalfw.pieces.formats.grid import HEADER_WITHIN, best_header, filled, to_table
from evalfw.pieces.formats.headerless import first_headerless_row
from evalfw.pieces.formats.source import MB, Line, Source, without_marks
from evalfw.pieces.formats.tab_quotes import are_quotes_text, may_be_several_rows

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
# Each further candidate makes a short file likelier to be misread.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252")
_LONGEST_CELL = 10_000_000
_MORE_BYTES_TO_DETECT_BY = 4 * MB
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_BLOCK_BYTES = 1000
"""It is even, so that no character of UTF-16 is cut in two."""
_HOW_TO_QUOTE = 'Text with quotes in it is written as "say ""hello""".'


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    is_padded: bool = True
    """Whether the spaces after a separator are no part of the text."""
    has_quoting: bool = True


def read(source: Source) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    encoding = (source.encoding or _detect(_telling_part(source))).lower()
    details = {} if encoding in ("utf-8", "utf-8-sig", "ascii") else {"encoding": encoding}
    quotes_tabs = not are_quotes_text(source, encoding)
    candidates = [_Dialect(encoding, each, has_quoting=each != "\t" or quotes_tabs) for each in _SEPARATORS]
    heads = {dialect: _head(source, dialect) for dialect in candidates}
    dialect = max(candidates, key=lambda dialect: _merit(source, heads[dialect]))
    if not dialect.has_quoting:
        details["quotes"] = "kept as text"
    head = heads[dialect]
    number, cells = first_headerless_row(head, source) or best_header(head, source.expected).line
    # Only a header typed as `a, b` says that the spaces after separators are not part of the text.
    dialect = replace(dialect, is_padded=False)
    if any(cell.startswith(" ") for cell in _line_at(source, dialect, number)[1:]):
        dialect = replace(dialect, is_padded=True)
    if len(cells) < 2:
        dialect = replace(dialect, separator=_NO_SEPARATOR)
    return to_table(source, head, _lines(source, dialect), "line", details)


def _telling_part(source: Source) -> bytes:
    """Plain ASCII says nothing of the encoding, however much of it comes first."""
    with open_unpacked(source.path) as file:
        while chunk := file.read(MB):
            if not chunk.isascii() and (first := _NOT_ASCII.search(chunk)):
                start = first.start() - first.start() % _BLOCK_BYTES
                return chunk[start:] + file.read(_MORE_BYTES_TO_DETECT_BY)
    return source.read_bytes(MB)


def _detect(content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, no_match_encoding=None)
    return found["encoding"] or "utf-8"


def _head(source: Source, dialect: _Dialect) -> list[Line]:
    lines: list[Line] = []
    with suppress(ConfigError):  # Under the wrong separator, right quotes look broken.
        lines.extend(islice(filled(_lines(source, dialect)), HEADER_WITHIN))
    return lines


def _merit(source: Source, head: list[Line]) -> tuple[bool, int, float, int]:
    """How well a separator has split the first lines. Each figure counts only where those before it are equal."""
    (number, cells), known = best_header(head, source.expected)
    is_headerless = first_headerless_row(head, source) is not None
    earliness = -number if len(cells) > 1 else -math.inf
    return is_headerless, known, earliness, len(cells)


def _line_at(source: Source, dialect: _Dialect, wanted: int) -> list[str]:
    return next((cells for number, cells in _lines(source, dialect) if number >= wanted), [])


def _lines(source: Source, dialect: _Dialect) -> Iterator[Line]:
    with source.open_text(dialect.encoding, newline="") as file:
        reader = csv.reader(
            without_marks(file),
            delimiter=dialect.separator,
            skipinitialspace=dialect.is_padded,
            quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
            strict=True,
        )
        number = 1
        try:
            for cells in reader:
                if reader.line_num > number and dialect.separator == "\t" and may_be_several_rows(cells):
                    raise source.error(
                        f"line {number}",
                        f"a quote opens here and closes on line {reader.line_num}, so these lines could be one row or "
                        f"several. {_HOW_TO_QUOTE} If they are one row, save the file as CSV or JSON Lines.",
                    )
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            problem = f"a quoted cell does not end properly ({error}). {_HOW_TO_QUOTE}"
            raise source.error(f"line {number}", problem) from None
