"""What the app asks for in order to show runs and their cases."""

from collections.abc import Callable

from aiohttp import web
from pydantic_core import from_json, to_json

from evalfw.results.browsing.listing import Found, Listing, Order, Query, Texts, find, placed
from evalfw.results.browsing.shown import shortened
from evalfw.results.sections import Json
from evalfw.store import Store
from evalfw.workflows.viewer.pages import Pages, check_row
from evalfw.workflows.viewer.run_list import list_runs, previous_run
from evalfw.workflows.viewer.server import Routes

_USUAL_ROWS = 50
_MOST_ROWS = 200
_LARGEST_LISTED_LINE = 200_000


class Reading:
    def __init__(self, store: Store, on_open: Callable[[Listing, int], None]) -> None:
        """`on_open` is told of each row that is opened, and so shown with its verdicts."""
        self._store = store
        self._on_open = on_open
        self._pages = Pages(store)

    def routes(self) -> Routes:
        return {
            ("GET", "/runs"): self._runs,
            ("GET", "/page"): self._page,
            ("GET", "/cases"): self._cases,
            ("GET", "/case"): self._case,
        }

    async def _runs(self, request: web.BaseRequest) -> Json:
        return list_runs(self._store, request.query.get("q", ""), int(request.query.get("start", 0)))

    async def _page(self, request: web.BaseRequest) -> Json:
        page_id = request.query["run"]
        page = await self._pages.page(page_id)
        runs = [run for run in self._store.runs_named(page_id) if run.id == page_id]
        previous = previous_run(self._store, runs[0]) if runs else None
        return {"page": page.shown, "is_working": page.is_being_made, "previous": previous}

    async def _cases(self, request: web.BaseRequest) -> bytes:
        given = request.query
        query = Query(
            job=_job_in(request),
            judge=given.get("judge", ""),
            outcome=given.get("outcome", ""),
            selection=given.get("selection", ""),
            words=given.get("q", ""),
            order=Order(given.get("order", Order.WORST)),
        )
        listings = self._pages.listings(given["run"])
        start = int(given.get("start", 0))
        count = min(_MOST_ROWS, int(given.get("count", _USUAL_ROWS)))
        total, page = find(listings, query, start, count)
        lines = []
        for found in page:
            line = listings[found.job].line(found.row, {})
            if len(line) > _LARGEST_LISTED_LINE:  # A row shows only the start of each text.
                line = to_json(shortened(from_json(line)))
            lines.append(placed(line, listings[found.job], found))
        return b'{"total":%d,"lines":[%b]}' % (total, b",".join(lines))

    async def _case(self, request: web.BaseRequest) -> bytes:
        found = Found(_job_in(request), int(request.query["row"]))
        listing = self._pages.listings(request.query["run"])[found.job]
        check_row(listing, found.row)
        self._on_open(listing, found.row)
        texts: Texts = {}
        line = placed(listing.line(found.row, texts), listing, found)
        return b'{"line":%b,"texts":%b}' % (line, to_json(texts))


def _job_in(request: web.BaseRequest) -> int | None:
    return int(job) if (job := request.query.get("job")) else None
