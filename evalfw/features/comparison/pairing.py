"""Pairs two runs' cases by id, and finds how each metric differs."""

import math
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from evalfw.features.comparison.pooling import add_pooled_metrics
from evalfw.features.comparison.scorecard import Scorecard, Source, has_source
from evalfw.features.ranking.metrics import QRELS, is_ranking
from evalfw.results.design import SampleDesign
from evalfw.results.metrics import Metric
from evalfw.results.reducers import MEAN, Pair, Rows
from evalfw.results.sections import Json
from evalfw.stats.paired import Change, Difference, Widened


class Compared(NamedTuple):
    metric: Metric
    a: float
    difference: Change
    """B less A."""
    cases: int

    @property
    def b(self) -> float:
        return self.a + self.difference.value

    @property
    def scale(self) -> float:
        """What a tolerance is a share of. Where the scale has no top, one outlier must not widen it."""
        return self.a - self.metric.bounds[0] if self.metric.is_open_ended else self.metric.span

    def json(self) -> Json:
        named = {"judge": self.metric.judge, "measure": self.metric.name, "cases": self.cases}
        return named | {"a": self.a, "b": self.b, "difference": self.difference.estimate()}


class Pairing:
    """Groups, weights and slices are B's."""

    def __init__(self, a: Scorecard, b: Scorecard, *, pools: bool = True, widening: float = 1) -> None:
        """`widening` is for a side that stopped early."""
        self.a, self.b = a, b
        self._widening = widening
        self.not_compared = incomparable(a.sources, b.sources)
        self.ids: list[str] = []
        self.in_a, self.in_b = array("I"), array("I")
        """The number that each paired case has on that side."""
        self.only_b: list[str] = []
        self.changed: list[str] = []
        unmatched = a.cases.numbers()
        for in_b, name in enumerate(b.cases.ids):
            if (in_a := unmatched.pop(name, None)) is None:
                self.only_b.append(name)
            elif self._is_same_case(name, in_a, in_b):
                self.ids.append(name)
                self.in_a.append(in_a)
                self.in_b.append(in_b)
            else:
                self.changed.append(name)
        self.only_a = list(unmatched)
        if pools:
            for judge in b.sources.keys() - self.not_compared.keys():
                add_pooled_metrics([a, b], judge)
        self.metrics = self._shared_metrics()
        self.design = SampleDesign(b.config["dataset"].get("slices", ()))
        for number in self.in_b:
            self.design.add(b.cases.groups[number], b.cases.weights[number], b.cases.slices[number])

    def pairs(self, metric: Metric, rows: Rows = None) -> Iterator[Pair]:
        """For each paired case, or each one at `rows`, its value in A and in B. None where either has none."""
        of_a, of_b = self.a.values(metric), self.b.values(metric)
        for row in range(len(self.ids)) if rows is None else rows:
            before, after = of_a[self.in_a[row]], of_b[self.in_b[row]]
            yield None if math.isnan(before + after) else (before, after)

    def scored_pairs(self, metric: Metric) -> Iterator[tuple[str, float, float]]:
        """The id, the value in A and the value in B of each case that has both values."""
        return ((name, *pair) for name, pair in zip(self.ids, self.pairs(metric), strict=True) if pair)

    def compare(self, metric: Metric, rows: Rows = None) -> Compared | None:
        pairs, design = list(self.pairs(metric, rows)), self.design
        cases = len(pairs) - pairs.count(None)
        if metric.reduce is not MEAN:
            pairs, design = self._of_each_repeat(metric, rows)
            rows = None
        before = metric.reduce.estimate((pair[0] if pair else None for pair in pairs), design, metric.bounds, rows)
        if before is None:
            return None
        change = metric.reduce.difference(pairs, design, metric.span, rows)
        if self._widening > 1:
            change = Widened(change, self._widening)
        return Compared(metric, before["value"], change, cases)

    def differences(self) -> list[Compared]:
        return [found for metric in self.metrics if (found := self.compare(metric))]

    def improvement(self, metric: Metric, pairs: Iterable[Pair]) -> Difference:
        """The mean difference, with its sign set so that a loss is below zero whichever way the metric runs."""
        if metric.better.sign < 0:
            pairs = ((pair[1], pair[0]) if pair else None for pair in pairs)
        return MEAN.difference(pairs, self.design, metric.span)

    def _of_each_repeat(self, metric: Metric, rows: Rows) -> tuple[list[Pair], SampleDesign]:
        """Where the sides have different numbers of repeats, each side's are taken round until they come out even."""
        pairs: list[Pair] = []
        design = SampleDesign()
        a, b = self.a.cases, self.b.cases
        for row, pair in zip(range(len(self.ids)) if rows is None else rows, self.pairs(metric, rows), strict=True):
            if pair is None:
                continue
            name, in_b = self.ids[row], self.in_b[row]
            before = a.details_of(name).repeats.get(str(metric)) or [pair[0]]
            after = b.details_of(name).repeats.get(str(metric)) or [pair[1]]
            count = math.lcm(len(before), len(after))
            for number in range(count):
                pairs.append((before[number % len(before)], after[number % len(after)]))
                design.add(b.groups[in_b], b.weights[in_b] / count, is_repeat=number > 0)
        return pairs, design

    def _is_same_case(self, name: str, in_a: int, in_b: int) -> bool:
        """Its qrels may differ where both sides can be measured again."""
        a, b = self.a.cases, self.b.cases
        expected = a.details_of(name).expects
        if expected and expected != b.details_of(name).expects and self.a.sources.keys() == self.b.sources.keys():
            return False
        return a.contents[in_a] == b.contents[in_b] or a.asked(in_a) == b.asked(in_b)

    def _shared_metrics(self) -> list[Metric]:
        """By judge, with its ranking last, and then those that need no judge.

        A scale that is open at the top reaches as far as it does on either side.
        """
        shared = [
            replace(metric, bounds=max(metric.bounds, self.a.metrics[self.a.metrics.index(metric)].bounds))
            for metric in self.b.metrics
            if metric in self.a.metrics and not (has_source(metric) and metric.judge in self.not_compared)
        ]
        judges = [QRELS, *self.b.sources]
        return sorted(shared, key=lambda each: (not has_source(each), judges.index(each.judge), is_ranking(each.name)))


def incomparable(a: Mapping[str, Source], b: Mapping[str, Source]) -> dict[str, str]:
    """Why, for each judge whose scores on the two sides are not of one kind."""
    reasons = {}
    for name in {**a, **b}:
        if name not in a or name not in b:
            reasons[name] = "only one side has it"
        elif a[name].fingerprint != b[name].fingerprint:
            reasons[name] = "its rubric, model or other settings differ"
        elif a[name].filled_by and b[name].filled_by and a[name].filled_by != b[name].filled_by:
            reasons[name] = "the judge that fills their gaps has another rubric, model or other settings"
        elif name == QRELS and a[name].low != b[name].low:
            reasons[name] = f"their scale starts at {a[name].low:g} on one side and at {b[name].low:g} on the other"
        elif a[name].threshold != b[name].threshold:
            reasons[name] = (
                f"it passes from {a[name].threshold:g} on one side and from {b[name].threshold:g} on the other"
            )
    return reasons
