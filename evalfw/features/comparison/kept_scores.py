"""Keeps a run's scores in the store as its results are written, so that a comparison need not read its text."""

from contextlib import suppress
from datetime import date
from functools import cached_property

from pydantic_core import to_json

from evalfw.features.app_usage.metrics import DOLLARS
from evalfw.features.comparison.scorecard import CaseScorer, CaseScores, Scorecard
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.metrics import MetricCatalogue
from evalfw.store import Record, Run, Store, from_stored
from evalfw.store.pages import save, scores_file, version_without_labels


class KeptScores(Analysis):
    """The file has the run's version on its first line, and then a line for each case."""

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._repeats: list[Record] = []
        self._lines = bytearray(_first_line(self.run))

    @cached_property
    def _scorer(self) -> CaseScorer:
        """Making it may read the whole dataset, which an unfinished run is spared."""
        return CaseScorer(self.run, self.reader.store, self.reader.metrics)

    @property
    def reads_rows(self) -> bool:
        return self.run.status == "finished"

    def add(self, row: Row) -> None:
        self._repeats.append(row.record)
        if len(self._repeats) == row.record.repeats:
            self._lines += to_json(self._scorer.score(self._repeats)) + b"\n"
            self._repeats = []

    def cache(self) -> None:
        if self.reads_rows:
            save(scores_file(self.reader.store.folder, self.run), bytes(self._lines))
        self._lines.clear()


def scorecard_of(run: Run, store: Store, catalogue: MetricCatalogue) -> Scorecard:
    with suppress(OSError, ValueError):
        if card := _kept_card(run, store, catalogue):
            return card
    return Scorecard.of(run, store, catalogue)


def _kept_card(run: Run, store: Store, catalogue: MetricCatalogue) -> Scorecard | None:
    file = scores_file(store.folder, run)
    with file.open("rb") as lines:
        if lines.readline() != _first_line(run):
            return None
        cases = dict(from_stored(tuple[str, CaseScores], line) for line in lines)
    if len(cases) != run.dataset.size:  # A crash may have cut the file short.
        return None
    card = CaseScorer(run, store, catalogue.of(run, store)).card(cases)
    # List prices change, and the costs of two runs compare only at the same prices.
    is_from_today = date.fromtimestamp(file.stat().st_mtime) == date.today()
    return card if is_from_today or not _has_costs(card) else None


def _has_costs(card: Scorecard) -> bool:
    return DOLLARS in card.metrics and card.estimate(DOLLARS) is not None


def _first_line(run: Run) -> bytes:
    return version_without_labels(run).encode() + b"\n"
