"""Takes a job's cases from its dataset into the store."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from evalfw.config.job import Job
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.fields import field_value
from evalfw.core.protocols import Table
from evalfw.core.records import Case, Output
from evalfw.core.text import digest, fold, is_blank
from evalfw.labels.items import content_key, plain
from evalfw.labels.source import written_labels
from evalfw.pieces.datasets.cases import read_cases, sample
from evalfw.pieces.datasets.columns import map_columns
from evalfw.pieces.datasets.qrels import name_topic_column, with_qrels
from evalfw.running.grading import uses_labels
from evalfw.running.workshop import Workshop
from evalfw.store import Store, StoredDataset
from evalfw.store.labels import LabelBook


class Loader:
    """Jobs that would get the same cases share them."""

    def __init__(self, workshop: Workshop, store: Store) -> None:
        self._workshop = workshop
        self._store = store
        self._loaded: dict[str, StoredDataset] = {}

    async def load(
        self, job: Job, needs: dict[str, str], may_be_blank: dict[str, str], is_recorded: bool
    ) -> StoredDataset:
        """Each mapping says, of a field that must be there, who needs it."""
        by_topic = bool(job.dataset.qrels) or job.target.type == "trec_run"
        labelled_for = (
            [list(job.judge), _examples(job) if job.mode == "calibrate" else None] if uses_labels(job) else None
        )
        purpose = [is_recorded, by_topic, labelled_for, bool(job.tracker)]
        key = digest([job.dataset, sorted(needs), sorted(may_be_blank), job.run.limit, job.run.seed, purpose])
        if key not in self._loaded:
            table = await self._workshop.build("dataset", "dataset", job.dataset, job).piece.load()
            if table.is_private and job.tracker and not job.guard.upload_text:
                raise ConfigError(
                    f"{table.name} holds customers' text from a guard. "
                    "Add tracker=none, or guard.upload_text=true to upload it."
                )
            columns = name_topic_column(table, job.dataset.columns) if by_topic else job.dataset.columns
            mapping = map_columns(table, columns, may_be_blank | _also_read(job) | needs, job.judge, is_recorded)
            stored = self._store_cases(job, table, mapping, needs)
            if stored not in self._loaded.values():
                self._workshop.progress.say(_describe(stored))
            self._loaded[key] = stored
        return self._loaded[key]

    def _store_cases(self, job: Job, table: Table, mapping: dict[str, str], needs: dict[str, str]) -> StoredDataset:
        cases: Iterable[Case] = read_cases(table, mapping, needs)
        found: Counter[str] = Counter()
        if uses_labels(job):
            _check_label_columns(job, table, mapping)
        if job.mode == "calibrate":
            cases = self._labelled(cases, job, table, needs, found)
        if job.dataset.qrels:
            cases = with_qrels(cases, job.dataset.qrels, found)
        if job.run.limit:
            cases = sample(cases, job.run.limit, job.run.seed)
        stored = self._store.add_dataset(cases)
        details = {**table.details, **{name: f"{count:,}" for name, count in found.items() if count}}
        return replace(stored, name=table.name, columns=mapping, details=details)

    def _labelled(
        self, cases: Iterable[Case], job: Job, table: Table, needs: Iterable[str], left_out: Counter[str]
    ) -> Iterator[Case]:
        book, examples = LabelBook(self._store.folder), _examples(job)
        given = {name: book.by_key(getattr(job.dataset, "judge", name)) for name in job.judge}
        lacking = set(job.judge)
        for case in cases:
            key = content_key(case, output := Output(case.output), needs)
            has_label = {name for name in job.judge if key in given[name] or not is_blank(written_labels(case, name))}
            if not has_label:
                left_out["left out with no label:"] += 1
            elif any(all(plain(field_value(name, case, output)) == text for name, text in each) for each in examples):
                left_out["left out as the judge's examples:"] += 1
            else:
                lacking -= has_label
                yield case
        if lacking:
            raise ConfigError(
                f"{table.name} has no label for {', '.join(sorted(lacking))}. Its columns are: "
                f"{', '.join(table.columns)}. Name one with dataset.columns.label=COLUMN, or use `evalfw label`."
            )


def _examples(job: Job) -> list[list[tuple[str, str]]]:
    """The fields of each worked example in any of the job's rubrics."""
    leaves = (leaf for judge in job.judge.values() for leaf in judge.leaves())
    shown = (example.shown for leaf in leaves for example in getattr(leaf, "examples", ()))
    return [[(name, plain(value)) for name, value in fields.items()] for fields in shown if fields]


def _also_read(job: Job) -> dict[str, str]:
    named = {fold(column): "dataset.slices" for column in job.dataset.slices}
    return named | ({fold(job.dataset.written_by): "dataset.written_by"} if job.dataset.written_by else {})


def _check_label_columns(job: Job, table: Table, mapping: Mapping[str, str]) -> None:
    for role in mapping:
        if role.startswith("label.") and (name := role.partition(" ")[0].partition(".")[2]) not in job.judge:
            raise ConfigError(
                f"dataset.columns.{role}: this run has no judge named {name!r}. {suggest(name, job.judge)}"
            )
    if "label" in mapping and len(job.judge) > 1 and job.mode != "probe":
        first, *_ = job.judge
        raise ConfigError(
            f"{table.name}: its {mapping['label']} column cannot be about each of several judges. Give each its own, "
            f"as in dataset.columns.label.{first}=COLUMN. To try rival judges on one column, use -m judge=a,b."
        )
    if job.dataset.labels and not any(role.startswith("label") for role in mapping):
        raise ConfigError(
            f"dataset.labels is set, but {table.name} has no label column. Name it with dataset.columns.label."
        )


def _describe(dataset: StoredDataset) -> str:
    found = [f"{role} <- {column}" for role, column in dataset.columns.items()]
    found += [f"{name} {value}" for name, value in dataset.details.items()]
    return f"{dataset.size:,} case{'s' * (dataset.size > 1)} from {dataset.name} ({', '.join(found)})"
