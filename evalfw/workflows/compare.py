"""Compares the scores of two stored runs or baseline files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalfw.core.errors import ConfigError
from evalfw.core.job import USUAL_STORE
from evalfw.features.calibration.difference import corrected_differences
from evalfw.features.calibration.differing import PairedRuns, StoredRun
from evalfw.features.comparison.flips import Side
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.comparison.scorecard_file import read_scorecard
from evalfw.features.comparison.two_runs import Comparison
from evalfw.results import folder
from evalfw.results.files import Report, write_pages
from evalfw.results.lookup import find_run
from evalfw.workflows.catalogue import METRICS


def compare_scores(first: str, second: str, store_folder: Path | None, out: Path | None) -> Report:
    with _side(first, store_folder) as (a, stored_a), _side(second, store_folder) as (b, stored_b):
        comparison = Comparison.of(a, b)
        if stored_a and stored_b:
            corrected = corrected_differences(_paired(a, stored_a, b, stored_b))
            comparison = replace(comparison, sections=[*comparison.sections, *corrected])
    stored = stored_b or stored_a
    home = stored.store.folder if stored else store_folder or USUAL_STORE
    out = out or home / "comparisons" / comparison.id
    folder.claim(out, comparison.id, home)
    return write_pages(comparison, out)


@contextmanager
def paired_runs(first: str, second: str, store_folder: Path | None) -> Iterator[PairedRuns]:
    """As a comparison pairs them, so that people are asked about the very cases that it takes."""
    with _side(first, store_folder) as (a, stored_a), _side(second, store_folder) as (b, stored_b):
        if not (stored_a and stored_b):
            file = second if stored_a else first
            raise ConfigError(f"{file} is a baseline file, which has no text to show to people. Name its run.")
        yield _paired(a, stored_a, b, stored_b)


def _paired(a: Side, stored_a: StoredRun, b: Side, stored_b: StoredRun) -> PairedRuns:
    return PairedRuns(stored_a, stored_b, Pairing(a.card, b.card, pools=False))


@contextmanager
def _side(reference: str, store_folder: Path | None) -> Iterator[tuple[Side, StoredRun | None]]:
    if Path(reference).is_file():
        yield Side(read_scorecard(Path(reference), "nor a run's folder"), None), None
        return
    with find_run(reference, store_folder) as (store, run):
        card = Scorecard.of(run, store, METRICS)
        yield Side(card, lambda position: store.repeats_at(run, position)[0]), StoredRun(store, run)
