"""TREC's files of rankings (runs), and what they share with its files of grades (qrels)."""

import marshal
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from urllib.parse import quote

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Table
from evalfw.core.text import as_number, as_text, fold, is_blank
from evalfw.pieces.formats import find_file, format_ending, read_table
from evalfw.pieces.formats.source import Source, without_marks

TOPIC_COLUMNS = ("query_id", "qid", "topic_id", "topic")
QUERY_COLUMNS = ("query", "query_text", "question", "search_term", "search_query")
DOCUMENT_COLUMNS = (
    *("doc_id", "docid", "docno", "corpus_id", "document_id", "document", "passage_id", "product_id", "sku"),
    *("item_id", "objectid", "doc", "_id"),
)
_RUN_COLUMNS = {"query": (*TOPIC_COLUMNS, *QUERY_COLUMNS), "document": DOCUMENT_COLUMNS, "score": ("score",)}
_MOST_MB = 1000
_SPACE = re.compile(r"\s")


def trec_id(text: str) -> str:
    """An id as one word."""
    if text.isalnum():
        return text
    return _SPACE.sub(lambda space: quote(space[0]), text.strip()) or "%20"


def trec_source(name: str, key: str) -> Source:
    source = Source(find_file(name), name, key)
    source.check_size(_MOST_MB, "a TREC file", "Split it.")
    return source


def trec_lines(source: Source, form: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's place and words. It has at least as many as `form`."""
    fewest = len(form.split())
    with source.explaining_errors(), source.open_unicode() as lines:
        for number, line in enumerate(without_marks(lines), start=1):
            if (words := line.split()) and not words[0].startswith("#"):
                if len(words) < fewest:
                    raise source.error(f"line {number}", f"it should look like `{form}`.")
                yield f"line {number}", words


def finite_number(written: object) -> float | None:
    try:
        return number if math.isfinite(number := float(written)) else None  # type: ignore[arg-type]
    except TypeError, ValueError:
        return as_number(written)


def columns_named(table: Table, names: Sequence[str]) -> list[str]:
    """In the order of the names."""
    by_folded = {fold(column): column for column in table.columns}
    return [by_folded[name] for name in names if name in by_folded]


class Rankings(Mapping[str, list[tuple[str, float]]]):
    """Each topic's documents with their scores. They are held as bytes, in a sixth of the memory that objects take."""

    def __init__(self) -> None:
        self._packed: dict[str, bytes] = {}

    def rank(self, topic: str, scores: Mapping[str, float]) -> None:
        """As trec_eval does: by score and then by id, both falling."""
        self._packed[topic] = marshal.dumps(sorted(scores.items(), key=lambda each: each[::-1], reverse=True))

    def __getitem__(self, topic: str) -> list[tuple[str, float]]:
        return list(marshal.loads(self._packed[topic]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def read_run(name: str) -> Rankings:
    """The rank that a line gives is not used."""
    source = trec_source(name, "target")
    if format_ending(source.path) == ".parquet":
        entries = _of_table(read_table(name, "target"))
    else:
        lines = trec_lines(source, "topic Q0 document rank score")
        entries = ((place, words[0], words[2], words[4]) for place, words in lines)
    rankings = Rankings()
    scattered: dict[str, dict[str, float]] = {}  # The topics whose lines are not together. They are ranked last.
    for topic, together in groupby(entries, key=lambda entry: entry[1]):
        if topic not in scattered and topic in rankings:
            scattered[topic] = dict(rankings[topic])
        scores = scattered.get(topic, {})
        for place, _, document, written in together:
            if (score := finite_number(written)) is None:
                raise source.error(place, f"the score {as_text(written)!r:.40} is not a number.")
            if scores.setdefault(document, score) != score:
                raise source.error(place, f"{document} has another score for {topic} on an earlier line.")
        if topic not in scattered:
            rankings.rank(topic, scores)
    for topic, scores in scattered.items():
        rankings.rank(topic, scores)
    if not rankings:
        raise ConfigError(f"{name} has no rows.")
    return rankings


def _of_table(table: Table) -> Iterator[tuple[str, str, str, object]]:
    found = []
    for role, names in _RUN_COLUMNS.items():
        if not (columns := columns_named(table, names)):
            raise ConfigError(f"{table.name} has no column for the {role}. Call it one of: {', '.join(names)}.")
        found.append(columns[0])
    for place, values in table.rows:
        topic, document, score = map(values.get, found)
        if not is_blank(score):
            if is_blank(topic) or is_blank(document):
                raise ConfigError(f"{table.name}, {place}: a score needs its query and its document.")
            yield place, trec_id(as_text(topic)), trec_id(as_text(document)), score
