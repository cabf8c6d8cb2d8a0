"""The hashes by which a judgment list knows that a document has changed, or that a person has edited a row."""

import re

from evalfw.core.records import Hit
from evalfw.core.text import digest
from evalfw.pieces.reader.documents import in_key_order

_LENGTH = 8
_WRITTEN = re.compile(rf"t[0-9a-f]{{{_LENGTH}}}-r[0-9a-f]{{{_LENGTH}}}")


class Stamp(str):
    """Such as `t0a1b2c3d-r4e5f6a7b`. The letters keep a spreadsheet from taking it for a number."""

    __slots__ = ()

    @classmethod
    def of(cls, text: str, row: str) -> Stamp:
        return cls(f"t{text}-r{row}")

    @classmethod
    def parse(cls, written: str) -> Stamp | None:
        return cls(written) if _WRITTEN.fullmatch(written) else None

    @property
    def text(self) -> str:
        """The hash of the document, as it was graded."""
        return self[1 : 1 + _LENGTH]

    @property
    def row(self) -> str:
        """The hash of the grade and the reason, as evalfw wrote them."""
        return self[-_LENGTH:]


def text_hash(hit: Hit) -> str:
    return digest(in_key_order(hit.fields))[:_LENGTH]


def row_hash(grade: float, reason: str) -> str:
    """Of the words alone, since a spreadsheet may change quotes and line breaks."""
    return digest([f"{grade:g}", re.findall(r"\w+", reason)])[:_LENGTH]
