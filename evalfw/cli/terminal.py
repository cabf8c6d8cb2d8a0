"""Prints lines, in colour on a terminal. Whatever they quote stays text."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from evalfw.core.masking import redact
from evalfw.results.blocks import Block, Heading, Line, Table, printable

_STYLES = {"": "", "good": "green", "bad": "red", "note": "yellow"}
_STDOUT, _STDERR = sys.stdout, sys.stderr
"""As they are before any of the user's code has run."""


class Styled(NamedTuple):
    text: str
    style: str = ""


def show(lines: Iterable[str | Styled], stream: TextIO | None = None) -> None:
    stream = _taken_back(stream)
    styled = [Styled(line) if isinstance(line, str) else line for line in lines]
    if not stream.isatty():
        print("\n".join(printable(line.text) for line in styled), file=stream, flush=True)
        return
    from rich.console import Console

    console = Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)
    for text, style in styled:
        console.print(printable(text), style=style)


def _taken_back(stream: TextIO | None) -> TextIO:
    """Threads that each use `redirect_stdout` restore one another's streams, and so leave one of theirs in place."""
    if stream is None:
        sys.stdout = _STDOUT
        return _STDOUT
    if stream is sys.stderr:
        sys.stderr = _STDERR
        return _STDERR
    return stream


def render(blocks: Iterable[Block]) -> None:
    lines: list[str | Styled] = []
    before: Block | None = None
    for block in blocks:
        if isinstance(block, Line):
            if isinstance(before, Table):
                lines.append("")
            lines.append(Styled("  " * block.depth + block.text.replace("\n", " "), _STYLES[block.tone]))
        elif isinstance(block, Heading):
            lines += ["", Styled(block.text, "bold")] if block.text else [""]
        else:
            if not isinstance(before, Heading):
                lines.append("")
            lines += table([block.header, *block.rows], block.left_aligned)
        before = block
    show(lines)


def warn(text: str) -> None:
    show([Styled(redact(text), "red")], sys.stderr)


def confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=_STDERR, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def table(rows: Sequence[Sequence[Any]], left_aligned: int = 1) -> list[Styled]:
    """The first row is the header."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        padded = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - _width(cell))
            padded.append(cell + padding if column < left_aligned else padding + cell)
        return "  ".join(padded)

    return [Styled(line(row).rstrip(), "" if number else "bold") for number, row in enumerate(cells)]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
