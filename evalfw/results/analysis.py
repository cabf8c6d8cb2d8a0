"""Reads a run's records once, and lets each feature make its sections of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from evalfw.results.browsing.shown import favours_b
from evalfw.results.estimates import Estimates, Slices
from evalfw.results.judges import JudgeCounter
from evalfw.results.lines import ResultLine, lines_of
from evalfw.results.measurements import Measurements
from evalfw.results.metrics import MetricCatalogue
from evalfw.results.scores import mean_score
from evalfw.results.sections import Section
from evalfw.results.summary import RunSummary
from evalfw.results.target import TrialCounter
from evalfw.store import Record, Run, Store


class Row(NamedTuple):
    """One record, once it has been measured."""

    record: Record
    cluster: int
    lines: Sequence[ResultLine]
    number: int
    """In the run, from 0."""


class Analysis:
    """A feature overrides what it needs. The methods are called in this order."""

    file_names: ClassVar[Sequence[str]] = ()
    """All that `files` might give."""

    def __init__(self, reader: RunReader) -> None:
        self.reader = reader
        self.run = reader.run

    @property
    def reads_rows(self) -> bool:
        """Whether this run is one for which `add` has anything to do."""
        return False

    def add(self, row: Row) -> None:
        pass

    def sections(self, summary: RunSummary) -> Iterable[Section]:
        """`summary` has the sections of the analyses before this one."""
        return ()

    def files(self) -> Iterable[tuple[str, Iterable[bytes]]]:
        return ()

    def cache(self) -> None:
        """Saves in the store what spares a later command from reading the records again."""

    def keep(self, summary: RunSummary) -> RunSummary:
        """Saves what later runs will want. It is called when a run ends, and not when its report is written again."""
        return summary


class RunReader:
    def __init__(
        self, run: Run, store: Store, catalogue: MetricCatalogue, analyses: Sequence[type[Analysis]], kind: str = "run"
    ) -> None:
        """`kind` is what the run's report calls it."""
        self._kind = kind
        self.run = run
        self.store = store
        self.catalogue = catalogue
        self.metrics = catalogue.of(run, store)
        self.measurements = Measurements(run, store, self.metrics)
        self._judges = {name: JudgeCounter(name, info, favours_b=favours_b(run)) for name, info in run.judges.items()}
        self._trials = TrialCounter()
        self.analyses = [analysis(self) for analysis in analyses]

    def rows(self) -> Iterator[Row]:
        """Reads the records. This or `read` is called once, before `summary`."""
        reading = [analysis for analysis in self.analyses if analysis.reads_rows]
        for number, record in enumerate(self.store.records(self.run)):
            row = Row(record, self.measurements.add(record), lines_of(record, self.run.judges), number)
            self._count(row)
            for analysis in reading:
                analysis.add(row)
            yield row

    def read(self) -> RunSummary:
        for _ in self.rows():
            pass
        return self.summary()

    def summary(self) -> RunSummary:
        run, measurements = self.run, self.measurements
        judges = [
            counter.summary(measurements.series.get(mean_score(name, run.judges[name].bounds), ()), self.store)
            for name, counter in self._judges.items()
        ]
        estimates = Estimates(self.metrics.metrics, measurements.estimates())
        sections = (self._trials.summary(run), estimates, *judges, Slices.of(run, measurements))
        summary = RunSummary(run, self.store.folder, self._kind, sections)
        for analysis in self.analyses:
            summary = summary.adding(*analysis.sections(summary))
        return summary

    def analysis[A: Analysis](self, kind: type[A]) -> A | None:
        return next((analysis for analysis in self.analyses if isinstance(analysis, kind)), None)

    def _count(self, row: Row) -> None:
        record = row.record
        for line in row.lines:
            if line.judge:
                self._judges[line.judge].add(row.number, record, line.judgments)
        for judgment in record.judgments:
            for call in judgment.calls():
                self._judges[judgment.judge].calls.add(call)
        if record.trial:
            self._trials.add(row.number, record.trial)
