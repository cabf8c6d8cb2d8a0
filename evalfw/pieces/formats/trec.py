"""TREC's files of grades (qrels) and of rankings (runs)."""

import math
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Table
from evalfw.core.text import as_number, as_text, fold, is_blank
from evalfw.pieces.formats import find_file, format_ending, read_table
from evalfw.pieces.formats.source import Source

ByTopic = dict[str, dict[str, float]]
"""For each topic, a number for each document."""

TOPIC_COLUMNS = ("query_id", "qid", "topic_id", "topic")
_COLUMNS = {
    "query": (*TOPIC_COLUMNS, "query", "question", "search_term", "search_query"),
    "document": ("doc_id", "docid", "docno", "corpus_id", "document_id", "document", "passage_id", "product_id", "sku"),
    "grade": ("grade", "relevance", "rel", "score", "label", "rating"),
}
_RUN_COLUMNS = {"query": _COLUMNS["query"], "document": _COLUMNS["document"], "score": ("score",)}
_MOST_MB = 1000
_ALWAYS_TABLES = (".csv", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".yaml", ".yml", ".parquet")
_SPACE = re.compile(r"\s")


def trec_id(text: str) -> str:
    """An id as one word."""
    return text if text.isalnum() else _SPACE.sub(lambda space: quote(space[0]), text.strip()) or "%20"


def read_qrels(name: str) -> ByTopic:
    """Lines of `topic 0 document grade`, or a table with a header that names those three."""
    source = _source(name, "dataset")
    if format_ending(source.path) in _ALWAYS_TABLES or _has_header(source):
        table = read_table(name, "dataset", expected=sum(_COLUMNS.values(), ()))
        return _collect(source, _of_table(table, _COLUMNS, "grade"), "grade")
    return _collect(source, _of_lines(source, "topic 0 document grade", 3), "grade")


def read_run(name: str) -> dict[str, list[tuple[str, float]]]:
    """As trec_eval ranks them: by score and then by id, both falling. The rank that a line gives is not used."""
    source = _source(name, "target")
    if format_ending(source.path) == ".parquet":
        entries = _of_table(read_table(name, "target"), _RUN_COLUMNS, "score")
    else:
        entries = _of_lines(source, "topic Q0 document rank score", 4)
    scores = _collect(source, entries, "score")
    return {topic: sorted(found.items(), key=lambda each: each[::-1], reverse=True) for topic, found in scores.items()}


def _source(name: str, key: str) -> Source:
    source = Source(find_file(name), name, key)
    source.check_size(_MOST_MB, "a TREC file", "Split it.")
    return source


def _has_header(source: Source) -> bool:
    if format_ending(source.path) not in (".tsv", ".txt"):
        return False
    start = source.read_bytes(2000).replace(b"\0", b"").decode("latin-1")
    return any(fold(word) in _COLUMNS["grade"] for word in re.findall(r"[\w-]+", start))


def _of_lines(source: Source, form: str, number_at: int) -> Iterator[tuple[str, str, str, object]]:
    with source.explaining_errors(), source.open_unicode() as lines:
        for number, line in enumerate(lines, start=1):
            if (words := line.split()) and not words[0].startswith("#"):
                if len(words) <= number_at:
                    raise source.error(f"line {number}", f"it should look like `{form}`.")
                yield f"line {number}", words[0], words[2], words[number_at]


def _of_table(
    table: Table, usual_names: dict[str, tuple[str, ...]], what: str
) -> Iterator[tuple[str, str, str, object]]:
    by_folded = {fold(column): column for column in table.columns}
    found = []
    for role, names in usual_names.items():
        if not (columns := [by_folded[name] for name in names if name in by_folded]):
            raise ConfigError(f"{table.name} has no column for the {role}. Call it one of: {', '.join(names)}.")
        found.append(columns[0])
    for place, values in table.rows:
        topic, document, grade = map(values.get, found)
        if not is_blank(grade):
            if is_blank(topic) or is_blank(document):
                raise ConfigError(
                    f"{table.name}, {place}: a {what} needs its query and its document. If it is a total, drop it."
                )
            yield place, trec_id(as_text(topic)), trec_id(as_text(document)), grade


def _collect(source: Source, entries: Iterable[tuple[str, str, str, object]], what: str) -> ByTopic:
    found: ByTopic = {}
    for place, topic, document, written in entries:
        if (number := _number(written)) is None:
            raise source.error(place, f"the {what} {as_text(written)!r:.40} is not a number.")
        if found.setdefault(topic, {}).setdefault(document, number) != number:
            raise source.error(place, f"{document} has another {what} for {topic} on an earlier line.")
    if not found:
        raise ConfigError(f"{source.name} has no rows.")
    return found


def _number(written: object) -> float | None:
    try:
        return number if math.isfinite(number := float(written)) else None  # type: ignore[arg-type]
    except TypeError, ValueError:
        return as_number(written)
