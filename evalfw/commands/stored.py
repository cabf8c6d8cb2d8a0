"""The commands that lay words over a stored run: `resume`, `sync`, `rerun` and `rejudge`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalfw.commands.keywords import NO_KEYWORDS, Keywords
from evalfw.commands.settings import composer
from evalfw.commands.words import key_of, sets_any
from evalfw.config.compose import split_launcher
from evalfw.config.files import read_yaml
from evalfw.config.spec import SweepSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import USUAL_STORE, TrackingSettings
from evalfw.core.settings import USUAL_MODEL_TIMEOUT_S, asks_for_flex
from evalfw.engine.progress import Progress
from evalfw.results.lookup import check_not_set_aside, find_runs
from evalfw.results.summary import RunSummary
from evalfw.store import Run, UnstartedJob
from evalfw.workflows.evaluate import evaluate
from evalfw.workflows.recap import Recap
from evalfw.workflows.rerun import rerun, snapshot_of_config, snapshot_of_run
from evalfw.workflows.resume import Amendments, recap_if_done, resume, sync

# The words that a resume takes. They change how the work is done, and not what is measured.
_MAY_CHANGE = re.compile(
    r"(out|gate\.(?!baseline|early_stop)[\w.@]+|run\.(batch|concurrency|budget_usd|max_calls|shards|workers)|tracker.*"
    r"|.+\.(timeout_s|retries|outage_s|prefix_cache|concurrency|limits\.\w+|price\.\w+|ca_bundle|base_url|url|grpc_url)"
    r"|.+\.(api_key_env|(headers|headers_env|query_env)(\.[\w-]+)?))="
)


async def resume_run(
    reference: str,
    store_folder: Path | None,
    words: Sequence[str],
    progress: Progress,
    keywords: Keywords = NO_KEYWORDS,
) -> Recap:
    launcher, words = split_launcher(words)
    with find_runs(reference, store_folder, whole_sweep=True) as found:
        for word in words:
            if not _MAY_CHANGE.match(word.lstrip("+")):
                raise ConfigError(f"{word} would change what the run measures. Use `evalfw rerun` or `evalfw rejudge`.")
            changes_gate = key_of(word).startswith("gate.") and "max_errors" not in word
            if changes_gate and any(run.settled for run in found.runs):
                raise ConfigError(f"This run stopped early for the gate that it had, so {word} needs a new run.")
        if reference == "latest":
            check_not_set_aside(found.out)
        compose = composer().sweep
        keywords.check_used([run.config for run in found.runs])
        moved_to = found.moved_to(reference)
        if not words and (recap := recap_if_done(found, moved_to or found.out, progress)):
            return recap
        amendments = Amendments(
            job_of=lambda config: compose(words, keywords.put_back(config)).jobs[0].job,
            launcher=launcher,
            moves_out=sets_any(words, "out="),
            moved_to=moved_to,
        )
        return await resume(found, amendments, progress)


async def sync_run(
    reference: str, store_folder: Path | None, words: Sequence[str], progress: Progress
) -> list[RunSummary]:
    if others := [word for word in words if not word.startswith("tracker")]:
        raise ConfigError(f"{others[0]} cannot change a run that is over. sync takes only tracker settings.")
    with find_runs(reference, store_folder) as found:
        compose = composer().part_of_stored
        trackings = [compose(TrackingSettings, words, run.config) for run in found.runs]
        if not any(tracking.tracker for tracking in trackings):
            raise ConfigError("This run has no tracker. Add tracker=langsmith or tracker=weave.")
        return await sync(found, trackings, progress)


async def rerun_run(
    reference: str,
    store_folder: Path | None,
    words: Sequence[str],
    progress: Progress,
    keywords: Keywords = NO_KEYWORDS,
) -> Recap:
    """Runs it again without the verdict cache. `reference` is a run, a sweep or a `config.yaml`."""
    if (file := Path(reference)).is_file():
        config = read_yaml(file)
        if not isinstance(config.get("target"), dict) or not isinstance(config.get("run"), dict):
            raise ConfigError(f"{reference} is not a run's config.yaml. An experiment is run with experiment=NAME.")
        folder = store_folder or Path(config.get("store", USUAL_STORE))
        configs = [config]
        varied: list[dict[str, Any]] = [{}]
        earlier = [snapshot_of_config(file, config, folder)]
    else:
        with find_runs(reference, store_folder) as (store, runs, sweep):
            jobs: list[Run | UnstartedJob] = [*runs, *sweep.refused] if sweep else [*runs]
            jobs.sort(key=lambda each: each.job)
            folder = store.folder
            configs = [each.config for each in jobs]
            varied = [each.varied for each in jobs]
            earlier = [snapshot_of_run(each, store) if isinstance(each, Run) else None for each in jobs]
    compose = composer().sweep
    keywords.check_used(configs)
    configs = [keywords.put_back(config) | {"out": None, "store": str(folder)} for config in configs]
    specs = [compose(["run.cache=false", *words], _without_usual_timeout(config)) for config in configs]
    if any(spec.is_sweep for spec in specs):
        raise ConfigError("A rerun repeats a run. To sweep, start a new run with -m, or use `evalfw rejudge -m`.")
    again = [
        replace(spec.jobs[0], varied=own, earlier=before.run if before else None)
        for spec, own, before in zip(specs, varied, earlier, strict=True)
    ]
    return await rerun(SweepSpec(again, len(again) > 1, specs[0].launcher), earlier, progress)


async def rejudge_run(reference: str, store_folder: Path | None, words: Sequence[str], progress: Progress) -> Recap:
    """Other judges or models on a run's stored outputs, with no call of the target."""
    return await evaluate(rejudging_spec(reference, store_folder, words), progress)


def rejudging_spec(reference: str, store_folder: Path | None, words: Sequence[str]) -> SweepSpec:
    for word in words:
        if key_of(word).startswith(("target", "dataset", "run.limit", "run.seed", "run.repeats")):
            raise ConfigError(f"{word} would change the outputs, which rejudge takes as they are stored.")
    with find_runs(reference, store_folder) as (store, runs, _):
        if len({run.outputs for run in runs}) > 1:
            raise ConfigError(f"This sweep's jobs have different outputs. Name one of them, such as {runs[0].id}.")
        config = _without_usual_timeout(runs[0].config)
        spec = composer().sweep(words, config | {"out": None, "store": str(store.folder), "mode": "run"})
    return replace(spec, jobs=[replace(job, rejudges=runs[0].id) for job in spec.jobs])


def _without_usual_timeout(config: dict[str, Any]) -> dict[str, Any]:
    """A stored default would pass for the user's own choice, and cut short the flex tier that new words ask for."""
    model = config.get("model")
    if not isinstance(model, dict) or model.get("timeout_s") != USUAL_MODEL_TIMEOUT_S:
        return config
    if asks_for_flex(model.get("params")):
        return config
    return config | {"model": {key: value for key, value in model.items() if key != "timeout_s"}}
