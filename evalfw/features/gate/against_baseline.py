"""Holds a run to its baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from evalfw.features.comparison.pairing import Pairing
from evalfw.features.gate.checks import CasesCheck, DropCheck, SettledDrop
from evalfw.features.gate.drops import baseline_of, covers_each_source, drops, scorecard_against
from evalfw.features.gate.settings import GateSettings
from evalfw.results.metrics import Metric, MetricCatalogue
from evalfw.store import Run, Store


class AgainstBaseline(NamedTuple):
    run: str
    tolerance: float
    not_compared: dict[str, str]
    is_reweighted: bool
    """Whether some case has another weight or group than it had."""
    checks: list[CasesCheck | DropCheck | SettledDrop]
    behind: dict[str, list[int]]
    """By the name of each check that failed, the numbers of this run's cases that were lost or that got worse."""


def against_baseline(run: Run, store: Store, catalogue: MetricCatalogue) -> AgainstBaseline | None:
    if not run.baseline:
        return None
    baseline = baseline_of(run, store, catalogue)
    tolerance = run.section(GateSettings).tolerance
    card = scorecard_against(baseline, run, store, catalogue, store.records(run))
    pairing = Pairing(baseline, card)
    checks: Sequence[DropCheck | SettledDrop]
    if run.settled:
        from evalfw.features.gate.early_baseline import settled_drops  # It needs NumPy.

        checks = settled_drops(run, store, pairing)
    else:
        checks = drops(pairing, tolerance)
    is_each_compared = covers_each_source([check.compared.metric for check in checks], baseline)
    lost = [*pairing.only_a, *pairing.changed] if is_each_compared else list(baseline.cases)
    cases = [(baseline.cases[name], card.cases[name]) for name in pairing.ids]
    is_reweighted = any((then.weight, then.group) != (now.weight, now.group) for then, now in cases)
    numbers = {name: number for number, name in enumerate(card.cases)}
    has_each_case = CasesCheck(baseline.run, lost)
    behind = {has_each_case.name: [numbers[name] for name in lost if name in numbers]}
    for check in checks:
        if check.passed is False:
            behind[check.name] = [numbers[name] for name in _worse(pairing, check.compared.metric)]
    return AgainstBaseline(
        baseline.run, tolerance, pairing.not_compared, is_reweighted, [has_each_case, *checks], behind
    )


def _worse(pairing: Pairing, metric: Metric) -> list[str]:
    return [name for name, before, after in pairing.scored_pairs(metric) if metric.better.sign * (after - before) < 0]
