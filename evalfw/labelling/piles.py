"""The outputs that wait for labels: a run's, or those that guards escalated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from evalfw.calibration.sheet import Sheet
from evalfw.config.job import validate_job
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.records import Case, Output
from evalfw.guards.log import escalated_decisions
from evalfw.labelling.form import Form
from evalfw.labels.items import Item, items_of
from evalfw.labels.source import LabelSource
from evalfw.measuring.cases import Cases
from evalfw.running.grading import bare_grading
from evalfw.running.standalone import Bench
from evalfw.store import Run, Store


@dataclass(frozen=True)
class Pile:
    title: str
    form: Form
    keys: list[str]
    """In the order in which they are offered."""
    item: Callable[[str], Item]
    is_random: bool
    sheet: Sheet | None = None
    is_private: bool = False


def of_run(store: Store, run: Run, judge: str | None, is_doubtful: bool) -> Pile:
    judge = _chosen(judge, run.judges)
    grading, cases, sheet = run.judges[judge], Cases(), Sheet(run, LabelSource(run, judge, store.folder))
    places: dict[str, tuple[int, int, int]] = {}
    for record in store.records(run):
        count = len(sheet.entries)
        sheet.add(record, cases.add(record.case.group, 1, is_repeat=record.case.repeat > 0))
        for entry in sheet.entries[count:]:
            places.setdefault(entry.key, (record.position, record.case.repeat, entry.rank))
    if not places:
        raise ConfigError(f"{judge} scored nothing in {run.id}, so there is nothing to label.")

    def item(key: str) -> Item:
        position, repeat, rank = places[key]
        return list(items_of(store.repeats_at(run, position)[repeat], judge, grading))[rank - 1]

    # Keys are hashes, so their order is a random one.
    margins = {entry.key: abs(entry.score - grading.threshold) * is_doubtful for entry in sheet.entries}
    keys = sorted(places, key=lambda key: (margins[key], key))
    return Pile(run.id, Form.of(judge, grading, run.config["judge"][judge]), keys, item, not is_doubtful, sheet)


def of_queue(store_folder: Path, judge: str | None) -> Pile:
    decisions = list(escalated_decisions(store_folder))
    failed = {name for each in decisions for name, verdict in each.verdicts.items() if not verdict.passed}
    if not failed:
        raise ConfigError(
            f"No guard has escalated anything to {store_folder}. If its store is another, add store=FOLDER."
        )
    judge = _chosen(judge, failed)
    decisions = [each for each in decisions if judge in each.verdicts and not each.verdicts[judge].passed]
    config = decisions[-1].config
    inert = {
        "target": {"type": "recorded"},
        "dataset": {"type": "file", "path": ""},
        "judge": {judge: config["judge"][judge]},
    }
    job = validate_job(config | inert)
    form = Form.of(judge, bare_grading(job.judge[judge], Bench(job).judges[judge]), config["judge"][judge])
    items = [
        Item(
            Case(each.id, each.input, reference=each.fields.get("reference"), context=each.context, extra=each.fields),
            Output(each.output),
            each.verdicts[judge],
            form.grading.needs,
        )
        for each in decisions
    ]
    by_key = {item.key: item for item in items}
    return Pile("escalated by guards", form, list(by_key), by_key.__getitem__, is_random=False, is_private=True)


def _chosen(judge: str | None, names: Iterable[str]) -> str:
    if not (names := sorted(names)):
        raise ConfigError("This run has no judge to label for. Add one with `evalfw rejudge RUN judge=NAME`.")
    if judge in names or (judge is None and len(names) == 1):
        return judge or names[0]
    problem = "Say which judge the labels are for, with judge=NAME." if judge is None else f"No judge named {judge!r}."
    raise ConfigError(f"{problem} {suggest(judge or '', names)}")
