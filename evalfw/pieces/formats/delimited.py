"""CSV and TSV."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import chardet

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Table
from evalfw.pieces.formats.grid import HEADER_WITHIN, Line, best_header, filled, to_table
from evalfw.pieces.formats.source import Source

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
# Each further candidate makes a short file likelier to be misread.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252")
_LONGEST_CELL = 10_000_000


def read(source: Source) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    encoding = (source.encoding or _detect(source.path.read_bytes())).lower()

    def head(separator: str) -> list[Line]:
        lines: list[Line] = []
        with suppress(ConfigError):  # Under the wrong separator, right quotes look broken.
            lines.extend(islice(filled(_lines(source, encoding, separator, padded=True)), HEADER_WITHIN))
        return lines

    def merit(separator: str) -> tuple[int, int, int]:
        (known, _), (number, cells) = best_header(head(separator), source.expected)
        return known, -number if len(cells) > 1 else -(10**9), len(cells)

    separator = max(_SEPARATORS, key=merit)
    _, header = best_header(first := head(separator), source.expected)
    # Only a header typed as `a, b` says that the spaces after separators are not part of the text.
    padded = any(cell.startswith(" ") for cell in _line_at(source, encoding, separator, header[0])[1:])
    lines = _lines(source, encoding, separator if len(header[1]) > 1 else _NO_SEPARATOR, padded)
    details = {} if encoding in ("utf-8", "utf-8-sig", "ascii") else {"encoding": encoding}
    return to_table(source, first, lines, "line", details)


def _detect(content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, no_match_encoding=None)
    return found["encoding"] or "utf-8"


def _line_at(source: Source, encoding: str, separator: str, wanted: int) -> list[str]:
    return next((cells for number, cells in _lines(source, encoding, separator, False) if number >= wanted), [])


def _lines(source: Source, encoding: str, separator: str, padded: bool) -> Iterator[Line]:
    with source.path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=padded, strict=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            fix = 'Text with quotes in it is written as "say ""hello""".'
            raise source.error(f"line {number}", f"a quoted cell does not end properly ({error}). {fix}") from None
