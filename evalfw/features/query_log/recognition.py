"""Tells what a dataset's rows are: queries, people's judgments, or neither."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from evalfw.core.job import Job
from evalfw.core.protocols import Row
from evalfw.core.text import as_text, fold
from evalfw.engine.hooks import DatasetReading
from evalfw.pieces.formats.trec import read_qrels

_QUERY_COLUMNS = frozenset({"query", "search_term", "search_query"})
_DOCUMENT_COLUMNS = frozenset({"doc_id", "docid", "docno", "corpus_id", "document_id", "product_id", "sku"})
_GRADE_COLUMNS = frozenset({"grade", "relevance", "rel", "label", "rating"})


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
    columns = set(map(fold, reading.table.columns))
    return not dataset.query_log and bool(columns & _DOCUMENT_COLUMNS) and bool(columns & _GRADE_COLUMNS)


def are_ids_topics(rows: Iterable[Row], reading: DatasetReading) -> tuple[bool, Iterable[Row]]:
    """Whether the qrels, or a run on file, know a query by the dataset's id. The rows are given back unread."""
    job, columns = reading.job, reading.columns
    if "id" not in columns:
        return False, rows
    if not job.dataset.qrels:
        return job.target.type == "trec_run", rows
    topics = {loosely(unquote(topic)) for topic in read_qrels(job.dataset.qrels)}
    unread, seen = iter(rows), []
    for row in unread:
        seen.append(row)
        for role in ("id", "input"):
            if loosely(row.values.get(columns[role])) in topics:
                return role == "id", chain(seen, unread)
    return False, seen


def loosely(query: object) -> str:
    """Without the differences of letter case and spacing."""
    return " ".join(as_text(query).casefold().split())
