"""Stops a run as soon as it is known how its gate will end."""

import math
from collections import Counter
from statistics import fmean
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.core.records import Status
from evalfw.engine.in_order import InOrder
from evalfw.features.gate.early_baseline import BaselineBets
from evalfw.features.gate.limits import Limit, limits_of
from evalfw.features.gate.settings import GateSettings
from evalfw.results.metrics import Metric, MetricCatalogue
from evalfw.results.reducers import MEAN
from evalfw.results.stopping import heaviest_weight, merit_and_weight, random_order
from evalfw.results.target import OUTAGE_SHARE, is_crash
from evalfw.stats.means import wilson
from evalfw.stats.sequential import LEVEL, Bet
from evalfw.store import Record, Run, Store


class _Bets(NamedTuple):
    above: Bet
    below: Bet


class EarlyStop:
    """One fail fails the gate, so the bets on a fail share the level. A pass takes every check, so each has it all."""

    def __init__(self, run: Run, store: Store, catalogue: MetricCatalogue) -> None:
        self._run = run
        self._metrics = metrics = catalogue.of(run, store)
        gate, limits = run.section(GateSettings), limits_of(run, metrics)
        settleable = [limit for limit in limits if limit.metric in metrics.metrics and _is_bounded_mean(limit.metric)]
        if others := [limit.metric for limit in limits if limit not in settleable and limit.metric in metrics.metrics]:
            raise ConfigError(
                f"gate.early_stop cannot settle {others[0]}, which takes every case. Leave out one of the two settings."
            )
        settles_baseline = bool(gate.baseline and gate.tolerance)
        if not (settleable or settles_baseline):
            raise ConfigError(
                "gate.early_stop needs a minimum to settle, such as gate.pass_rate=0.8, or a baseline with a tolerance "
                "above zero, such as gate.tolerance=0.03. It takes every case to show that nothing at all was lost."
            )
        # Beside a check that takes every case, only a fail can be settled.
        self._may_pass = not any(limit.metric.needs_every_case for limit in limits)
        self._may_pass &= settles_baseline or not gate.baseline
        ways_to_fail = len(settleable) + (1 if settles_baseline else 0)
        level_of_a_fail = LEVEL / ways_to_fail
        self._heaviest = heaviest = heaviest_weight(run, store)
        self._baseline = BaselineBets(run, store, catalogue, level_of_a_fail, heaviest) if settles_baseline else None
        self._bets = {limit.metric: _bets_on(limit, run.dataset.size, level_of_a_fail) for limit in settleable}
        self._passed: dict[str, bool] = {}
        self._allowed_errors = gate.errors_allowed(run.size)
        self._errors: Counter[str] = Counter()
        self._applicable: Counter[str] = Counter()
        self._records = 0
        self._target_is_up = Bet(1 - OUTAGE_SHARE, run.dataset.size)
        self._reading = InOrder([run], [random_order(run, store)], self._read)
        [self.rule] = self._reading.rules

    def _read(self, case: dict[int, list[Record]]) -> None:
        [repeats] = case.values()
        self._bet_on_limits(repeats)
        passed = self._passed
        is_each_settled = len(self._passed) == len(self._bets)
        is_each_settled &= self._bet_on_target(repeats)
        if self._baseline:
            self._baseline.add(repeats[0].position)
            passed = passed | self._baseline.passed
            is_each_settled &= self._baseline.is_cleared
        self._records += len(repeats)
        self._errors.update(name for record in repeats for name in self._run.judges if record.has_error(name))
        self._applicable.update(name for record in repeats for name in self._run.judges if _applies(name, record))
        if not all(passed.values()) or (self._may_pass and is_each_settled and self._are_errors_settled()):
            self._reading.stop(self._run, passed)

    def _are_errors_settled(self) -> bool:
        """Whether they are too many already, or are shown to stay within `gate.max_errors` at their rate so far."""
        most = max(self._errors.values(), default=0)
        if not most or most > self._allowed_errors:
            return True
        if (share := self._run.section(GateSettings).max_errors) < 1:  # It is a share of the applicable cases.
            counts = ((errors, self._applicable[name]) for name, errors in self._errors.items())
            return all(wilson(errors / cases, cases)["high"] <= share for errors, cases in counts)
        return wilson(most / self._records, self._records)["high"] * self._run.size <= self._allowed_errors

    def _bet_on_target(self, repeats: list[Record]) -> bool:
        """Whether it is shown not to fail on most cases, which would leave the full run incomplete."""
        trials = [record.trial for record in repeats if record.trial]
        return not trials or self._target_is_up.add([fmean(not is_crash(trial) for trial in trials)], [1])

    def _bet_on_limits(self, repeats: list[Record]) -> None:
        columns = zip(*map(self._metrics.measure, repeats), strict=True)
        values = dict(zip(self._metrics.metrics, columns, strict=True))
        for metric, bets in self._bets.items():
            if str(metric) in self._passed:
                continue
            share, weight = merit_and_weight(values[metric], metric)
            weights = [weight * repeats[0].case.weight / self._heaviest]
            is_above, is_below = bets.above.add([share], weights), bets.below.add([1 - share], weights)
            if is_above or is_below:
                self._passed[str(metric)] = is_above


def _applies(judge: str, record: Record) -> bool:
    return any(judgment.status is not Status.NOT_APPLICABLE for judgment in record.latest(judge))


def _bets_on(limit: Limit, size: int, level_of_a_fail: float) -> _Bets:
    share, _ = merit_and_weight([limit.value], limit.metric)
    return _Bets(Bet(share, size), Bet(1 - share, size, level_of_a_fail))


def _is_bounded_mean(metric: Metric) -> bool:
    return metric.reduce is MEAN and not metric.over_repeats and math.isfinite(metric.span)
