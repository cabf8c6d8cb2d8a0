"""Pages that hold all that they need. Their data goes in as JSON, and their scripts write it only as text."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.core.records import Summary
from evalfw.views.blocks import Block, Cell, Figure, Heading, Line
from evalfw.views.charts import charts_of
from evalfw.views.headline import headline
from evalfw.views.page import blocks_of, problems

ASSETS = Path(__file__).parent / "assets"
_LONG_INTEGER = re.compile(rb"[:,\[](-?\d{16,})(?=[,\]}])")
_STRING_OR_LONG_INTEGER = re.compile(rb'"(?:[^"\\]|\\.)*+"|(?<=[:,\[])(-?\d{16,})(?=[,\]}])')


def to_report(summary: Summary, cases: Iterable[bytes], total: int, trends: list[Summary]) -> Iterator[bytes]:
    """`cases` are the worst of the `total` lines of results, as JSON."""
    blocks = [*(Line(problem, "bad") for problem in problems(summary)), *blocks_of(summary, is_brief=False)]
    jobs = [job for job in summary.get("jobs", [summary]) if "judges" in job]
    mode = jobs[0].get("mode", "run") if jobs else "run"
    kind = "comparison" if "measures" in summary else "calibration" if mode == "calibrate" else mode
    about = {
        "title": summary["run"],
        "kind": f"{kind} sweep".removeprefix("run ") if "jobs" in summary else kind,
        "dataset": jobs[0]["dataset"]["name"] if jobs else "",
        "headline": [answer._asdict() for answer in headline(summary)],
        "blocks": list(map(_block, blocks)),
        "charts": charts_of(summary, trends),
        "jobs": [job["job"] for job in jobs] if "jobs" in summary else [],
        "instructions": {
            f"{job['job'] if 'jobs' in summary else ''}/{name}": judge.get("instructions")
            for job in jobs
            for name, judge in job["judges"].items()
        },
        "total": total,
    }
    lines = (b"," * bool(number) + line for number, line in enumerate(cases))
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


def _block(block: Block) -> Summary:
    if isinstance(block, Heading):
        return {"heading": block.text}
    if isinstance(block, Line):
        return block._asdict()
    return block._asdict() | {"rows": [list(map(_cell, row)) for row in block.rows]}


def _cell(cell: Cell) -> Any:
    if isinstance(cell, Figure):
        return {"text": str(cell), "bounds": cell.bounds, **cell.estimate} if cell.estimate else "-"
    return cell
