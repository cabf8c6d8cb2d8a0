"""The jobs of `calibrate` and `probe`, which are runs with another purpose."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evalfw.config.compose import Composer, Order
from evalfw.config.job import Plan, validate_job
from evalfw.core.errors import ConfigError, suggest
from evalfw.running.lookup import find_runs, split_folder
from evalfw.running.rerun import rejudging_order
from evalfw.store.labels import LabelBook

_DEMO = ("dataset=labelled_answers", "judge=correctness")
_DATASET = ("dataset=", "dataset.path=")
_OWN_DATA = (*_DATASET, "target", "experiment=")
_CASES_PROBED = 200


def calibration_order(words: Sequence[str]) -> Order:
    """A label is about an output that was given before, so no target is called."""
    _refuse_gates(words, "calibrate", "kappa")
    stored, labelled_for = None, []
    if reference := _stored_run(words):
        store_folder, others = split_folder("store", [word for word in words if word != reference])
        with find_runs(reference, store_folder) as (store, [run, *_], sweep):
            order = Composer().order(others, run.config | {"out": None, "store": str(store.folder)})
        stored, labelled_for = (sweep or run).id, list(run.judges)
    else:
        order = Composer().order(words if _names(words, *_OWN_DATA, "judge=") else [*_DEMO, *words])
    plans = (
        order.plans
        if _names(words, *_DATASET)
        else [_on_given_labels(plan, stored, labelled_for) for plan in order.plans]
    )
    return replace(order, plans=list(map(_calibrating, plans)))


def probe_order(words: Sequence[str]) -> Order:
    _refuse_gates(words, "probe")
    if reference := _stored_run(words):
        order = rejudging_order(reference, *split_folder("store", [word for word in words if word != reference]))
    else:
        order = Composer().order(words if _names(words, *_OWN_DATA) else [*_DEMO, *words])
    return replace(order, plans=list(map(_probing, order.plans)))


def _refuse_gates(words: Sequence[str], verb: str, *checked: str) -> None:
    """An experiment's gate on its target is set aside, but one that was typed here is expected to hold."""
    for word in words:
        key, _, value = word.lstrip("+").partition("=")
        is_checked = key.casefold().rpartition(".")[2] in ("max_errors", *checked)
        if key.startswith("gate.") and not is_checked and value != "null":
            raise ConfigError(f"`evalfw {verb}` measures judges, so it would not check {key}. Set that on a run.")


def _stored_run(words: Sequence[str]) -> str | None:
    return next((word for word in words if not re.search("=|^-|^~[a-z]", word)), None)


def _probing(plan: Plan) -> Plan:
    config = plan.job.snapshot()
    config.update(mode="probe", gate=_gate(plan))
    if not plan.rejudges:
        config["run"]["limit"] = plan.job.run.limit or _CASES_PROBED
    return _edited(plan, config)


def _names(words: Sequence[str], *keys: str) -> bool:
    return any(word.lstrip("+").startswith(keys) for word in words)


def _on_given_labels(plan: Plan, run: str | None, labelled_for: Sequence[str]) -> Plan:
    """The store's labelled outputs take the place of a target's, and serve a judge other than the one they were for."""
    job, config, is_live = plan.job, plan.job.snapshot(), plan.job.target.type != "recorded"
    given = LabelBook(job.store.expanduser()).judges()
    own = [name for name in job.judge if name in given]
    names = own or [name for name in labelled_for if name in given]
    if is_live and not names and getattr(job.dataset, "path", "").startswith("demo:"):
        raise ConfigError(
            f"There are no labels for {', '.join(job.judge)}. Give a file of labelled outputs with "
            "dataset.path=FILE, or label a run's with `evalfw label RUN`."
        )
    if not names or (own and not is_live):
        return plan
    if len(names) > 1:
        raise ConfigError(
            f"Each of {', '.join(names)} has its own labels. Calibrate one at a time, as in judge={names[0]}."
        )
    config["dataset"] = {
        "type": "labels",
        "judge": names[0],
        "run": run,
        "label_threshold": job.dataset.label_threshold,
    }
    config["judge"] = {name: config["judge"][name] for name in own or job.judge}
    config["run"]["limit"] = None
    return _edited(plan, config)


def _calibrating(plan: Plan) -> Plan:
    if not plan.job.judge:
        raise ConfigError("Name the judge to calibrate, as in judge=correctness.")
    config = plan.job.snapshot()
    config.update(mode="calibrate", target={"type": "recorded"}, retrieval={}, gate=_gate(plan, "kappa"))
    config["dataset"]["qrels"], config["run"]["repeats"] = None, 1
    for judge in config["judge"].values():
        if judge["type"] == "cascade":
            judge["asks_both"] = True
    return _edited(plan, config)


def _gate(plan: Plan, *kept: str) -> dict[str, Any]:
    """An experiment's other minimums are about its target, and not about its judges."""
    gate = plan.job.gate
    for name, minimums in gate.judges.items():
        if name not in plan.job.judge and minimums.minimums.keys() & set(kept):
            hint = suggest(name, plan.job.judge)
            raise ConfigError(f"gate.judges.{name}: this run has no judge named {name!r}. {hint}")
    own = {name: {key: value for key, value in gate.of_judge(name).items() if key in kept} for name in plan.job.judge}
    return {"max_errors": gate.max_errors, "judges": {name: minimums for name, minimums in own.items() if minimums}}


def _edited(plan: Plan, config: dict[str, Any]) -> Plan:
    return replace(plan, job=validate_job(config | {"guard": plan.job.guard}))
