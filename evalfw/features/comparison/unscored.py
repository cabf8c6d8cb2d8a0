"""The paired cases that a judge's errors left with no score, and what they might hide."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from evalfw.core.records import Status
from evalfw.features.comparison.pairing import Compared, Pairing
from evalfw.features.comparison.scorecard import Scorecard, has_source
from evalfw.results.metrics import Metric
from evalfw.results.reducers import MEAN, Pair, Rows


class Gap(NamedTuple):
    """What errors left out of one difference."""

    cases: int = 0
    could_undo_it: bool = False
    """Whether those cases could bring the difference to zero, or reverse it."""


class Unscored(NamedTuple):
    """The rows of a pairing that would have both values of a metric, but for an error in A or in B."""

    pairing: Pairing
    metric: Metric
    in_a: set[int]
    in_b: set[int]

    @classmethod
    def of(cls, pairing: Pairing, metric: Metric) -> Unscored:
        unscored = cls(pairing, metric, set(), set())
        if not has_source(metric):
            return unscored
        of_a, of_b = pairing.a.values(metric), pairing.b.values(metric)
        for row in (row for row, pair in enumerate(pairing.pairs(metric)) if pair is None):
            a_has_value, b_has_value = not math.isnan(of_a[pairing.in_a[row]]), not math.isnan(of_b[pairing.in_b[row]])
            a_erred = not a_has_value and _had_error(pairing.a, pairing.ids[row], metric, other_has_value=b_has_value)
            b_erred = not b_has_value and _had_error(pairing.b, pairing.ids[row], metric, other_has_value=a_has_value)
            if a_erred and (b_has_value or b_erred):
                unscored.in_a.add(row)
            if b_erred and (a_has_value or a_erred):
                unscored.in_b.add(row)
        return unscored

    @property
    def rows(self) -> set[int]:
        return self.in_a | self.in_b

    def gap_in(self, compared: Compared, rows: Rows = None) -> Gap:
        cases = len(self.rows if rows is None else self.rows.intersection(rows))
        if not cases or self.metric.reduce is not MEAN:
            return Gap(cases)
        change = compared.difference.value
        pairs = self.filled_pairs(favours_b=change * self.metric.better.sign < 0, rows=rows)
        at_worst = MEAN.difference(pairs, self.pairing.design, self.metric.span, rows)
        return Gap(cases, could_undo_it=at_worst.value * change <= 0)

    def filled_pairs(self, *, favours_b: bool, rows: Rows = None) -> Iterator[Pair]:
        """All the pairs, or those at `rows`, had each lost value been the one that most favours one side."""
        pairing, metric = self.pairing, self.metric
        best = metric.bounds[1] if metric.better.sign > 0 else metric.bounds[0]
        for_a, for_b = (metric.worst, best) if favours_b else (best, metric.worst)
        of_a, of_b = pairing.a.values(metric), pairing.b.values(metric)
        for row in range(len(pairing.ids)) if rows is None else rows:
            before = for_a if row in self.in_a else of_a[pairing.in_a[row]]
            after = for_b if row in self.in_b else of_b[pairing.in_b[row]]
            yield None if math.isnan(before + after) else (before, after)


def _had_error(card: Scorecard, case_id: str, metric: Metric, *, other_has_value: bool) -> bool:
    if status := card.cases.details_of(case_id).unscored.get(metric.judge):
        return status is Status.JUDGE_ERROR
    # The files of version 0.1.0 give no reason. A row that gives a judge nothing to decide does so on both sides.
    return card.is_from_file and other_has_value
