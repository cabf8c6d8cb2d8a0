"""Gives each query its grades of documents, and has a judge grade only the hits that lack one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce

from evalfw.config.spec import JobSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.label_scale import LabelScale
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.records import Case
from evalfw.core.settings import Columns, DatasetSettings
from evalfw.core.text import as_text
from evalfw.engine.hooks import DatasetReading, OutputFilter, Preparation
from evalfw.engine.resources import JudgeContext
from evalfw.features.ranking.grade_scale import conversion_note, scale_beside_judge, seen_scale, with_min_grade
from evalfw.features.ranking.grading import Grading, scale_of
from evalfw.features.ranking.metrics import USUAL_CUTOFF
from evalfw.features.ranking.qrels import Qrels, Topic, read_qrels
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.pieces.formats.trec import columns_named, trec_id
from evalfw.store import Run, Store

_ID_COLUMNS = ("query_id", "qid", "topic_id", "id", "_id", "topic")
"""Beside a `query_id`, an `id` numbers the rows of a log."""


class QrelsTopics:
    """The topics of the qrels alone, for a run that is on file and needs no queries."""

    class Settings(DatasetSettings):
        qrels: str

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._name = settings.qrels
        self._retrieval = resources.section(RetrievalSettings)

    async def load(self) -> Table:
        topics = read_qrels(self._name, self._retrieval).topics.all
        rows = (
            Row(f"topic {topic.name}", {"id": trec_id(topic.name), "input": topic.text or trec_id(topic.name)})
            for topic in topics
        )
        return Table(self._name, ["id", "input"], rows)


class QrelsPreparation(Preparation):
    def check_job(self, spec: JobSpec, judges: Mapping[str, JudgeContext]) -> None:
        if (fill := spec.job.section(RetrievalSettings).fill) is None:
            return
        if not spec.job.dataset.qrels:
            raise ConfigError("retrieval.fill grades the hits that the qrels lack, so it needs dataset.qrels=FILE.")
        if fill not in judges:
            raise ConfigError(
                f"retrieval.fill names {fill}, which is not a judge of this run. Change it, or write null."
            )
        if "output_b" in judges[fill].piece.needs:
            raise ConfigError(f"retrieval.fill needs a judge that grades one hit, and {fill} compares two outputs.")

    def selection_key(self, job: Job) -> object:
        settings = job.section(RetrievalSettings)
        return _has_topics(job), settings.scale, settings.columns, bool(settings.fill)

    def columns(self, chosen: Columns, job: Job, table: Table) -> Columns:
        """Elsewhere a `query_id` may well repeat, so it is the id only where cases are matched to topics."""
        if chosen.id or not _has_topics(job):
            return chosen
        found = columns_named(table, _ID_COLUMNS)
        return chosen.model_copy(update={"id": next(iter(found), None)})

    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        file = reading.job.dataset.qrels
        return _with_qrels(cases, file, reading.job.section(RetrievalSettings), reading.counts) if file else cases

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        if not (file := spec.job.dataset.qrels):
            return
        settings = run.section(RetrievalSettings)
        if spec.rejudges:  # Its cases have the grades that the file had then.
            scale = scale_of(store.run(spec.rejudges))
        else:
            qrels = read_qrels(file, settings)
            scale = qrels.scale or _unstated_scale(qrels, file, run)
            run.notes += qrels.notes
        run.qrels_scale = scale = with_min_grade(scale, settings)
        if settings.fill:
            run.judges[settings.fill] = info = replace(run.judges[settings.fill], is_partial=True)
            if note := conversion_note(scale, settings.fill, info):
                run.notes.append(note)

    def output_filter(self, run: Run, judge: str, store: Store) -> OutputFilter | None:
        grading = Grading(run)
        if judge != grading.fill:
            return None
        return lambda case, output: any(grading.lacks_grade(case, hit) for hit in output.hits or ())

    def likely_hits(self, run: Run) -> int | None:
        if cutoffs := run.section(RetrievalSettings).cutoffs:
            return max(cutoffs)
        is_search = run.settings.dataset.qrels or run.config["target"].get("hits") or run.settings.target.has_limit
        return USUAL_CUTOFF if is_search else None


def _has_topics(job: Job) -> bool:
    return bool(job.dataset.qrels) or job.target.type == "trec_run"


def _with_qrels(cases: Iterable[Case], file: str, settings: RetrievalSettings, found: Counter[str]) -> Iterator[Case]:
    qrels = read_qrels(file, settings)
    topics = qrels.topics.all
    if not topics and not settings.fill:
        raise ConfigError(f"{file} has no rows with a grade.")
    unused = set(topics)
    first: str | None = None
    taken: set[Topic | None] = set()
    if any(map(qrels.topics.other_spellings, topics)):  # `Apple` is its own query only if the dataset has it too.
        cases = list(cases)
        taken = {qrels.topics.of_query(case.id, as_text(case.input)) for case in cases}
    for case in cases:
        first = first or case.id
        if topic := qrels.topics.of_query(case.id, as_text(case.input)):
            spellings = [other for other in qrels.topics.other_spellings(topic) if other not in taken]
            unused.difference_update([topic, *spellings])
            topic = reduce(Topic.with_grades_of, spellings, topic)
            yield replace(case, qrels=topic.grades, judges_grades=topic.judges_grades or None)
        else:
            found["queries with no qrels:"] += 1
            yield case
    may_all_be_new = settings.fill and (qrels.topics.is_list or not topics)
    if len(unused) == len(topics) and not may_all_be_new:
        raise ConfigError(
            f"No topic of {file} is a case's id or input: its first is {topics[0].name!r}, and the first id is "
            f"{first!r}. Name the column of topics with dataset.columns.id=COLUMN."
        )
    found["topics with no query:"] = len(unused)


def _unstated_scale(qrels: Qrels, file: str, run: Run) -> LabelScale:
    settings, counts = run.section(RetrievalSettings), qrels.counts
    scale = seen_scale(counts or Counter([1]))
    if fill := settings.fill:
        scale = scale_beside_judge(counts, file, fill, run.judges[fill])
        if counts and max(counts) < scale.high:
            run.notes.append(
                f"No grade in {file} is above {max(counts):g}. They are taken to be on the scale of {fill}, "
                f"{scale.low:g} to {scale.high:g}; set retrieval.scale if they are on another."
            )
    if len(counts) > 1 and min(counts) == 1 and settings.min_grade is None:
        if scale.low == 0:
            run.notes.append(
                f"The grades in {file} start at 1, and 1 counts as relevant. If it means not relevant, set "
                f"retrieval.min_grade=2, or retrieval.scale={{min:1,max:{max(counts):g}}} to give it no gain either."
            )
        else:
            run.notes.append(
                f"The grades in {file} start at 1, as those of {fill} do, so 1 counts as not relevant and has no "
                "gain. retrieval.min_grade sets the grade from which a document is relevant."
            )
    return scale
