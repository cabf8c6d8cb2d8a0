"""Tells what a dataset's rows are: queries, people's judgments, or neither."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from evalfw.core.job import Job
from evalfw.core.protocols import Row
from evalfw.core.text import as_text, fold
from evalfw.engine.hooks import DatasetReading
from evalfw.features.ranking.qrels import Topics, read_qrels
from evalfw.features.ranking.qrels_rows import GRADE_COLUMNS
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.pieces.formats.trec import DOCUMENT_COLUMNS, TOPIC_COLUMNS, columns_named, trec_id

_QUERY_COLUMNS = frozenset({"query", "search_term", "search_query"})


def is_search(job: Job) -> bool:
    """Whether the settings show it. An app may still turn out to be one when it answers."""
    target = dict(job.target)
    return bool(job.dataset.qrels or "limit" in target or target.get("hits") or target.get("id_field"))


def has_queries(reading: DatasetReading) -> bool:
    is_named_so = fold(reading.columns.get("input", "")) in _QUERY_COLUMNS
    return bool(reading.job.dataset.query_log) or (not reading.has_outputs and (is_named_so or is_search(reading.job)))


def is_judgment_list(reading: DatasetReading) -> bool:
    """Whether each row grades a document, so that a query's number of rows says nothing of its traffic."""
    dataset = reading.job.dataset
    path = dict(dataset).get("path")
    if path and dataset.qrels and Path(path).resolve() == Path(dataset.qrels).resolve():
        return True
    table = reading.table
    return not dataset.query_log and bool(
        columns_named(table, DOCUMENT_COLUMNS) and columns_named(table, GRADE_COLUMNS)
    )


def are_ids_topics(rows: Iterable[Row], reading: DatasetReading) -> tuple[bool, Iterable[Row]]:
    """Whether the qrels, or a run on file, know a query by the dataset's id. The rows are given back unread."""
    job, columns = reading.job, reading.columns
    if "id" not in columns:
        return False, rows
    if not job.dataset.qrels:
        return job.target.type == "trec_run", rows
    topics = read_qrels(job.dataset.qrels, job.section(RetrievalSettings)).topics
    unread, seen = iter(rows), []
    for row in unread:
        seen.append(row)
        row_id, text = (as_text(row.values.get(columns[role])) for role in ("id", "input"))
        if topic := topics.of_query(row_id, text):
            # A log's row may have the number of its topic by chance, so an id counts only if it may be needed.
            may_be_needed = fold(columns["id"]) in TOPIC_COLUMNS or _needs_ids(topics)
            return may_be_needed and trec_id(topic.name) == trec_id(row_id), chain(seen, unread)
    return False, seen


def _needs_ids(topics: Topics) -> bool:
    """Whether some topic has no text, or one that another has too."""
    return any(topic.text is None or topics.of_query("", topic.text) is not topic for topic in topics.all)


def loosely(query: object) -> str:
    """Without the differences of letter case and spacing."""
    return " ".join(as_text(query).casefold().split())
