"""`summary.md`, for a pull request or a CI job's page."""

import re

from evalfw.results.blocks import Block, Heading, Line, printable
from evalfw.results.summary import Summary

_MOST_CHARACTERS = 60_000
"""A comment on GitHub may have 65,536."""
# An underscore inside a word is no markup. A colon may start an emoji or a link, as may the dot of www.
_MARKUP = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=[/\w+-])|(?<=www)\.|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](\s|$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " "})
_MENTION = re.compile(r"@(?=[A-Za-z])")


def to_markdown(summary: Summary) -> str:
    blocks = summary.warnings_and_blocks()
    parts = [f"## evalfw: {_escaped(summary.outcome())}\n"]
    room = _MOST_CHARACTERS
    for block, after in zip(blocks, [*blocks[1:], None], strict=True):
        goes_on = isinstance(block, Line) and block.depth and isinstance(after, Line) and after.depth
        parts.append(_block(block) + ("" if goes_on else "\n"))
        room -= len(parts[-1]) + 1
        if room < 0:
            parts[-1] = "\nThe rest is in report.html.\n"
            break
    return "\n".join(parts)


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}" if block.text else "---"
    if isinstance(block, Line):
        bullet = "  " * (block.depth - 1) + "- " if block.depth else ""
        return bullet + _escaped(block.text)
    rule = ["---" if number < block.left_aligned else "--:" for number in range(len(block.header))]
    header, *rows = ([_escaped(str(cell)) for cell in row] for row in [block.header, *block.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _escaped(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(text).strip()).translate(_ENTITIES)
    escaped = _LIST_NUMBER.sub(r"\g<0>\\", escaped)
    return _MENTION.sub("@\u2060", escaped)  # No escape keeps GitHub from notifying whoever is named.
