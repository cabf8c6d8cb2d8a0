"""CSV and TSV."""

import csv
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Table
from evalfw.pieces.formats.encoding import detect_encoding
from evalfw.pieces.formats.grid import HEADER_WITHIN, best_header, filled, to_table
from evalfw.pieces.formats.headerless import first_headerless_row
from evalfw.pieces.formats.source import Line, Source, without_marks
from evalfw.pieces.formats.tab_quotes import are_quotes_text, may_be_several_rows

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LONGEST_CELL = 10_000_000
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
    encoding = (source.encoding or detect_encoding(source)).lower()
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
