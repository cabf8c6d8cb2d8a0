"""Finds out from the cases so far how a run will fare against its baseline, once it has them all."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from evalfw.features.comparison.case_table import CaseTable
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.gate.checks import SettledDrop, baseline_check_name
from evalfw.features.gate.drops import (
    DROP_LEVEL,
    baseline_of,
    covers_each_source,
    drops,
    scorer_against,
    tested_metrics,
)
from evalfw.features.gate.settings import GateSettings
from evalfw.features.ranking.metrics import QRELS
from evalfw.results.metrics import Metric, MetricCatalogue
from evalfw.results.reducers import Pair
from evalfw.results.stopping import heaviest_weight, random_order
from evalfw.stats.means import Estimate
from evalfw.stats.sequential import LEVEL, Gains, next_look
from evalfw.store import Run, Store


class BaselineBets:
    def __init__(
        self, run: Run, store: Store, catalogue: MetricCatalogue, level_of_a_fail: float, heaviest: float
    ) -> None:
        self.passed: dict[str, bool] = {}
        """For each check that is settled."""
        self.is_cleared = False
        self._run = run
        self._store = store
        self._catalogue = catalogue
        self._level_of_a_fail = level_of_a_fail
        self._tolerance = run.section(GateSettings).tolerance
        self._baseline = baseline_of(run, store, catalogue)
        self._heaviest = heaviest
        self._spread = _largest_spread(run, store, self._baseline)
        self._unread: list[int] = []
        self._cases: CaseTable | None = None
        self._next_look = next_look(0)

    def add(self, position: int) -> None:
        self._unread.append(position)
        if (count := len(self._cases or ()) + len(self._unread)) == self._next_look:
            self._next_look = next_look(count)
            self._look(self._pairing())

    def _pairing(self) -> Pairing:
        """The cases are read back from the store, where their secrets are masked as the baseline's were."""
        run, store = self._run, self._store
        store.flush()
        records = (record for position in self._unread for record in store.repeats_at(run, position))
        card = scorer_against(self._baseline, run, store, self._catalogue).card_of(records)
        self._unread.clear()
        if self._cases is None:
            self._cases = card.cases
        else:
            self._cases.extend(card.cases)
        ids = set(self._cases.ids)
        return Pairing(self._baseline.copy_of(ids), replace(card, cases=self._cases).copy_of(ids))

    def _look(self, pairing: Pairing) -> None:
        self.passed = {}
        tested = tested_metrics(pairing)
        beyond_noise = self._tolerance + self._most_noise(len(tested))
        for metric in tested:
            gains = self._gains(pairing, metric, pairing.pairs(metric))
            if gains.are_above(-self._tolerance, LEVEL) and not self._may_hide_a_drop(pairing, metric):
                self.passed[baseline_check_name(metric)] = True
            # A drop by the qrels may yet be put down to hits that they lack.
            elif metric.judge != QRELS and gains.are_below(-beyond_noise, self._level_of_a_fail / len(tested)):
                self.passed[baseline_check_name(metric)] = False
        has_each_passed = all(self.passed.get(baseline_check_name(metric)) for metric in tested)
        is_no_worse = has_each_passed and covers_each_source(tested, self._baseline)
        # A gate may also fail for having too few groups, or hits with no grade.
        self.is_cleared = is_no_worse and all(check.passed for check in drops(pairing, self._tolerance))

    def _may_hide_a_drop(self, pairing: Pairing, metric: Metric) -> bool:
        """Whether the cases that the baseline could not score may, had it been at its best on them."""
        unscored = Unscored.of(pairing, metric)
        if not unscored.rows:
            return False
        gains = self._gains(pairing, metric, unscored.filled_pairs(favours_b=False))
        return not gains.are_above(-self._tolerance, LEVEL)

    def _gains(self, pairing: Pairing, metric: Metric, pairs: Iterable[Pair]) -> Gains:
        return _gains(pairing, metric, list(pairs), pairing.b.cases.ids, self._heaviest, self._run.dataset.size)

    def _most_noise(self, tests: int) -> float:
        """The most that the full gate could put down to noise, by Hoeffding's bound on its sign-flip test."""
        return (1 + self._tolerance) * self._spread * math.sqrt(2 * math.log(max(1, tests) / DROP_LEVEL))


def settled_drops(run: Run, store: Store, pairing: Pairing) -> list[SettledDrop]:
    """The checks of a run that stopped early, with intervals that allow for that."""
    assert run.settled
    ids, heaviest = pairing.b.cases.ids, heaviest_weight(run, store)
    judged = [ids[position] for position in random_order(run, store)[: run.settled.judged]]
    checks = []
    for metric in tested_metrics(pairing):
        if compared := pairing.compare(metric):
            ends = _gains(pairing, metric, list(pairing.pairs(metric)), judged, heaviest, len(ids)).interval()
            usual = compared.difference.estimate()
            changes = [usual["low"], usual["high"], *(metric.better.sign * end * metric.span for end in ends)]
            change = Estimate(value=usual["value"], low=min(changes), high=max(changes))
            checks.append(SettledDrop(compared, change, run.settled.passed.get(baseline_check_name(metric))))
    return checks


def _gains(
    pairing: Pairing, metric: Metric, pairs: Sequence[Pair], order: Sequence[str], heaviest: float, size: int
) -> Gains:
    """As shares of the scale. A case that the baseline lacks has no weight."""
    rows = {name: row for row, name in enumerate(pairing.ids)}
    gains, weights = np.zeros(len(order)), np.zeros(len(order))
    for place, name in enumerate(order):
        if name in rows and (pair := pairs[rows[name]]):
            gains[place] = metric.better.sign * (pair[1] - pair[0]) / metric.span
            weights[place] = pairing.design.weights[rows[name]] / heaviest
    return Gains(gains, weights, size)


def _largest_spread(run: Run, store: Store, baseline: Scorecard) -> float:
    """The standard error of the mean change, were each independent group to change by the whole scale."""
    sizes: defaultdict[str | int, float] = defaultdict(float)
    known = set(baseline.cases.ids)
    for position, case in store.cases(run.dataset):
        if case.id in known:
            sizes[case.group or position] += case.weight
    total = sum(sizes.values())
    return math.hypot(*sizes.values()) / total if total else math.inf
