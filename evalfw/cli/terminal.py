"""Prints lines, in colour on a terminal. Whatever they quote stays text."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

# Control characters, and those that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Styled(NamedTuple):
    text: str
    style: str = ""


def show(lines: Iterable[str | Styled], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    styled = [Styled(line) if isinstance(line, str) else line for line in lines]
    if not stream.isatty():
        print("\n".join(printable(line.text) for line in styled), file=stream, flush=True)
        return
    from rich.console import Console

    console = Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)
    for text, style in styled:
        console.print(printable(text), style=style)


def warn(text: str) -> None:
    show([Styled(text, "red")], sys.stderr)


def confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clip(text: str, length: int) -> str:
    text = " ".join(text[: length * 4].split())
    return text if len(text) <= length else text[: length - 3] + "..."


def table(rows: Sequence[Sequence[Any]], left_aligned: int = 1) -> list[Styled]:
    """The first row is the header."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        padding = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join(
            c + p if n < left_aligned else p + c for n, (c, p) in enumerate(zip(row, padding, strict=True))
        )

    return [Styled(line(row).rstrip(), "" if number else "bold") for number, row in enumerate(cells)]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def dollars(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "cost unknown"
    return (
        f"${cost_usd:.2f}"
        if cost_usd >= 0.1 or not cost_usd
        else f"${cost_usd:.4f}"
        if cost_usd >= 1e-4
        else "<$0.0001"
    )
