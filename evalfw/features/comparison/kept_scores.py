"""Keeps a run's scores in the store as its results are written, so that a comparison need not read its text."""

import gzip
import zlib
from contextlib import suppress
from datetime import date
from functools import cached_property

from pydantic_core import to_json

from evalfw.features.app_usage.metrics import DOLLARS
from evalfw.features.comparison.case_scorer import CaseScorer
from evalfw.features.comparison.case_table import CaseTable
from evalfw.features.comparison.scorecard import Scorecard, compared
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.metrics import MetricCatalogue, RunMetrics
from evalfw.store import Run, Store, from_stored
from evalfw.store.pages import save, scores_file, version_without_labels

_CASES_IN_A_LINE = 250


class KeptScores(Analysis):
    """The file has the run's version on its first line, and a `CaseTable` of some of its cases on each of the others.

    The lines are compressed, because they wait in memory until the last record has been read.
    """

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._compressed = bytearray()
        self._add_line(_first_line(self.run))

    @cached_property
    def _scorer(self) -> CaseScorer:
        """Making it may read the whole dataset, which an unfinished run is spared."""
        return CaseScorer(self.run, self.reader.store, self.reader.metrics)

    @property
    def reads_rows(self) -> bool:
        return self.run.status == "finished"

    def add(self, row: Row) -> None:
        record = row.record
        if record.position % _CASES_IN_A_LINE == 0 and record.case.repeat == 0:
            self._add_scored_cases()
        self._scorer.add_measured(record, [series[-1] for series in self.reader.measurements.series.values()])

    def cache(self) -> None:
        if self.reads_rows:
            self._add_scored_cases()
            save(scores_file(self.reader.store.folder, self.run), bytes(self._compressed))
        self._compressed.clear()

    def _add_scored_cases(self) -> None:
        if cases := self._scorer.take_cases():
            self._add_line(to_json(cases, fallback=list) + b"\n")

    def _add_line(self, line: bytes) -> None:
        self._compressed += gzip.compress(line, compresslevel=1)


def scorecard_of(run: Run, store: Store, catalogue: MetricCatalogue) -> Scorecard:
    metrics = catalogue.of(run, store)
    with suppress(OSError, EOFError, ValueError, zlib.error):
        if card := _kept_card(run, store, metrics):
            return card
    return CaseScorer(run, store, metrics).card_of(store.records(run))


def _kept_card(run: Run, store: Store, metrics: RunMetrics) -> Scorecard | None:
    file, cases = scores_file(store.folder, run), CaseTable.empty(len(compared(metrics)))
    with gzip.open(file) as lines:
        if lines.readline() != _first_line(run):
            return None
        for line in lines:
            cases.extend(from_stored(CaseTable, line))
    if len(cases) != run.dataset.size:  # A crash may have cut the file short.
        return None
    card = Scorecard.of(run, metrics, cases)
    # List prices change, and the costs of two runs compare only at the same prices.
    is_from_today = date.fromtimestamp(file.stat().st_mtime) == date.today()
    return card if is_from_today or not _has_costs(card) else None


def _has_costs(card: Scorecard) -> bool:
    return DOLLARS in card.metrics and card.estimate(DOLLARS) is not None


def _first_line(run: Run) -> bytes:
    return version_without_labels(run).encode() + b"\n"
