"""What the app asks for in order to let a person label a case that they have opened."""

from dataclasses import replace

from aiohttp import web

from evalfw.core.errors import ConfigError
from evalfw.features.calibration.given import GivenLabels
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.comparison.changed_cases import ChangedCases
from evalfw.features.labelling.form import Form
from evalfw.features.labelling.labeller import Labeller
from evalfw.features.labelling.queue import is_of_traces
from evalfw.features.labelling.shown import label_json
from evalfw.results.browsing.index import RunListing
from evalfw.results.browsing.listing import Listing
from evalfw.results.lookup import found_by_id
from evalfw.results.sections import Json
from evalfw.store import Store
from evalfw.store.labels import GivenLabel
from evalfw.workflows.viewer.answers import answer_in, posted
from evalfw.workflows.viewer.pages import check_row, shown_listing
from evalfw.workflows.viewer.server import Routes


class CaseLabels:
    def __init__(self, store: Store, labeller: Labeller) -> None:
        self._store = store
        self._labeller = labeller

    def routes(self) -> Routes:
        return {("GET", "/case-labels"): self._labels, ("POST", "/case-label"): self._label}

    def opened(self, listing: Listing, row: int) -> None:
        """The case screen shows the verdicts on this row, and for a comparison those of both runs."""
        if isinstance(listing, ChangedCases):
            for side, own_row in listing.rows_behind(row):
                self.opened(side, own_row)
        elif isinstance(listing, RunListing):
            for item in _items(listing, row):
                self._labeller.sees_verdict(_judge_of(listing, row), item.key)

    async def _labels(self, request: web.BaseRequest) -> Json:
        listing, row = self._row_in(request)
        form = Form.of_run(listing.run, _judge_of(listing, row))
        items = _items(listing, row)
        labels = [label and label_json(label) for label in self._own(items, form)]
        return form.json() | {"by": self._labeller.name, "labels": labels}

    async def _label(self, request: web.BaseRequest) -> Json:
        body = await posted(request)
        listing, row = self._row_in(request)
        form = Form.of_run(listing.run, _judge_of(listing, row))
        item = {each.rank: each for each in _items(listing, row)}[body["rank"]]
        label = form.label(item, answer_in(body, form, self._labeller), self._labeller.name)
        self.opened(listing, row)  # An answer that is tried again may have been given to an earlier server.
        [kept] = self._own([item], form)
        saved = self._labeller.change(replace(label, is_private=is_of_traces(listing.run)), kept, is_picked=True)
        if saved is None:
            raise ConfigError("That label was changed elsewhere at the same moment.")
        return label_json(saved.label)

    def _own(self, items: list[Item], form: Form) -> list[GivenLabel | None]:
        given = GivenLabels(self._labeller.label_store.by_key(form.judge), form.info.needs)
        return [self._labeller.own_among(given.of(item.case, item.output, item.key)) for item in items]

    def _row_in(self, request: web.BaseRequest) -> tuple[RunListing, int]:
        run = found_by_id(self._store, request.query["run"]).runs[0]
        row = int(request.query["row"])
        listing = shown_listing(run, self._store)
        check_row(listing, row)
        return listing, row


def _judge_of(listing: RunListing, row: int) -> str:
    return listing.judges[row % len(listing.judges)]


def _items(listing: RunListing, row: int) -> list[Item]:
    """A run that is scored by its qrels alone has no judge, and so none."""
    judge = _judge_of(listing, row)
    return list(items_of(listing.record(row), judge, listing.run.judges[judge])) if judge else []
