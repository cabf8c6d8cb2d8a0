"""Sums up what the probes did to each judge's scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalfw.core.records import ASIDE, Judgment
from evalfw.features.calibration.analysis import LabelAnalysis
from evalfw.features.probes.headline import BiasesFound
from evalfw.features.probes.kinship import self_preference
from evalfw.features.probes.section import Bias, Biases
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.sections import Section, View
from evalfw.results.spots import Spot, Spots
from evalfw.results.summary import RunSummary
from evalfw.stats.means import excludes_zero, mean_of


class _Change(NamedTuple):
    """What one probe did to one output. It has no figures after an error."""

    spot: Spot
    cluster: int
    in_score: float | None = None
    in_passing: float | None = None

    @classmethod
    def of(cls, before: Judgment, after: Judgment, spot: Spot, cluster: int) -> _Change:
        if before.score is None or after.score is None:
            return cls(spot, cluster)
        return cls(spot, cluster, after.score - before.score, int(bool(after.passed)) - int(bool(before.passed)))


class SelfPreference(Analysis):
    """The one bias that takes labels, and no probe."""

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        return self._of_each_judge()

    def _of_each_judge(self) -> Iterator[Biases]:
        for judge, info in self.run.judges.items():
            if found := self._biases(judge):
                yield Biases(judge, info, found)

    def _biases(self, judge: str) -> dict[str, Bias]:
        labels = self.reader.analysis(LabelAnalysis)
        if labels and judge in labels.scores and (found := self_preference(labels.scores[judge])):
            return {"self_preference": found}
        return {}


class ProbeEffects(SelfPreference):
    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._changes = {judge: defaultdict[str, list[_Change]](list) for judge in self.run.judges}

    @property
    def reads_rows(self) -> bool:
        return bool(self._changes)

    def add(self, row: Row) -> None:
        for line in row.lines:
            for rank, judgment in enumerate(line.judgments, 1 if row.record.hits else 0):
                if judgment.score is not None:
                    self._add(judgment, (row.number, rank), row.cluster)

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        biases = list(self._of_each_judge())
        yield from biases
        yield BiasesFound.among([(View(), each) for each in biases])

    def _add(self, judgment: Judgment, spot: Spot, cluster: int) -> None:
        changes = self._changes[judgment.judge]
        for part in judgment.parts:
            if part.is_aside:
                changes[str(part.part).removeprefix(ASIDE)].append(_Change.of(judgment, part, spot, cluster))
        if self.run.judges[judgment.judge].kind == "pairwise" and judgment.parts and judgment.parts[0].part == "AB":
            first, second = judgment.parts[:2]
            changes["order"].append(_Change.of(second, first, spot, cluster))

    def _biases(self, judge: str) -> dict[str, Bias]:
        span = self.run.judges[judge].span
        found = {name: _bias(changes, span, is_noise=name == "noise") for name, changes in self._changes[judge].items()}
        return found | super()._biases(judge)


def _bias(changes: Sequence[_Change], span: float, *, is_noise: bool) -> Bias:
    """Noise has no direction, so its effect is the size of the change."""
    clusters = [each.cluster for each in changes]
    scores = [each.in_score for each in changes]
    passes = [each.in_passing for each in changes]
    if is_noise:
        scores, passes = _sizes(scores), _sizes(passes)
    cases = Spots(each.spot for each in changes if each.in_score is not None)
    errors = Spots(each.spot for each in changes if each.in_score is None)
    moved = Spots(each.spot for each in changes if each.in_score)
    least = 0 if is_noise else -1
    if (effect := mean_of(scores, clusters, least * span, span)) is None:
        return Bias(cases, errors, moved)
    is_found = effect["value"] > 0 if is_noise else excludes_zero(effect)
    return Bias(cases, errors, moved, effect, mean_of(passes, clusters, least, 1), is_found)


def _sizes(changes: Sequence[float | None]) -> list[float | None]:
    return [None if change is None else abs(change) for change in changes]
