"""The pages of a store's runs, sweeps and comparisons, each worked out again only when it is out of date."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from evalfw.core.errors import ConfigError
from evalfw.core.records import Charge
from evalfw.features.comparison.changed_cases import ChangedCases
from evalfw.features.comparison.flips import Side, StoredRun
from evalfw.features.comparison.kept_scores import scorecard_of
from evalfw.features.comparison.two_runs import Comparison
from evalfw.results.analysis import RunReader
from evalfw.results.browsing.index import RunListing, read_contents
from evalfw.results.browsing.listing import Listing, Listings
from evalfw.results.browsing.page import page_json
from evalfw.results.files import keep_page, write_index
from evalfw.results.lookup import Found, found_by_id
from evalfw.results.sections import Json
from evalfw.results.sweep import SweepSummary
from evalfw.store import Run, Store, status_of
from evalfw.store.pages import Version, page_file, version_of
from evalfw.workflows.catalogue import METRICS, workflow_of
from evalfw.workflows.compare import comparison_of, listing_of
from evalfw.workflows.viewer.slow_work import SlowWork

_FRESH_WHILE_RUNNING_S = 5
_COMPARISONS_KEPT = 3


class Page(NamedTuple):
    shown: Json | None
    """It may be out of date, or missing, while a new one `is_being_made`."""
    is_being_made: bool = False


class _Compared(NamedTuple):
    versions: list[Version]
    page: Json
    listings: Listings


class Pages:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._making = SlowWork[Json]()
        self._comparing = SlowWork[Comparison]()
        self._comparisons: dict[str, _Compared] = {}

    async def page(self, page_id: str) -> Page:
        if ".." in page_id:
            return await self._comparison(page_id)
        found = _stored(self._store, page_id)
        kept, is_current = self._kept(page_id, found)
        if is_current:
            return Page(kept)
        key = page_id, *self._versions(found.runs)
        made = await self._making.result(key, partial(_make_page, self._store.folder, page_id))
        return Page(made or kept, is_being_made=made is None)

    def listings(self, page_id: str) -> Listings:
        """Of a page that has been shown."""
        if compared := self._comparisons.get(page_id):
            return compared.listings
        _, runs, sweep = _stored(self._store, page_id)
        return {run.job if sweep else None: shown_listing(run, self._store) for run in runs}

    def _versions(self, runs: list[Run]) -> list[Version]:
        return [version_of(run, self._store.folder) for run in runs]

    def _kept(self, page_id: str, found: Found) -> tuple[Json | None, bool]:
        """The page as the store has it, and whether that is up to date."""
        path = page_file(self._store.folder, page_id)
        indexes = [read_contents(run, self._store) for run in found.runs]
        with suppress(OSError, ValueError, LookupError):
            kept = from_json(path.read_bytes())
            if all(indexes):
                is_running = any(run.status == "running" for run in found.runs)
                is_behind = is_running and time.time() - path.stat().st_mtime > _FRESH_WHILE_RUNNING_S
                is_same = kept["versions"] == self._versions(found.runs) == [each.version for each in indexes if each]
                return kept["page"], is_same and not is_behind
        return None, False

    async def _comparison(self, page_id: str) -> Page:
        runs = runs_of_page(self._store, page_id)
        versions = self._versions(runs)
        kept = self._comparisons.get(page_id)
        if kept and kept.versions == versions:
            return Page(kept.page)
        made = await self._comparing.result((page_id, *versions), partial(_compare, self._store.folder, *runs))
        if made is None:
            return Page(kept.page if kept else None, is_being_made=True)
        earlier, later = (shown_listing(run, self._store) for run in runs)
        listings: Listings = {None: ChangedCases(made.pairing, earlier, later)}
        self._comparisons.pop(page_id, None)
        self._comparisons[page_id] = _Compared(versions, page_json(made, listings), listings)
        if len(self._comparisons) > _COMPARISONS_KEPT:
            del self._comparisons[next(iter(self._comparisons))]
        return Page(self._comparisons[page_id].page)


def _stored(store: Store, name: str) -> Found:
    try:
        return found_by_id(store, name)
    except ConfigError:
        raise ConfigError(f"This store has no run {name}. It may have been deleted.") from None


def shown_listing(run: Run, store: Store) -> RunListing:
    """Of a run whose page has been shown, and which therefore has an index."""
    if (contents := read_contents(run, store)) is None:
        raise ConfigError(f"{run.id} has changed. Reload the page.")
    return RunListing(run, store, contents)


def check_row(listing: Listing, row: int) -> None:
    if not 0 <= row < len(listing):
        raise LookupError("there is no such case")


def runs_of_page(store: Store, page_id: str) -> list[Run]:
    """The run with this id, or the two runs of the comparison `A..B`."""
    return [_one_run(store, run_id) for run_id in page_id.split("..", 1)]


def _one_run(store: Store, run_id: str) -> Run:
    _, runs, sweep = _stored(store, run_id)
    if sweep:
        raise ConfigError(f"{run_id} is a sweep. Choose one of its jobs.")
    return runs[0]


def _make_page(folder: Path, page_id: str) -> Json:
    """A job's page is made with its whole sweep's, which adds figures to it, such as a pooled nDCG."""
    with closing(Store(folder)) as store:
        _, runs, sweep = found_by_id(store, page_id)
        if runs[0].sweep:
            whole = found_by_id(store, runs[0].sweep)
            if any(run.id == page_id for run in whole.runs):  # A child run may have taken its place.
                _, runs, sweep = whole
        workflow = workflow_of(runs[0].mode)
        jobs = [write_index(_reader_of(run, store)) for run in runs]
        pages = {}
        if sweep:
            pages[sweep.id] = keep_page(SweepSummary.of(sweep, folder, jobs, workflow.sweep_analyses), jobs)
        pages |= {job.summary.id: keep_page(job.summary, [job]) for job in jobs}
        return pages[page_id]


def _reader_of(run: Run, store: Store) -> RunReader:
    """A run that is going on has no conclusions yet, and its calls in flight are not broken off."""
    workflow, status = workflow_of(run.mode), status_of(run, store.folder)
    if status == "running":
        so_far = replace(run, stopped_by="It is still running. Reload for its latest results.", unrecorded=Charge())
        return RunReader(so_far, store, METRICS, [], workflow.title)
    if status == "interrupted":
        run = replace(run, stopped_by=f"It was interrupted. `evalfw resume {run.sweep_or_own_id}` finishes it.")
    return workflow.reader(run, store)


def _compare(folder: Path, *runs: Run) -> Comparison:
    with closing(Store(folder)) as store:
        for run in runs:
            listing_of(run, store)
        return comparison_of(*(Side(scorecard_of(run, store, METRICS), StoredRun(store, run)) for run in runs))
