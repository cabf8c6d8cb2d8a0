"""Which metrics a gate holds to a limit, and whether this run can have them at all."""

import math
from typing import NamedTuple, NoReturn

from evalfw.core.errors import ConfigError, suggest
from evalfw.features.gate.settings import GateSettings
from evalfw.results.metrics import RUN, Better, Metric, RunMetrics
from evalfw.store import Run

_ROUNDING = 1e-9


class Limit(NamedTuple):
    """A minimum or, where lower is better, a maximum."""

    metric: Metric
    value: float

    @property
    def kind(self) -> str:
        return "minimum" if self.metric.better is Better.HIGHER else "maximum"

    def is_met_by(self, value: float) -> bool:
        return (value - self.value) * self.metric.better.sign >= -_ROUNDING

    @property
    def cannot_fail(self) -> bool:
        return self.is_met_by(self.metric.worst)


def limits_of(run: Run, metrics: RunMetrics) -> list[Limit]:
    """A limit that names no judge is for the run's own metric of that name, or else for each judge that has one."""
    gate, known = run.section(GateSettings), [*metrics.metrics, *metrics.derived]
    found: dict[Metric, float] = {}
    for name, value in gate.limits.items():
        named = [metric for metric in known if metric.name == name]
        if not named:
            _refuse(f"gate.{name}", name, "this run has no judge that gives it", metrics)
        found |= dict.fromkeys([metric for metric in named if metric.judge == RUN] or named, value)
    for judge, own in gate.judges.items():
        if judge not in run.judges:
            raise ConfigError(
                f"gate.judges.{judge}: this run has no judge named {judge!r}. {suggest(judge, run.judges)}"
            )
        for name, value in own.limits.items():
            if (wanted := Metric(judge, name)) not in known:
                _refuse(f"gate.judges.{judge}.{name}", name, f"{judge} does not give it", metrics)
            found[known[known.index(wanted)]] = value
    limits = [Limit(metric, value) for metric, value in found.items()]
    for limit in limits:
        _check_scale(limit)
    return limits


def refuse_sure_passes(run: Run, metrics: RunMetrics) -> None:
    """A check that no outputs could fail. One judge may still be let off a common limit with such a one."""
    gate, limits = run.section(GateSettings), limits_of(run, metrics)
    tests_something = bool(gate.baseline) or not all(limit.cannot_fail for limit in limits)
    for limit in limits:
        metric = limit.metric
        is_let_off = gate.limits.get(metric.name, limit.value) != limit.value
        if limit.cannot_fail and not (is_let_off and tests_something):
            end, fix = ("lowest", "Raise") if metric.better is Better.HIGHER else ("highest", "Lower")
            raise ConfigError(
                f"The gate's {limit.kind} for {metric} is {limit.value:g}, the {end} value that there is, "
                f"so it could never fail. {fix} it, or leave it out."
            )
        info = run.judges.get(metric.judge)
        if info and metric.name.endswith("pass_rate") and info.threshold <= info.low:
            raise ConfigError(
                f"The threshold of {metric.judge} is the lowest score on its scale, so every score passes "
                f"and the gate on its pass rate could never fail. Raise judge.{metric.judge}.threshold."
            )


def _refuse(key: str, name: str, lack: str, metrics: RunMetrics) -> NoReturn:
    if needed := metrics.why_not(name):
        raise ConfigError(f"{key} is set, but {lack}. A gate on {name} needs {needed}.")
    if Metric(RUN, name) in metrics.metrics:
        raise ConfigError(f"{key} is set, but {lack}. That measure is of the run as a whole: write gate.{name}.")
    names = dict.fromkeys(metric.name for metric in [*metrics.metrics, *metrics.derived] if metric.name != name)
    raise ConfigError(f"{key} is set, but {lack}. {suggest(name, [*names, *GateSettings.model_fields])}")


def _check_scale(limit: Limit) -> None:
    metric, (low, high) = limit.metric, limit.metric.bounds
    if low <= limit.value <= high:
        return
    if high == 1 and metric.name != "mean":
        raise ConfigError(f"gate: {metric.name} runs from {low:g} to 1: write 0.8 or 80%, not {limit.value:g}.")
    scale = f"{low:g} to {high:g}" if math.isfinite(high) else f"{low:g} and up"
    fix = f" Set one for this judge alone with gate.judges.{metric.judge}.{metric.name}." if metric.judge else ""
    raise ConfigError(f"The gate's {limit.kind} for {metric}, {limit.value:g}, is outside its scale, {scale}.{fix}")
