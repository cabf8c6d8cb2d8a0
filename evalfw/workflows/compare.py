"""Compares the scores of two stored runs or baseline files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalfw.core.errors import ConfigError
from evalfw.core.job import USUAL_STORE
from evalfw.features.calibration.difference import corrected_differences
from evalfw.features.calibration.differing import PairedRuns
from evalfw.features.comparison.changed_cases import ChangedCases
from evalfw.features.comparison.flips import Side, StoredRun
from evalfw.features.comparison.kept_scores import scorecard_of
from evalfw.features.comparison.scorecard_file import read_scorecard
from evalfw.features.comparison.two_runs import Comparison
from evalfw.results import folder
from evalfw.results.browsing.index import RunListing, read_contents
from evalfw.results.browsing.listing import Listings
from evalfw.results.browsing.page import page_json
from evalfw.results.files import write_index, write_report
from evalfw.results.lookup import find_run
from evalfw.store import Run, Store
from evalfw.store.pages import version_of
from evalfw.workflows.catalogue import METRICS, workflow_of
from evalfw.workflows.recap import Recap


def compare_scores(first: str, second: str, store_folder: Path | None, out: Path | None) -> Recap:
    with _side(first, store_folder) as a, _side(second, store_folder) as b:
        comparison = comparison_of(a, b)
        home = _store_folder_of(b) or _store_folder_of(a) or store_folder or USUAL_STORE
        out = out or home / "comparisons" / comparison.id
        if (owned := folder.owner(out)) and owned.run in [side.run.id for side in (a, b) if side.run]:
            raise folder.HoldsInput(f"{out} holds the files of {owned.run}. Give the comparison another out=FOLDER.")
        folder.claim(out, comparison.id, home)
        listings: Listings = {None: ChangedCases(comparison.pairing, _listing_of_side(a), _listing_of_side(b))}
        write_report(comparison, out, listings, page_json(comparison, listings))
        return Recap.of(comparison, out)


def comparison_of(a: Side, b: Side) -> Comparison:
    runs, comparison = PairedRuns.of(a, b), Comparison.of(a, b)
    if runs:
        comparison = replace(comparison, sections=[*comparison.sections, *corrected_differences(runs)])
    return comparison


def _store_folder_of(side: Side) -> Path | None:
    return side.stored.store.folder if side.stored else None


def _listing_of_side(side: Side) -> RunListing | None:
    """None for a baseline file."""
    return listing_of(side.stored.run, side.stored.store) if side.stored else None


def listing_of(run: Run, store: Store) -> RunListing:
    """From its index, which is made now if it is missing or out of date."""
    contents = read_contents(run, store)
    if contents is None or contents.version != version_of(run, store.folder) or run.status == "running":
        contents = write_index(workflow_of(run.mode).reader(run, store)).contents
    return RunListing(run, store, contents)


@contextmanager
def paired_runs(first: str, second: str, store_folder: Path | None) -> Iterator[PairedRuns]:
    """As a comparison pairs them, so that people are asked about the very cases that it takes."""
    with _side(first, store_folder) as a, _side(second, store_folder) as b:
        if (runs := PairedRuns.of(a, b)) is None:
            file = second if a.stored else first
            raise ConfigError(f"{file} is a baseline file, which has no text to show to people. Name its run.")
        yield runs


@contextmanager
def _side(reference: str, store_folder: Path | None) -> Iterator[Side]:
    if Path(reference).is_file():
        yield Side(read_scorecard(Path(reference), "nor a run's folder"), None)
        return
    with find_run(reference, store_folder) as (store, run):
        card = scorecard_of(run, store, METRICS)
        yield Side(card, StoredRun(store, run))
