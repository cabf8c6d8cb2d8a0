"""Pairs two runs' cases by id, and finds how each measure differs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalfw.comparing.pooling import add_pooled_measures
from evalfw.comparing.scorecard import Scorecard, Source
from evalfw.core.records import Summary
from evalfw.measuring.cases import Cases
from evalfw.measuring.measures import QRELS, Measure
from evalfw.stats.paired import Difference, holm

LEVEL = 0.05


class Compared(NamedTuple):
    measure: Measure
    a: float
    b: float
    difference: Difference
    cases: int
    span: float

    def summary(self) -> Summary:
        named = {"judge": self.measure.judge, "measure": self.measure.name, "cases": self.cases}
        return named | {"a": self.a, "b": self.b, "difference": self.difference.estimate()}


class Pairing:
    """B less A. Groups, weights and slices are B's."""

    def __init__(self, a: Scorecard, b: Scorecard, *, pools: bool = True) -> None:
        self.a, self.b = a, b
        self.not_compared = incomparable(a.sources, b.sources)
        self.only_a = [name for name in a.cases if name not in b.cases]
        self.only_b = [name for name in b.cases if name not in a.cases]
        shared = [name for name in b.cases if name in a.cases]
        self.changed = [name for name in shared if a.cases[name].content != b.cases[name].content]
        self.ids = [name for name in shared if a.cases[name].content == b.cases[name].content]
        for judge in b.sources.keys() - self.not_compared.keys() - {QRELS} if pools else ():
            add_pooled_measures([a, b], judge)
        shared_measures = [each for each in b.measures if each in a.measures and each.judge not in self.not_compared]
        self.measures = sorted(shared_measures, key=lambda each: (list(b.sources).index(each.judge), each.is_ranking))
        self.cases = Cases(b.config["dataset"].get("slices", ()))
        for case in map(b.cases.__getitem__, self.ids):
            self.cases.add(case.group, case.weight, case.slices)

    def values(self, measure: Measure, rows: Sequence[int] | None = None) -> list[tuple[float, float] | None]:
        """None where either side has none."""
        ids = self.ids if rows is None else [self.ids[row] for row in rows]
        in_a, in_b = self.a.measures.index(measure), self.b.measures.index(measure)
        both: Any = ((self.a.cases[name].values[in_a], self.b.cases[name].values[in_b]) for name in ids)
        return [None if None in pair else pair for pair in both]

    def compare(self, measure: Measure, rows: Sequence[int] | None = None) -> Compared | None:
        pairs, span = self.values(measure, rows), self.b.span(measure)
        totals, sizes = self.cases.sums((pair and pair[1] - pair[0] for pair in pairs), rows)
        if not any(sizes):
            return None
        before = sum(self.cases.sums((pair and pair[0] for pair in pairs), rows)[0]) / sum(sizes)
        difference = Difference(totals, sizes, span)
        return Compared(measure, before, before + difference.value, difference, len(pairs) - pairs.count(None), span)

    def total_loss(self, measure: Measure) -> Difference:
        """What the difference would be if B had the lowest value on every case."""
        lowest, _ = self.b.bounds(measure)
        losses = (pair and lowest - pair[0] for pair in self.values(measure))
        return Difference(*self.cases.sums(losses), self.b.span(measure))

    def differences(self, rows: Sequence[int] | None = None) -> list[Compared]:
        return [found for measure in self.measures if (found := self.compare(measure, rows))]


def incomparable(a: Mapping[str, Source], b: Mapping[str, Source]) -> dict[str, str]:
    """Why, for each judge whose scores on the two sides are not of one kind."""
    reasons = {}
    for name in {**a, **b}:
        if name not in a or name not in b:
            reasons[name] = "only one side has it"
        elif a[name].fingerprint != b[name].fingerprint:
            reasons[name] = "its rubric, model or other settings differ"
        elif a[name].threshold != b[name].threshold:
            reasons[name] = (
                f"it passes from {a[name].threshold:g} on one side and from {b[name].threshold:g} on the other"
            )
    return reasons


def conclusions(found: Sequence[Compared], tests: int | None = None) -> list[Summary]:
    """For a family of comparisons, which share one 5% chance of a false finding."""
    concluded = []
    for each, p_value in zip(found, holm([each.difference.p_value() for each in found], tests), strict=True):
        summary = each.summary() | {"p": p_value, "conclusion": "better" if each.difference.value > 0 else "worse"}
        if p_value > LEVEL:
            more = each.difference.more_cases(each.cases, LEVEL / (tests or len(found)))
            summary |= {"conclusion": "cannot tell", "more_cases": more}
        concluded.append(summary)
    return concluded
