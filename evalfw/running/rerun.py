"""Runs a stored config again, with new verdicts or with other judges."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalfw.comparing.changes import Snapshot, changes, snapshot
from evalfw.config.compose import Composer, Order
from evalfw.config.files import Config, read_yaml
from evalfw.core.errors import ConfigError
from evalfw.measuring.tally import Tally
from evalfw.reporting.result import Result
from evalfw.reporting.summary import summarise
from evalfw.running.execute import execute
from evalfw.running.lookup import existing_store, find_runs
from evalfw.running.progress import Progress
from evalfw.store import Refusal, Run, Store


async def rerun(reference: str, store_folder: Path | None, words: Sequence[str], progress: Progress) -> Result:
    """Past the verdict cache. `reference` is a run, a sweep or a `config.yaml`."""
    if Path(reference).is_file():
        config = read_yaml(Path(reference))
        if not isinstance(config.get("target"), dict) or not isinstance(config.get("run"), dict):
            raise ConfigError(f"{reference} is not a run's config.yaml. An experiment is run with experiment=NAME.")
        folder = store_folder or Path(config.get("store", ".evalfw"))
        earlier, varied = [(config, _recorded_for(Path(reference), config, folder))], [dict[str, Any]()]
    else:
        with find_runs(reference, store_folder) as (store, runs, sweep):
            jobs: list[Run | Refusal] = [*runs, *(sweep.refused if sweep else ())]
            jobs.sort(key=lambda each: each.job)
            earlier = [(each.config, _stored(store, each) if isinstance(each, Run) else None) for each in jobs]
            folder, varied = store.folder, [each.varied for each in jobs]
    composer = Composer()
    orders = [
        composer.order(["run.cache=false", *words], config | {"out": None, "store": str(folder)})
        for config, _ in earlier
    ]
    if any(order.sweeping for order in orders):
        raise ConfigError("A rerun repeats a run. To sweep, run the jobs afresh or use `evalfw rejudge -m`.")
    plans = [replace(order.plans[0], varied=own) for order, own in zip(orders, varied, strict=True)]

    def add_changes(result: Result) -> None:
        for job, plan, (_, before) in zip(result.jobs or [result], plans, earlier, strict=True):
            if before and "judges" in job.summary:
                job.summary["changes"] = changes(before, snapshot(plan.job.snapshot(), job.summary, job.results()))
            elif not before:
                progress.say("No results of this config were found, beside it or in the store, to compare with.")

    return await execute(Order(plans, len(plans) > 1, orders[0].launcher), progress, add_changes)


async def rejudge(reference: str, store_folder: Path | None, words: Sequence[str], progress: Progress) -> Result:
    """Other judges or models on a run's stored outputs, with no call of the target."""
    return await execute(rejudging_order(reference, store_folder, words), progress)


def rejudging_order(reference: str, store_folder: Path | None, words: Sequence[str]) -> Order:
    for word in words:
        if word.lstrip("+").startswith(("target", "dataset", "run.limit", "run.seed", "run.repeats")):
            raise ConfigError(f"{word} would change the outputs, which rejudge takes as they are stored.")
    with find_runs(reference, store_folder) as (store, runs, _):
        if len({run.outputs for run in runs}) > 1:
            raise ConfigError(f"This sweep's jobs have different outputs. Name one of them, such as {runs[0].id}.")
        order = Composer().order(words, runs[0].config | {"out": None, "store": str(store.folder), "mode": "run"})
    return replace(order, plans=[replace(plan, rejudges=runs[0]) for plan in order.plans])


def _stored(store: Store, run: Run) -> Snapshot:
    tally = Tally(run, store)
    taken = snapshot(run.config, {}, (line for record in store.records(run) for line in tally.add(record)))
    return replace(taken, summary=summarise(tally))


def _recorded_for(file: Path, config: Config, store_folder: Path) -> Snapshot | None:
    """The results that lie beside a config, or else those of its latest run in the store."""
    with suppress(OSError, ValueError, LookupError):
        beside = Result(file.parent, json.loads((file.parent / "summary.json").read_bytes()))
        lines: Iterable[dict[str, Any]] = beside.results() if (file.parent / "results.jsonl").is_file() else ()
        return snapshot(config, beside.summary | {"judges": beside.summary["judges"]}, lines)
    with suppress(ConfigError), existing_store(store_folder) as store:
        for run in reversed(store.runs()):
            if run.config == config:
                return _stored(store, run)
    return None
