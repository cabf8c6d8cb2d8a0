"""Blocks as plain HTML, for a notebook to put on its own page."""

from collections.abc import Iterable, Sequence
from html import escape

from evalfw.results.blocks import Block, Cell, Heading, Line, printable

# They can be read on a light theme and on a dark one.
_COLOURS = {"": "inherit", "good": "#2e9147", "bad": "#d9453d", "note": "#a87b0f"}


def to_fragment(blocks: Iterable[Block]) -> str:
    """The classes keep Jupyter from taking what stands between two dollar signs for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_block, blocks))}</div>'


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h4>{_text(block.text)}</h4>" if block.text else "<br>"
    if isinstance(block, Line):
        return f'<div style="color:{_COLOURS[block.tone]};margin-left:{block.depth}em">{_text(block.text)}</div>'
    rows = "".join(_row("td", row, block.left_aligned) for row in block.rows)
    return f"<table><thead>{_row('th', block.header, block.left_aligned)}</thead><tbody>{rows}</tbody></table>"


def _row(tag: str, cells: Sequence[Cell], left_aligned: int) -> str:
    drawn = []
    for number, cell in enumerate(cells):
        side = "left" if number < left_aligned else "right"
        drawn.append(f'<{tag} style="text-align:{side}">{_text(str(cell))}</{tag}>')
    return f"<tr>{''.join(drawn)}</tr>"


def _text(text: str) -> str:
    return escape(printable(text))
