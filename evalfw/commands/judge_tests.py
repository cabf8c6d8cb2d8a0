"""The jobs of `calibrate`, `align` and `probe`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evalfw.commands.settings import composer
from evalfw.commands.stored import rejudging_spec
from evalfw.commands.words import key_of, sets_any, split_folder, split_run, split_value
from evalfw.config.compose import ChosenJudges
from evalfw.config.spec import SweepSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.results.lookup import find_runs
from evalfw.workflows.judge_tests import calibrating, on_given_labels, probing, with_one_judge

_DEMO = ("dataset=labelled_answers", "judge=correctness")
_DATASET = ("dataset=", "dataset.path=")
_OWN_DATA = (*_DATASET, "dataset.qrels=", "target", "experiment=")


def calibration_spec(words: Sequence[str], judges: ChosenJudges | None = None) -> SweepSpec:
    refuse_gates(words, "`evalfw calibrate` measures judges", "kappa")
    reference, words = split_run(words)
    compose = composer(judges=judges).sweep
    run_id: str | None = None
    labelled_for: list[str] = []
    if reference:
        store_folder, words = split_folder("store", words)
        only, words = split_value("only", words)
        with find_runs(reference, store_folder) as (store, [run, *_], sweep):
            spec = compose(words, run.config | {"out": None, "store": str(store.folder)})
        spec = replace(spec, jobs=[replace(job, earlier=run.id) for job in spec.jobs])
        if only:
            spec = with_each_job(spec, lambda job: with_one_judge(job, only))
        run_id = (sweep or run).id
        labelled_for = [only] if only else list(run.judges)
    else:
        spec = compose(words if sets_any(words, *_OWN_DATA, "judge=") else [*_DEMO, *words])
    names_qrels, names_dataset = sets_any(words, "dataset.qrels="), sets_any(words, *_DATASET)
    if not (names_qrels or names_dataset):
        spec = with_each_job(spec, lambda job: on_given_labels(job, run_id, labelled_for))
    # A file that is named beside an experiment holds labelled outputs, and takes the place of its search.
    prefers_qrels = names_qrels or not names_dataset
    return with_each_job(spec, lambda job: calibrating(job, prefers_qrels=prefers_qrels))


def alignment_spec(words: Sequence[str], judges: ChosenJudges | None = None) -> SweepSpec:
    refuse_gates(words, "`evalfw align` improves a judge", "kappa")
    return with_each_job(calibration_spec(words, judges), lambda job: job.model_copy(update={"mode": "align"}))


def probe_spec(words: Sequence[str]) -> SweepSpec:
    refuse_gates(words, "`evalfw probe` measures judges")
    reference, words = split_run(words)
    if reference:
        spec = rejudging_spec(reference, *split_folder("store", words))
    else:
        spec = composer().sweep(words if sets_any(words, *_OWN_DATA) else [*_DEMO, *words])
    return with_each_job(spec, lambda job: probing(job, has_stored_outputs=bool(reference)))


def with_each_job(spec: SweepSpec, change: Callable[[Job], Job]) -> SweepSpec:
    return replace(spec, jobs=[replace(each, job=change(each.job)) for each in spec.jobs])


def refuse_gates(words: Sequence[str], purpose: str, *checked: str) -> None:
    """An experiment's gate on its target is set aside, but one that was typed here is expected to hold."""
    for word in words:
        key = key_of(word)
        is_checked = key.casefold().rpartition(".")[2] in ("max_errors", *checked)
        if key.startswith("gate.") and not is_checked and not word.endswith("=null"):
            raise ConfigError(f"{purpose}, so it would not check {key}. Set that on a run.")
