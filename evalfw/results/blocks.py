"""Headings, lines and tables. Their text is plain: each format escapes it in its own way."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from evalfw.core.text import as_text
from evalfw.stats.means import Estimate

type Tone = Literal["", "good", "bad", "note"]

# Control characters, those that reorder a line, and those that XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Cases(NamedTuple):
    """Which of a page's cases something is about. In a browser, it links to them."""

    selection: str = ""
    """The key of a section's `Selection`."""
    judge: str = ""
    job: int | None = None
    """Only on a sweep's page."""


class Count(NamedTuple):
    number: int
    cases: Cases

    def __str__(self) -> str:
        return f"{self.number:,}"


class Heading(NamedTuple):
    text: str
    """It may be empty, which only ends the section before."""


class Line(NamedTuple):
    text: str
    tone: Tone = ""
    depth: int = 0
    cases: Cases | None = None


class Figure(NamedTuple):
    """An estimate, and the range that it is drawn on."""

    estimate: Estimate | None
    form: str = ".1%"
    bounds: Sequence[float] = (0, 1)

    def __str__(self) -> str:
        if not self.estimate:
            return "-"
        ends = self.estimate["value"], self.estimate["low"], self.estimate["high"]
        value, low, high = (f"{end:{self.form}}" for end in ends)
        return f"{value} ({low}{' to ' if low[0] in '+-' else '-'}{high})"


type Cell = str | int | Figure | Count


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left_aligned: int = 1
    is_matrix: bool = False
    """Whether its cells are counts, which a page shades."""


type Block = Heading | Line | Table
type Blocks = Iterator[Block]


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clip(text: str, length: int) -> str:
    start = text[: length * 4]  # The text may be huge. This leaves room for the white space that is dropped.
    text = " ".join(start.split())
    return text if len(text) <= length else text[: length - 3] + "..."


def dollars(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "cost unknown"
    if cost_usd >= 0.1 or not cost_usd:
        return f"${cost_usd:.2f}"
    return f"${cost_usd:.4f}" if cost_usd >= 1e-4 else "<$0.0001"


def setting_words(settings: Mapping[str, object], leaving_out: Collection[str] = ()) -> list[str]:
    """Each as `key=value`."""
    return [f"{key}={as_text(value)}" for key, value in settings.items() if key not in leaving_out]


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
