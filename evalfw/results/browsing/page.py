"""All that a browser shows of a summary, apart from its cases."""

from typing import Any

from evalfw.results.blocks import Block, Cell, Count, Figure, Heading, Line
from evalfw.results.browsing.listing import Listings
from evalfw.results.sections import Json, as_json
from evalfw.results.summary import RunSummary, Summary
from evalfw.results.sweep import SweepSummary, settings_in_words


def page_json(summary: Summary, listings: Listings) -> Json:
    blocks = summary.warnings_and_blocks(is_brief=False)
    runs = [each.run for each in summary.runs]
    page = {
        "id": summary.id,
        "kind": summary.kind,
        "dataset": runs[0].dataset.name if runs else "",
        "headline": as_json(list(summary.answers())),
        "blocks": list(map(_block, blocks)),
        "charts": [{"kind": kind, "title": title, **data} for kind, title, data in summary.charts()],
        "listings": [{"job": job} | listing.about() for job, listing in listings.items()],
    }
    if isinstance(summary, SweepSummary):
        page["jobs"] = {run.job: {"run": run.id, "settings": settings_in_words(run.varied)} for run in runs}
    elif isinstance(summary, RunSummary) and (run := summary.run).sweep:
        page["in_sweep"] = {"id": run.sweep, "job": run.job, "settings": settings_in_words(run.varied)}
    return page


def _block(block: Block) -> Json:
    if isinstance(block, Heading):
        return {"heading": block.text}
    if isinstance(block, Line):
        return dict(as_json(block))
    return block._asdict() | {"rows": [list(map(_cell, row)) for row in block.rows]}


def _cell(cell: Cell) -> Any:
    if isinstance(cell, Figure):
        return {"text": str(cell), "bounds": cell.bounds, **cell.estimate} if cell.estimate else "-"
    return as_json(cell) if isinstance(cell, Count) else cell
