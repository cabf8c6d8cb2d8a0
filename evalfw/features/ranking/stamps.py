"""The hashes by which a judgment list knows that a document has changed, or that a person has edited a row."""

import re
from typing import NamedTuple

from evalfw.core.records import Hit
from evalfw.core.text import digest
from evalfw.pieces.reader.documents import in_key_order

_LENGTH = 8
_WRITTEN = re.compile(rf"t([0-9a-f]{{{_LENGTH}}})-r([0-9a-f]{{{_LENGTH}}})")


class Stamp(NamedTuple):
    text: str
    """Of the document, as it was graded."""
    row: str
    """Of the grade and the reason, as evalfw wrote them."""

    def __str__(self) -> str:
        return f"t{self.text}-r{self.row}"  # The letters keep a spreadsheet from taking it for a number.

    @classmethod
    def parse(cls, written: str) -> Stamp | None:
        found = _WRITTEN.fullmatch(written.strip())
        return cls(found[1], found[2]) if found else None


def text_hash(hit: Hit) -> str:
    return digest(in_key_order(hit.fields))[:_LENGTH]


def row_hash(grade: float, reason: str) -> str:
    """Of the words alone, since a spreadsheet may change quotes and line breaks."""
    return digest([f"{grade:g}", re.findall(r"\w+", reason)])[:_LENGTH]
