"""The outputs that wait for labels: a run's, those on which two runs differ, or those that guards escalated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from evalfw.config.validation import validate
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.job import JudgingSettings
from evalfw.core.records import Case, Output
from evalfw.engine.identity import describe_judge
from evalfw.engine.judge_set import JudgeSet
from evalfw.features.calibration.differing import Differing, PairedRuns, why_not_corrected
from evalfw.features.calibration.items import Item
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.calibration.place import Place
from evalfw.features.calibration.scores import LabelledScores, with_clusters
from evalfw.features.labelling.form import Form
from evalfw.pieces.datasets.traces.table import SERVICE
from evalfw.pieces.reader import Reader, Unreadable
from evalfw.store import Run, Store
from evalfw.store.decisions import DecisionRecord, escalated_decisions
from evalfw.store.labels import GivenLabel

USUAL_GOAL = 100


class Draw(StrEnum):
    """How a queue's outputs were chosen."""

    RANDOM = "random"
    DIFFERENCE = "difference"
    """At random, but only from those on which two runs differ."""
    PICKED = "picked"


@dataclass(frozen=True)
class LabelQueue:
    title: str
    form: Form
    keys: list[str]
    """In the order in which they are offered."""
    item: Callable[[str], Item]
    draw: Draw
    given: Mapping[str, Sequence[GivenLabel]] = field(default_factory=dict)
    """The labels that there were when the queue was made."""
    run: Run | None = None
    """Where the outputs are those of one."""
    is_private: bool = False
    model_words: Sequence[str] = ()
    """Those that name the model of a guard's judge in a command."""


def of_run(store: Store, run: Run, judge: str | None, *, is_doubtful: bool) -> LabelQueue:
    judge = _chosen(judge, run.judges)
    info = run.judges[judge]
    scores = LabelledScores(run, LabelSource(run, judge, store.folder))
    places: dict[str, Place] = {}
    for record, cluster in with_clusters(store.records(run)):
        count = len(scores.entries)
        scores.add(record, cluster)
        for entry in scores.entries[count:]:
            places.setdefault(entry.key, Place(store.folder, run, record.position, record.case.repeat, entry.rank))
    if not places:
        raise ConfigError(f"{judge} scored nothing in {run.id}, so there is nothing to label.")

    def item(key: str) -> Item:
        return places[key].item(judge, info)

    keys = scores.order().keys
    if is_doubtful:
        margins = {entry.key: abs(entry.score - info.threshold) for entry in scores.entries}
        keys.sort(key=margins.__getitem__)
    keys += sorted(places.keys() - keys)  # Those of cases with no weight.
    form = Form.of_run(run, judge)
    draw = Draw.PICKED if is_doubtful else Draw.RANDOM
    return LabelQueue(run.id, form, keys, item, draw, scores.source.given.by_key, run, is_of_traces(run))


def of_difference(runs: PairedRuns, judge: str | None) -> LabelQueue:
    a, b = runs.a.run, runs.b.run
    judge = _chosen(judge, b.judges)
    if reason := why_not_corrected(runs, judge):
        raise ConfigError(f"Labels for {judge} cannot correct the difference between {a.id} and {b.id}, as {reason}.")
    differing = Differing(runs, runs.labels(judge))
    if not differing.order.keys:
        raise ConfigError(f"{a.id} and {b.id} do not differ in anything that labels for {judge} could correct.")
    return LabelQueue(
        title=f"the difference of {a.id} and {b.id}",
        form=Form.of_run(b, judge),
        keys=differing.order.keys,
        item=differing.item,
        draw=Draw.DIFFERENCE,
        given=differing.source.given.by_key,
        is_private=is_of_traces(a) or is_of_traces(b),
    )


def is_of_traces(run: Run) -> bool:
    return SERVICE in run.dataset.details


def of_escalated(store_folder: Path, judge: str | None) -> LabelQueue:
    decisions = list(escalated_decisions(store_folder))
    failed = {name for each in decisions for name, verdict in each.verdicts.items() if not verdict.passed}
    if not failed:
        raise ConfigError(
            f"No guard has escalated anything to {store_folder}. If its store is another, add store=FOLDER."
        )
    judge = _chosen(judge, failed)
    decisions = [each for each in decisions if judge in each.verdicts and not each.verdicts[judge].passed]
    config = decisions[-1].config
    settings = validate(JudgingSettings, {"judge": {judge: config["judge"][judge]}, "model": config["model"]})
    info = describe_judge(settings.judge[judge], JudgeSet(settings).judges[judge])
    form = Form.of(judge, info, config["judge"][judge])
    items = [
        Item(
            Case(each.id, each.input, reference=each.fields.get("reference"), context=each.context, extra=each.fields),
            _as_judged(each),
            each.verdicts[judge],
            form.info.needs,
        )
        for each in decisions
    ]
    by_key = {item.key: item for item in items}
    words = _model_words(settings) if info.model else []
    return LabelQueue(
        "escalated by guards", form, list(by_key), by_key.__getitem__, Draw.PICKED, is_private=True, model_words=words
    )


def _model_words(settings: JudgingSettings) -> list[str]:
    words = [f"model={settings.model.label}"]
    if base_url := getattr(settings.model, "base_url", None):
        words.append(f"model.base_url={base_url}")
    return words


def _as_judged(decision: DecisionRecord) -> Output:
    """A decision keeps the app's whole result, and its judges saw the answer in it."""
    paths = decision.config.get("guard", {})
    if decision.side == "output" and isinstance(decision.output, dict | list):
        with suppress(Unreadable):
            return Reader(paths.get("answer"), paths.get("context")).read(decision.output, decision.input).output
    return Output(decision.output)


def _chosen(judge: str | None, names: Iterable[str]) -> str:
    if not (names := sorted(names)):
        raise ConfigError("This run has no judge to label for. Add one with `evalfw rejudge RUN judge=NAME`.")
    if judge in names or (judge is None and len(names) == 1):
        return judge or names[0]
    problem = "Say which judge the labels are for, with judge=NAME." if judge is None else f"No judge named {judge!r}."
    raise ConfigError(f"{problem} {suggest(judge or '', names)}")
