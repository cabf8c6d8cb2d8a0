"""Gives each query people's grades of documents."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import unquote

from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.records import Case
from evalfw.core.settings import Columns, DatasetSettings
from evalfw.core.text import as_text, fold
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.pieces.formats.trec import TOPIC_COLUMNS, read_qrels, trec_id


class QrelsTopics:
    """The topics of the qrels alone, for a run that is on file and needs no queries."""

    class Settings(DatasetSettings):
        qrels: str

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._qrels = settings.qrels

    async def load(self) -> Table:
        rows = [Row(f"topic {topic}", {"id": topic, "input": topic}) for topic in read_qrels(self._qrels)]
        return Table(self._qrels, ["id", "input"], rows)


class Qrels(Preparation):
    def selection_key(self, job: Job) -> bool:
        return _has_topics(job)

    def columns(self, chosen: Columns, job: Job, table: Table) -> Columns:
        """Elsewhere a `query_id` may well repeat, so it is the id only where cases are matched to topics."""
        if chosen.id or not _has_topics(job):
            return chosen
        by_folded = {fold(column): column for column in table.columns}
        found = (by_folded[name] for name in ("id", "_id", *TOPIC_COLUMNS) if name in by_folded)
        return chosen.model_copy(update={"id": next(found, None)})

    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        file = reading.job.dataset.qrels
        return _with_qrels(cases, file, reading.counts) if file else cases


def _has_topics(job: Job) -> bool:
    return bool(job.dataset.qrels) or job.target.type == "trec_run"


def _with_qrels(cases: Iterable[Case], file: str, found: Counter[str]) -> Iterator[Case]:
    """A topic is a case's id or else its text, in any letter case."""
    qrels = read_qrels(file)
    unused, first = set(qrels), None
    by_text = {_loosely(topic): topic for topic in qrels}
    for case in cases:
        first = first or case.id
        if (topic := trec_id(case.id)) not in qrels:
            topic = by_text.get(_loosely(trec_id(as_text(case.input))), "")
        unused.discard(topic)
        if topic not in qrels:
            found["queries with no qrels:"] += 1
        yield replace(case, qrels=qrels.get(topic))
    if len(unused) == len(qrels):
        raise ConfigError(
            f"No topic of {file} is a case's id or input: its first is {next(iter(qrels))!r}, and the first id is "
            f"{first!r}. Name the column of topics with dataset.columns.id=COLUMN."
        )
    found["topics with no query:"] = len(unused)


def _loosely(topic: str) -> str:
    return " ".join(unquote(topic).casefold().split())
