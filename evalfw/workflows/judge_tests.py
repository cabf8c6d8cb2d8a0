"""Turns a job into one that tests its judges and not its target: a calibration or a probe."""

from collections.abc import Sequence
from difflib import get_close_matches

from evalfw.core import registry
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.job import Job
from evalfw.features.alignment.judge_file import original_name
from evalfw.features.calibration.dataset import LabelledDataset
from evalfw.features.gate.settings import GateSettings, Limits
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.store.labels import LabelStore

_CASES_PROBED = 200


def without_gate(job: Job) -> Job:
    """An experiment's gate is about its target, and is set aside. Only its limit on the judges' errors stays."""
    return job.with_section(GateSettings(max_errors=job.section(GateSettings).max_errors))


def probing(job: Job, *, has_stored_outputs: bool) -> Job:
    limit = job.run.limit if has_stored_outputs else job.run.limit or _CASES_PROBED
    job = job.model_copy(update={"mode": "probe", "run": job.run.model_copy(update={"limit": limit})})
    return without_gate(job)


def calibrating(job: Job, *, prefers_qrels: bool) -> Job:
    """A label is about an output that was given before, so no target is called, unless its hits have qrels."""
    if not job.judge:
        raise ConfigError("Name the judge to calibrate, as in judge=correctness.")
    changes = {
        "mode": "calibrate",
        "run": job.run.model_copy(update={"repeats": 1}),
        "judge": {
            name: judge.model_copy(update={"asks_both": True}) if judge.type == "cascade" else judge
            for name, judge in job.judge.items()
        },
    }
    retrieval = job.section(RetrievalSettings).model_copy(update={"fill": None})
    if not (prefers_qrels and job.dataset.qrels and job.target.type != "recorded"):
        changes["target"] = registry.settings_of("target", "recorded").model_validate({"type": "recorded"})
        changes["dataset"] = job.dataset.model_copy(update={"qrels": None})
        retrieval = RetrievalSettings()
    return job.model_copy(update=changes).with_section(retrieval).with_section(_gate_on_kappa(job))


def with_one_judge(job: Job, name: str) -> Job:
    """The judge stays as the run had it, whereas `judge=NAME` reads its file again."""
    if name not in job.judge:
        raise ConfigError(f"only: this run has no judge named {name!r}. {suggest(name, job.judge)}")
    gate = job.section(GateSettings)
    limits = {each: own for each, own in gate.judges.items() if each == name}
    job = job.model_copy(update={"judge": {name: job.judge[name]}})
    return job.with_section(gate.model_copy(update={"judges": limits}))


def on_given_labels(job: Job, run_id: str | None, labelled_for: Sequence[str]) -> Job:
    """The store's labelled outputs take the place of a target's, and serve a judge other than the one they were for."""
    is_live = job.target.type != "recorded"
    given = LabelStore(job.store.expanduser()).judges()
    own = [name for name in job.judge if name in given]
    names = own or [name for name in labelled_for or map(original_name, job.judge) if name in given]
    if is_live and not names and job.dataset.is_demo and not job.dataset.qrels:
        raise ConfigError(
            f"There are no labels for {', '.join(job.judge)}. Give a file of labelled outputs with "
            "dataset.path=FILE, or label a run's with `evalfw label RUN`."
        )
    if not names or (own and not is_live):
        return job
    if len(names) > 1:
        raise ConfigError(
            f"Each of {', '.join(names)} has its own labels. Calibrate one at a time, as in judge={names[0]}."
        )
    threshold = job.dataset.label_threshold
    changes = {
        "dataset": LabelledDataset.Settings(type="labels", judge=names[0], run=run_id, label_threshold=threshold),
        "judge": {name: job.judge[name] for name in own or job.judge},
        "run": job.run.model_copy(update={"limit": None}),
    }
    return job.model_copy(update=changes)


def _gate_on_kappa(job: Job) -> GateSettings:
    """An experiment's other limits are about its target, and not about its judges."""
    gate = job.section(GateSettings)
    for name, own in gate.judges.items():
        if name not in job.judge and "kappa" in own.limits:
            raise ConfigError(f"gate.judges.{name}: this run has no judge named {name!r}. {suggest(name, job.judge)}")
    for name in set(gate.names) - {"kappa"}:
        if meant := get_close_matches(name, ["kappa", "max_errors"], n=1, cutoff=0.75):
            raise ConfigError(f"gate: no setting named {name!r}. Did you mean {meant[0]}?")
    bars = {name: gate.limit(name, "kappa") for name in job.judge}
    judges = {name: Limits.model_validate({"kappa": bar}) for name, bar in bars.items() if bar is not None}
    return GateSettings(max_errors=gate.max_errors, judges=judges)
