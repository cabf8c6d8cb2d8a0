"""Looks for a fall in each judge's values, and for its cause."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from evalfw.features.drift.section import Drift, FallFound, NoFall
from evalfw.features.drift.settings import DriftSettings
from evalfw.features.drift.times import read_times
from evalfw.features.query_log.clusters import REPEAT_GROUPS
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.metrics import Metric
from evalfw.results.scores import ABSTENTION_RATE
from evalfw.results.sections import Section
from evalfw.results.summary import RunSummary
from evalfw.stats.means import scaled

if TYPE_CHECKING:
    from evalfw.features.drift.stream import Stream

LEVEL = 0.05
"""The chance of ever raising a false alarm on a steady stream, which all the tests of a run share."""
_WATCHED = ("pass_rate", "mean", ABSTENTION_RATE)
_FEWEST_QUESTIONS = 100


class Drifts(Analysis):
    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._times_of_cases = read_times(self.run, reader.store)
        self.times: list[float] = []
        """Of each record."""
        self._positions: list[int] = []

    @property
    def reads_rows(self) -> bool:
        return True

    def add(self, row: Row) -> None:
        self.times.append(self._times_of_cases[row.record.position])
        self._positions.append(row.record.position)

    @cached_property
    def clusters(self) -> Sequence[int]:
        """A few questions that are asked all along, as a monitor's are, test the app anew each time."""
        clusters = self.reader.measurements.design.clusters
        are_few_questions = REPEAT_GROUPS in self.run.dataset.details and len(set(clusters)) < _FEWEST_QUESTIONS
        return self._positions if are_few_questions else clusters

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        streams = {judge: self._streams(judge) for judge in self.run.scoring_judges}
        level = LEVEL / max(1, sum(map(len, streams.values())))
        for judge, watched in streams.items():
            falls = [found for metric, stream in watched.items() if (found := self._fall(metric, stream, level))]
            found = min(falls, key=lambda each: not each.is_lasting, default=None)
            passes = next(iter(watched.values()))
            points = passes.points() if len(passes) else []
            yield Drift(judge, len(passes), found, passes.could_show_fall(level), points, self._why_not_rejudged(judge))
        yield NoFall()

    def _streams(self, judge: str) -> dict[Metric, Stream]:
        """The pass rate first. A mean that says no more than it does is not tested a second time."""
        from evalfw.features.drift.stream import Stream  # It needs NumPy and SciPy.

        measurements = self.reader.measurements
        metrics = [each for name in _WATCHED for each in measurements.series if each == Metric(judge, name)]
        streams = {each: Stream.of(each, measurements.series[each], self.times, self.clusters) for each in metrics}
        return {
            each: stream for each, stream in streams.items() if each.name != "mean" or not stream.is_passes_and_fails
        }

    def _fall(self, metric: Metric, whole: Stream, level: float) -> FallFound | None:
        from evalfw.features.drift.causes import Causes, change_by_mix, change_by_recheck
        from evalfw.features.drift.history import latest_fall

        if (episode := latest_fall(whole, level)) is None:
            return None
        stream, fall = episode.stream, episode.fall
        before, since = stream[: fall.earliest], stream[fall.latest :]

        rejudged = None
        if (recheck := self.run.rechecks.get(metric.judge)) and metric.name != ABSTENTION_RATE:
            merits = self._merits(metric, list(recheck.scores.values()))
            rejudged = change_by_recheck(dict(zip(recheck.scores, merits, strict=True)), before, since)
        mix = change_by_mix(stream[: fall.start], stream[fall.start :], self.reader.measurements.design)
        reach = metric.span * metric.better.sign
        return FallFound(
            metric=metric,
            since=episode.since,
            earliest=float(stream.times[fall.earliest]),
            latest=float(stream.times[min(fall.latest, len(stream) - 1)]),
            before=metric.worst + reach * fall.before,
            after=metric.worst + reach * fall.after,
            change=scaled(fall.change, reach),
            records_since=stream.rows[fall.start :].tolist(),
            rows_before=before.rows.tolist(),
            rows_since=since.rows.tolist(),
            causes=Causes(fall.change["value"], mix, rejudged),
            recovered=episode.recovered,
            cycle=episode.cycle,
        )

    def _merits(self, metric: Metric, scores: Sequence[float]) -> list[float]:
        info = self.run.judges[metric.judge]
        return [info.share_of(score) if metric.name == "mean" else float(score >= info.threshold) for score in scores]

    def _why_not_rejudged(self, judge: str) -> str:
        if recheck := self.run.rechecks.get(judge):
            return recheck.error or "no earlier output could be judged again"
        if not self.run.judges[judge].model:
            return "it calls no model"
        if self.run.section(DriftSettings).recheck == 0:
            return "drift.recheck is 0"
        return f"that takes model calls: run `evalfw drift {self.run.id}`"
