"""How long jobs would take, going by the latest runs of the same models and targets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from evalfw.core.settings import ModelSettings, asks_for_flex
from evalfw.engine.estimate import CostEstimate
from evalfw.engine.prepare import PreparedRun, sharing_outputs
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.store import Record, Run, Store

_USUAL_CALL_S = 2.0
_USUAL_LOCAL_CALL_S = 0.3
_USUAL_FLEX_CALL_S = 30.0
_RUNS_SEARCHED = 30
_RECORDS_READ = 200
_NAMING_A_TARGET = ("type", "app", "url", "collection")


class Duration(NamedTuple):
    """Of the calls of one model, or of one target."""

    seconds: float
    basis: str


def durations(jobs: Sequence[PreparedRun], cost: CostEstimate, store: Store) -> list[Duration]:
    """Models and targets work side by side, so the longest is that of the whole."""
    earlier = store.runs(last=_RUNS_SEARCHED)[::-1]
    calls, tokens = Counter[str](), Counter[str]()
    for each in cost.models:
        calls[each.model] += each.calls
        tokens[each.model] += each.usage.input_tokens + each.usage.output_tokens
    schedulers = {scheduler.settings.label: scheduler for prepared in jobs for scheduler in prepared.schedulers}
    concurrency = min(prepared.job.run.concurrency for prepared in jobs)
    found = [
        _of_model(scheduler, calls[label], tokens[label], concurrency, _call_times(scheduler.settings, earlier, store))
        for label, scheduler in schedulers.items()
        if calls[label]
    ]
    live = [first for first, *_ in sharing_outputs(jobs) if first.target and not first.target.traits.is_free]
    return [*found, *(_of_target(prepared, _trial_times(prepared, earlier, store)) for prepared in live)]


def _of_model(scheduler: Scheduler, calls: int, tokens: int, concurrency: int, times: list[float]) -> Duration:
    label, limits = scheduler.settings.label, scheduler.settings.limits
    at_once = min(concurrency, limits.concurrency or concurrency)
    if times:
        each_s = fmean(times)
    elif scheduler.small:
        each_s = _USUAL_LOCAL_CALL_S
        at_once = 1
    elif scheduler.settings.is_flex:
        each_s = _USUAL_FLEX_CALL_S
    else:
        each_s = _USUAL_CALL_S
    source = "as in its last run" if times else "which is a guess"
    waves = max(1, calls / at_once)
    bounds = [
        Duration(
            each_s * waves, f"A call of {label} takes {each_s:.2g} s, {source}, and calls are made {at_once} at a time."
        )
    ]
    if limit := limits.requests_per_minute:
        bounds.append(Duration(60 * calls / limit, f"The limit of {label} is {limit:,g} requests a minute."))
    if limit := limits.tokens_per_minute:
        bounds.append(Duration(60 * tokens / limit, f"The limit of {label} is {limit:,.0f} tokens a minute."))
    return max(bounds)


def _of_target(prepared: PreparedRun, times: list[float]) -> Duration:
    if not times:
        return Duration(0, "The time leaves out the target, which has not been run lately.")
    at_once = min(prepared.job.run.concurrency, prepared.job.target.concurrency)
    each_s = fmean(times)
    basis = f"The target takes {each_s:.2g} s a case, as in its last run, and cases are run {at_once} at a time."
    return Duration(each_s * max(1, prepared.run.size / at_once), basis)


def _call_times(model: ModelSettings, earlier: Sequence[Run], store: Store) -> list[float]:
    for run in earlier:
        judges = {name for name, info in run.judges.items() if info.model == model.label}
        is_same_tier = asks_for_flex(run.config["model"].get("params", {})) == model.is_flex
        if judges and is_same_tier and not run.settings.run.batch:
            judgments = (each for record in _sample(run, store) for each in record.judgments if each.judge in judges)
            if times := [call.seconds for each in judgments for call in each.calls() if call.seconds]:
                return times
    return []


def _trial_times(prepared: PreparedRun, earlier: Iterable[Run], store: Store) -> list[float]:
    for run in earlier:
        then, now = run.config["target"], prepared.run.config["target"]
        is_same_target = all(then.get(key) == now.get(key) for key in _NAMING_A_TARGET)
        if is_same_target and (times := [record.trial.seconds for record in _sample(run, store) if record.trial]):
            return times
    return []


def _sample(run: Run, store: Store) -> Iterator[Record]:
    return islice(store.records(run), _RECORDS_READ)
