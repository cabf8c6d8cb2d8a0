"""Pages that hold all that they need. Their data goes in as JSON, and their scripts write it only as text."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.results.blocks import Block, Cell, Figure, Heading, Line
from evalfw.results.sections import Json
from evalfw.results.summary import Summary
from evalfw.results.sweep import SweepSummary

ASSETS = Path(__file__).parent / "assets"
_LONG_INTEGER = re.compile(rb"[:,\[](-?\d{16,})(?=[,\]}])")
_STRING_OR_LONG_INTEGER = re.compile(rb'"(?:[^"\\]|\\.)*+"|(?<=[:,\[])(-?\d{16,})(?=[,\]}])')


def to_report(summary: Summary, cases: Iterable[bytes], total: int) -> Iterator[bytes]:
    """`cases` are the worst of the `total` lines of results, as JSON."""
    blocks = [*(Line(warning, "bad") for warning in summary.warnings), *summary.blocks(is_brief=False)]
    runs, is_sweep = summary.runs, isinstance(summary, SweepSummary)
    about = {
        "title": summary.id,
        "kind": summary.kind,
        "dataset": runs[0].run.dataset.name if runs else "",
        "headline": [answer._asdict() for answer in summary.answers()],
        "blocks": list(map(_block, blocks)),
        "charts": [{"kind": kind, "title": title, **data} for kind, title, data in summary.charts()],
        "jobs": [each.run.job for each in runs] if is_sweep else [],
        "instructions": {
            f"{each.run.job if is_sweep else ''}/{name}": judge.instructions
            for each in runs
            for name, judge in each.judges.items()
        },
        "total": total,
    }
    lines = (b"," + line if number else line for number, line in enumerate(cases))
    data = chain([b'{"about":', to_json(about, inf_nan_mode="null"), b',"cases":['], lines, [b"]}"])
    return page("report", ["charts", "cases", "report"], data)


def page(name: str, scripts: Sequence[str], data: Iterable[bytes] = ()) -> Iterator[bytes]:
    """The policy lets only our own script run, and nothing be fetched from elsewhere."""
    script, style = (
        "\n".join((ASSETS / f"{each}.{ending}").read_text(encoding="utf-8") for each in ["common", *names]).encode()
        for ending, names in (("js", scripts), ("css", [name]))
    )
    script_hash = base64.b64encode(hashlib.sha256(script).digest())
    inert = (for_browser(chunk).replace(b"<", rb"\u003c") for chunk in data)
    slots = {b"{{script}}": [script], b"{{style}}": [style], b"{{hash}}": [script_hash], b"{{data}}": inert}
    for piece in re.split(rb"(\{\{\w+}})", (ASSETS / f"{name}.html").read_bytes()):
        yield from slots.get(piece, [piece])


def for_browser(encoded: bytes) -> bytes:
    """JSON in which long whole numbers are strings, since JavaScript would round an order number past 2^53."""
    if not _LONG_INTEGER.search(encoded):
        return encoded
    return _STRING_OR_LONG_INTEGER.sub(lambda found: b'"%b"' % found[1] if found[1] else found[0], encoded)


def _block(block: Block) -> Json:
    if isinstance(block, Heading):
        return {"heading": block.text}
    if isinstance(block, Line):
        return block._asdict()
    return block._asdict() | {"rows": [list(map(_cell, row)) for row in block.rows]}


def _cell(cell: Cell) -> Any:
    if isinstance(cell, Figure):
        return {"text": str(cell), "bounds": cell.bounds, **cell.estimate} if cell.estimate else "-"
    return cell
