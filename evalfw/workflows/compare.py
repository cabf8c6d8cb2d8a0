"""Compares the scores of two stored runs or baseline files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalfw.core.job import USUAL_STORE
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
        comparison = Comparison.of(a, b)
    home = store_of_b or store_of_a or store_folder or USUAL_STORE
    out = out or home / "comparisons" / comparison.id
    folder.claim(out, comparison.id, home)
    return write_pages(comparison, out)


@contextmanager
def _side(reference: str, store_folder: Path | None) -> Iterator[tuple[Side, Path | None]]:
    if Path(reference).is_file():
        yield Side(read_scorecard(Path(reference), "nor a run's folder"), None), None
        return
    with find_run(reference, store_folder) as (store, run):
        card = Scorecard.of(run, store, METRICS)
        yield Side(card, (store, run)), store.folder
