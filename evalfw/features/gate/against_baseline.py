"""Holds a run to its baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.gate.checks import CasesCheck, DropCheck, SettledDrop
from evalfw.features.gate.drops import baseline_of, covers_each_source, drops, scorer_against
from evalfw.features.gate.left_out import LeftOut
from evalfw.features.gate.settings import GateSettings
from evalfw.results.metrics import Metric, MetricCatalogue
from evalfw.store import Record, Run, Store


class AgainstBaseline(NamedTuple):
    run: str
    tolerance: float
    not_compared: dict[str, str]
    left_out: LeftOut
    is_reweighted: bool
    """Whether some case has another weight or group than it had."""
    checks: list[CasesCheck | DropCheck | SettledDrop]
    behind: dict[str, list[int]]
    """By the name of each check that failed, the numbers of this run's cases that were lost or that got worse."""


class BaselineGate:
    """It is given each record of a run that has a baseline, and then gives its verdict once."""

    def __init__(self, run: Run, store: Store, catalogue: MetricCatalogue) -> None:
        self._run = run
        self._store = store
        self._baseline = baseline_of(run, store, catalogue)
        self._scorer = scorer_against(self._baseline, run, store, catalogue)

    def add(self, record: Record) -> None:
        self._scorer.add(record)

    def verdict(self) -> AgainstBaseline:
        run, baseline = self._run, self._baseline
        tolerance = run.section(GateSettings).tolerance
        pairing = Pairing(baseline, self._scorer.take_card())
        checks: Sequence[DropCheck | SettledDrop]
        if run.settled:
            from evalfw.features.gate.early_baseline import settled_drops  # It needs NumPy.

            checks = settled_drops(run, self._store, pairing)
        else:
            checks = drops(pairing, tolerance)
        tested = [check.compared.metric for check in checks]
        is_each_compared = covers_each_source(tested, baseline)
        lost = [*pairing.only_a, *pairing.changed] if is_each_compared else baseline.cases.ids
        has_each_case = CasesCheck(baseline.run, lost)
        behind = {has_each_case.name: _numbers_in_run(pairing, set(lost))}
        for check in checks:
            if check.passed is False:
                behind[check.name] = _numbers_in_run(pairing, _worse(pairing, check.compared.metric))
        return AgainstBaseline(
            run=baseline.run,
            tolerance=tolerance,
            not_compared=pairing.not_compared,
            left_out=LeftOut.of(pairing, tested, run, self._store),
            is_reweighted=_is_reweighted(pairing),
            checks=[has_each_case, *checks],
            behind=behind,
        )


def against_baseline(run: Run, store: Store, catalogue: MetricCatalogue) -> AgainstBaseline | None:
    """For a run whose records are not being read anyway."""
    if not run.baseline:
        return None
    gate = BaselineGate(run, store, catalogue)
    for record in store.records(run):
        gate.add(record)
    return gate.verdict()


def _is_reweighted(pairing: Pairing) -> bool:
    a, b = pairing.a.cases, pairing.b.cases
    return any(
        a.weights[in_a] != b.weights[in_b] or a.groups[in_a] != b.groups[in_b]
        for in_a, in_b in zip(pairing.in_a, pairing.in_b, strict=True)
    )


def _numbers_in_run(pairing: Pairing, ids: set[str]) -> list[int]:
    return [number for number, name in enumerate(pairing.b.cases.ids) if name in ids]


def _worse(pairing: Pairing, metric: Metric) -> set[str]:
    """Or that may be, since the baseline has no score for them."""
    pairs = zip(pairing.ids, Unscored.of(pairing, metric).filled_pairs(favours_b=False), strict=True)
    return {name for name, pair in pairs if pair and metric.better.sign * (pair[1] - pair[0]) < 0}
