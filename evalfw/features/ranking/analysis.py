"""Sums up a search, and adds each query's figures to its line of results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evalfw.features.ranking.metrics import QRELS, RankingMetrics
from evalfw.features.ranking.section import Graded, Ranking
from evalfw.features.ranking.trec_files import qrels_lines, run_lines
from evalfw.pieces.formats.trec import trec_id
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.estimates import Estimates
from evalfw.results.lines import ResultLine
from evalfw.results.metrics import ERROR, Metric
from evalfw.results.sections import Section
from evalfw.results.summary import RunSummary
from evalfw.store import Record


class Searches(Analysis):
    file_names = ("run.trec", "qrels.trec")

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        [self._measurer] = [each for each in reader.metrics.measurers if isinstance(each, RankingMetrics)]
        self._metrics_of: defaultdict[str, list[Metric]] = defaultdict(list)
        for metric in self._measurer.metrics:
            self._metrics_of[metric.judge].append(metric)
        self._queries = self._empty = 0
        self._hits: Counter[str] = Counter()
        """For each grader, down to the deepest cut-off."""
        self._unjudged: Counter[str] = Counter()

    @property
    def reads_rows(self) -> bool:
        return self._measurer.is_search

    def add(self, row: Row) -> None:
        record, qrels = row.record, row.record.case.qrels
        if record.trial is None:
            return
        hits = record.hits[: self._measurer.cutoffs[-1]]
        self._queries += 1
        if not hits:
            self._empty += 1
        if qrels is not None:
            self._hits[QRELS] += len(hits)
            self._unjudged[QRELS] += sum(trec_id(hit.id) not in qrels for hit in hits)
        for line in row.lines:
            if line.judge:
                self._hits[line.judge] += len(hits)
                self._unjudged[line.judge] += sum(not each.status.is_decided for each in line.judgments[: len(hits)])
            self._annotate(line, record)

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if self._measurer.graders:
            [estimates] = summary.all(Estimates)
            graded = [self._graded(grader, estimates) for grader in self._measurer.graders]
            yield Ranking(graded, misses_the_qrels=0 < self._hits[QRELS] == self._unjudged[QRELS])

    def files(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        if self._measurer.is_search:
            yield "run.trec", (line for record in self._first_repeats() for line in run_lines(self.run, record))
            if self.run.judges:
                yield "qrels.trec", (line for record in self._first_repeats() for line in qrels_lines(self.run, record))

    def _annotate(self, line: ResultLine, record: Record) -> None:
        qrels, series = record.case.qrels, self.reader.measurements.series
        grader = line.judge if qrels is None else QRELS
        values = {metric.name: series[metric][-1] for metric in self._metrics_of[grader]}
        line.fields["retrieval"] = figures = {name: round(value, 6) for name, value in values.items() if value > ERROR}
        if figures:
            line.rate(next(iter(figures.values())))
        if qrels and record.hits:
            for part in line.fields["parts"]:
                part["qrel"] = qrels.get(trec_id(part["part"]))

    def _graded(self, grader: str, estimates: Estimates) -> Graded:
        metrics = self._metrics_of[grader]
        measured = sum(value > ERROR for value in self.reader.measurements.series[metrics[0]])
        return Graded(
            judge=grader,
            estimates={metric.name: estimates.found[metric] for metric in metrics if metric in estimates.found},
            queries=measured,
            left_out=self._queries - measured,
            empty_share=self._empty / max(1, self._queries),
            unjudged_share=self._unjudged[grader] / max(1, self._hits[grader]),
        )

    def _first_repeats(self) -> Iterator[Record]:
        return (record for record in self.reader.store.records(self.run) if not record.case.repeat)
