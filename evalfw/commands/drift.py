"""`drift`, on the words of a run or on a stored one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evalfw.commands.judge_tests import refuse_gates, with_each_job
from evalfw.commands.keywords import NO_KEYWORDS, Keywords
from evalfw.commands.settings import composer
from evalfw.commands.words import sets_any, split_folder, split_run
from evalfw.core.errors import ConfigError
from evalfw.core.job import RunSettings
from evalfw.core.settings import Settings
from evalfw.engine.progress import Progress
from evalfw.features.drift.settings import DriftSettings
from evalfw.features.gate.settings import GateSettings
from evalfw.results.lookup import find_run
from evalfw.store.config import StoredDatasetSettings
from evalfw.workflows.drift import drifting, find_drift, find_drift_in
from evalfw.workflows.recap import Recap

_OF_A_STORED_RUN = re.compile(r"(drift\.\w+|dataset\.slices|gate\.max_errors|run\.(budget_usd|max_calls|concurrency))=")


class _Reading(Settings):
    """The settings by which a stored run's records are read."""

    dataset: StoredDatasetSettings
    run: RunSettings
    gate: GateSettings
    drift: DriftSettings = DriftSettings()


async def drift(words: Sequence[str], progress: Progress, keywords: Keywords = NO_KEYWORDS) -> Recap:
    refuse_gates(words, "`evalfw drift` looks for a fall")
    reference, words = split_run(words)
    if reference:
        return await _of_stored(reference, words, progress, keywords)
    words = [*keywords.words, *words]
    if sets_any(words, "dataset=", "dataset.path=") and not sets_any(words, "target="):
        words.append("target=recorded")  # An experiment's live target would answer everything anew.
    return await find_drift(with_each_job(composer(judges=keywords.judges).sweep(words), drifting), progress)


async def _of_stored(reference: str, words: list[str], progress: Progress, keywords: Keywords) -> Recap:
    store_folder, words = split_folder("store", words)
    out, words = split_folder("out", words)
    if others := [word for word in words if not _OF_A_STORED_RUN.match(word)]:
        raise ConfigError(
            f"{others[0]} would change what the run measured. "
            "Leave out the stored run, and give `evalfw drift` all the key=value words instead."
        )
    with find_run(reference, store_folder) as (store, run):
        reading = composer().part_of_stored(_Reading, words, run.config)
        changed = reading.model_dump(mode="json")
        dataset = run.config["dataset"] | {"slices": changed["dataset"]["slices"]}
        gate = {"max_errors": reading.gate.max_errors}
        config = run.config | changed | {"dataset": dataset, "gate": gate}
        return await find_drift_in(
            replace(run, config=config),
            lambda: composer().sweep([], keywords.put_back(config)).jobs[0].job,
            store,
            out,
            progress,
        )
