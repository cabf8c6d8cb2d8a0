"""The hashes by which a judgment list knows that a document or a judge has changed, or that a row was edited."""

import re
from typing import NamedTuple

from evalfw.core.records import Hit
from evalfw.core.text import digest
from evalfw.pieces.reader.documents import in_key_order
from evalfw.store import JudgeInfo

_WRITTEN = re.compile(r"t[0-9a-f]{16}-r[0-9a-f]{8}")


class Basis(NamedTuple):
    """What a judge's grade rests on, as hashes."""

    text: str
    judge_name: str
    judge_version: str

    def __str__(self) -> str:
        return "".join(self)

    @classmethod
    def of(cls, hit: Hit, judge: str, info: JudgeInfo) -> Basis:
        return cls(text_hash(hit), digest(judge)[:4], info.fingerprint[:4])

    @classmethod
    def parse(cls, written: str) -> Basis:
        return cls(written[:8], written[8:12], written[12:])

    def is_of_judge(self, name: str) -> bool:
        return self.judge_name == digest(name)[:4]

    def is_outdated_by(self, now: Basis) -> bool:
        """Another judge's grade stands. An earlier version's would be on another footing than the new grades."""
        is_revised = self.judge_name == now.judge_name and self.judge_version != now.judge_version
        return is_revised or self.text != now.text


class Stamp(str):
    """A basis and the hash of a row. Its letters keep a spreadsheet from taking it for a number."""

    __slots__ = ()

    @classmethod
    def of(cls, basis: str, row: str) -> Stamp:
        return cls(f"t{basis}-r{row}")

    @classmethod
    def parse(cls, written: str) -> Stamp | None:
        return cls(written) if _WRITTEN.fullmatch(written) else None

    @property
    def basis(self) -> str:
        return self[1:].partition("-")[0]

    @property
    def row(self) -> str:
        return self.partition("-r")[2]


def text_hash(hit: Hit) -> str:
    return digest(in_key_order(hit.fields))[:8]


def row_hash(grade: float, reason: str) -> str:
    """Of the words alone, since a spreadsheet may change quotes and line breaks."""
    return digest([f"{grade:g}", re.findall(r"\w+", reason)])[:8]
