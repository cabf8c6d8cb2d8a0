"""Sums up a search, and adds each query's figures to its line of results."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evalfw.features.ranking.grading import hits_of
from evalfw.features.ranking.metrics import QRELS, RankingMetrics, grader_in_words
from evalfw.features.ranking.qrels import forget_qrels
from evalfw.features.ranking.section import Graded, GradeSources, Ranking
from evalfw.features.ranking.trec_files import qrels_lines, run_lines
from evalfw.pieces.formats.trec import trec_id
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.blocks import plural
from evalfw.results.estimates import Estimates
from evalfw.results.lines import ResultLine
from evalfw.results.metrics import ERROR, Metric
from evalfw.results.remarks import Notes
from evalfw.results.sections import Section, Selection
from evalfw.results.summary import RunSummary
from evalfw.store import Record


def _measurer_of(reader: RunReader) -> RankingMetrics:
    return next(each for each in reader.metrics.measurers if isinstance(each, RankingMetrics))


class MatchingIds(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if mismatch := _measurer_of(self.reader).mismatch:
            yield mismatch


class Searches(Analysis):
    file_names = ("run.trec", "qrels.trec")

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        forget_qrels()  # Each stored case has its own grades by now.
        self._measurer = _measurer_of(reader)
        self._grading = self._measurer.grading
        self._metrics_of: defaultdict[str, list[Metric]] = defaultdict(list)
        for metric in self._measurer.metrics:
            self._metrics_of[metric.judge].append(metric)
        self._queries = array("I")
        """The numbers of the records for which the search was run."""
        self._empty = 0
        self._hits: Counter[str] = Counter()
        """For each grader, down to the deepest cut-off."""
        self._unjudged: Counter[str] = Counter()
        self._by_people = self._by_earlier_judge = self._filled = 0
        self._outdated = self._queries_with_no_qrels = 0

    @property
    def reads_rows(self) -> bool:
        return self._measurer.is_search

    def add(self, row: Row) -> None:
        record = row.record
        if record.trial is None:
            return
        depth = min(len(hits_of(record)), self._measurer.cutoffs[-1])
        self._queries.append(row.number)
        if not depth:
            self._empty += 1
        if self._grading.covers(record):
            self._count_sources(record, depth)
        for line in row.lines:
            if line.judge and record.hits:
                self._hits[line.judge] += depth
                self._unjudged[line.judge] += sum(not each.status.is_decided for each in line.judgments[:depth])
            self._annotate(line, record)

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if self._measurer.graders:
            [estimates] = summary.all(Estimates)
            first, *others = (self._graded(grader, estimates) for grader in self._measurer.graders)
            yield Ranking([first, *(each for each in others if each.queries.records or self._hits[each.judge])])
            yield Notes(list(self._notes()))

    def files(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        if self._measurer.is_search:
            yield "run.trec", (line for record in self._first_repeats() for line in run_lines(self.run, record))
            if self.run.judges:
                records = self._first_repeats()
                yield (
                    "qrels.trec",
                    (line for record in records for line in qrels_lines(self.run, self._grading, record)),
                )

    def _count_sources(self, record: Record, depth: int) -> None:
        case, fill = record.case, self._grading.fill
        verdicts = record.latest(fill) if fill else []
        self._hits[QRELS] += depth
        if not case.qrels:
            self._queries_with_no_qrels += 1
        for rank, hit in enumerate(hits_of(record)[:depth]):
            if not self._grading.lacks_grade(case, hit):
                if trec_id(hit.id) in (case.judges_grades or ()):
                    self._by_earlier_judge += 1
                else:
                    self._by_people += 1
            elif fill and record.hits and verdicts[rank].status.is_decided:
                self._filled += 1
            elif not fill and self._grading.is_outdated(case, hit):
                self._by_earlier_judge += 1
                self._outdated += 1
            else:
                self._unjudged[QRELS] += 1

    def _notes(self) -> Iterator[str]:
        if self._outdated:
            yield (
                f"The qrels have a judge's grades for {plural(self._outdated, 'hit')} whose text has changed since. "
                "They still count here; retrieval.fill=JUDGE would ask again."
            )
        if self._queries_with_no_qrels:
            yield (
                f"The qrels lack {self._queries_with_no_qrels:,} of the queries. Their nDCG, recall and MAP are "
                "against their own hits, which flatters them, until they are compared with another run."
            )

    def _annotate(self, line: ResultLine, record: Record) -> None:
        qrels, series = record.case.qrels, self.reader.measurements.series
        grader = QRELS if self._grading.covers(record) else line.judge
        values = {metric.name: series[metric][-1] for metric in self._metrics_of[grader]}
        figures = {name: round(value, 6) for name, value in values.items() if value > ERROR}
        line.annotate({"retrieval": figures})
        if figures:
            line.rate(next(iter(figures.values())))
        if qrels and record.hits:
            for rank, hit in enumerate(record.hits, start=1):
                line.annotate({"qrel": qrels.get(trec_id(hit.id))}, rank)

    def _graded(self, grader: str, estimates: Estimates) -> Graded:
        metrics, hits = self._metrics_of[grader], max(1, self._hits[grader])
        series = self.reader.measurements.series[metrics[0]]
        name = grader_in_words(grader)
        measured = array("I", (number for number, value in enumerate(series) if value > ERROR))
        left_out = array("I", (number for number in self._queries if not series[number] > ERROR))
        sources = None
        if grader == QRELS and (self._grading.fill or self._by_earlier_judge):
            shares = self._by_people / hits, self._by_earlier_judge / hits, self._filled / hits
            sources = GradeSources(self._grading.fill, *shares)
        return Graded(
            judge=grader,
            estimates={metric.name: estimates.found[metric] for metric in metrics if metric in estimates.found},
            queries=Selection(f"{grader}:queries", f"Queries graded by {name}", grader, measured),
            left_out=Selection(f"{grader}:left-out-queries", f"Queries not graded by {name}", grader, left_out),
            empty_share=self._empty / max(1, len(self._queries)),
            unjudged_share=self._unjudged[grader] / hits,
            sources=sources,
        )

    def _first_repeats(self) -> Iterator[Record]:
        return (record for record in self.reader.store.records(self.run) if not record.case.repeat)
