"""Quotes in tab-separated files. Spreadsheets put them around cells, but most other programs write text as it is."""

import csv
import re
from collections import deque

from evalfw.pieces.formats.grid import HEADER_WITHIN
from evalfw.pieces.formats.source import Source, without_marks

_LINE_BREAK = re.compile(r"[\r\n]+")


def are_quotes_text(source: Source, encoding: str) -> bool:
    """Whether every line is a whole row, and its quotes cannot be those of a program that quotes cells."""
    if not _is_plain_grid(source, encoding):
        return False
    with source.open_text(encoding, newline="") as file:
        try:
            deque(csv.reader(without_marks(file), delimiter="\t", strict=True), maxlen=0)
        except csv.Error:
            return True
    return False


def may_be_several_rows(cells: list[str]) -> bool:
    """Whether each line of a row that spans several would be a whole row too, if its quotes were text."""
    text = "\t".join(cells)
    if len(cells) < 2 or '"' in text:  # This quote was doubled in the file, so its writer does quote cells.
        return False
    lines = _LINE_BREAK.split(text)
    return len(lines) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _is_plain_grid(source: Source, encoding: str) -> bool:
    """Whether all lines below any titles have as many tabs, with some quote but no quoted header or doubled one."""
    tabs = 0
    has_quotes = False
    with source.open_text(encoding) as file:
        for number, line in enumerate(filter(str.strip, without_marks(file))):
            if not tabs:
                if line.startswith('"') or number > HEADER_WITHIN:
                    return False
                tabs = line.count("\t")
            if line.count("\t") != tabs or '""' in line:
                return False
            has_quotes = has_quotes or '"' in line
    return tabs > 0 and has_quotes
