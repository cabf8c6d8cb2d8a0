"""Compares the scores of two stored runs or baseline files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalfw.core.errors import ConfigError
from evalfw.core.job import USUAL_STORE
from evalfw.features.calibration.difference import corrected_differences
from evalfw.features.calibration.differing import PairedRuns
from evalfw.features.comparison.flips import Side
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.comparison.scorecard_file import read_scorecard
from evalfw.features.comparison.two_runs import Comparison
from evalfw.results import folder
from evalfw.results.files import Report, write_pages
from evalfw.results.lookup import find_run
from evalfw.workflows.catalogue import METRICS


def compare_scores(first: str, second: str, store_folder: Path | None, out: Path | None) -> Report:
    with _side(first, store_folder) as (a, store_of_a), _side(second, store_folder) as (b, store_of_b):
        runs, comparison = PairedRuns.of(a, b), Comparison.of(a, b)
        if runs:
            comparison = replace(comparison, sections=[*comparison.sections, *corrected_differences(runs)])
    home = store_of_b or store_of_a or store_folder or USUAL_STORE
    out = out or home / "comparisons" / comparison.id
    folder.claim(out, comparison.id, home)
    return write_pages(comparison, out)


@contextmanager
def paired_runs(first: str, second: str, store_folder: Path | None) -> Iterator[PairedRuns]:
    """As a comparison pairs them, so that people are asked about the very cases that it takes."""
    with _side(first, store_folder) as (a, _), _side(second, store_folder) as (b, _):
        if (runs := PairedRuns.of(a, b)) is None:
            file = second if a.stored else first
            raise ConfigError(f"{file} is a baseline file, which has no text to show to people. Name its run.")
        yield runs


@contextmanager
def _side(reference: str, store_folder: Path | None) -> Iterator[tuple[Side, Path | None]]:
    if Path(reference).is_file():
        yield Side(read_scorecard(Path(reference), "nor a run's folder"), None), None
        return
    with find_run(reference, store_folder) as (store, run):
        card = Scorecard.of(run, store, METRICS)
        yield Side(card, (store, run)), store.folder
