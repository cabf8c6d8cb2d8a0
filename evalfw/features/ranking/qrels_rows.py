"""Reads each grade of a qrels file: TREC's lines, a table, or the JSON of ranx, Quepid or `_rank_eval`."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Row, Table
from evalfw.core.text import as_text, fold, is_blank
from evalfw.features.ranking.settings import QrelsColumns
from evalfw.features.ranking.stamps import Stamp, row_hash
from evalfw.pieces.formats import format_ending, read_table
from evalfw.pieces.formats.json_text import storable_json
from evalfw.pieces.formats.source import Source
from evalfw.pieces.formats.trec import (
    DOCUMENT_COLUMNS,
    QUERY_COLUMNS,
    TOPIC_COLUMNS,
    columns_named,
    finite_number,
    trec_lines,
    trec_source,
)
from evalfw.pieces.formats.writing import as_typed

PERSON, JUDGE = "person", "judge"
LIST_COLUMNS = ("source", "by", "reason", "text", "scale", "stamp")
"""What a judgment list has beside the query, the document and the grade."""

GRADE_COLUMNS = ("grade", "relevance", "rel", "label", "rating", "judgment", "judgement")
_RATER_COLUMNS = ("rater", "annotator", "assessor", "user", "user_id", "judge")
_ENGINES_COLUMN = re.compile(r"rank|position|click|count|score|impression")
_ALWAYS_TABLES = (".csv", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".yaml", ".yml", ".parquet")
_MOST_JSON_MB = 200
_ROWS_LOOKED_AT = 200
_HIGHEST_RATING = 10
_NOT_A_RUN = "Its numbers are a search's ranks and scores, and not grades. To measure it, use target=trec_run."


class QrelsRow(NamedTuple):
    place: str
    topic: str
    """The query's id, or else its text."""
    document: str
    grade: Any
    """As it is written."""
    query: str | None = None
    """The query's text, where the file gives it beside an id."""
    stamp: Stamp | None = None
    """Only of a row that is still as evalfw wrote it."""
    is_judges: bool = False
    scale: str = ""
    has_rater: bool = False
    """Whether it is one person's grade of a document that others may have graded too."""


@dataclass(frozen=True)
class QrelsTable:
    table: Table
    topic: str | None
    query: str | None
    document: str
    grades: tuple[str, ...]
    own: Mapping[str, str]
    """The name that it has for each of `LIST_COLUMNS`, if it is a judgment list."""
    has_raters: bool

    @classmethod
    def read(cls, name: str, chosen: QrelsColumns) -> QrelsTable:
        table = read_table(name, "dataset", expected=_expected_columns(chosen))
        if not table.columns:
            raise ConfigError(f"{name} has no rows.")
        topic = _chosen(table, "query", chosen.query) or _first(table, TOPIC_COLUMNS)
        query = None if chosen.query else _first(table, QUERY_COLUMNS)
        document = _chosen(table, "document", chosen.document) or _first(table, (*DOCUMENT_COLUMNS, "id"))
        if not (topic or query):
            raise _no_column(table, "query")
        if not document:
            raise _no_column(table, "document")
        grades = [column for each in chosen.grade if (column := _chosen(table, "grade", each))] or _usual_grade(table)
        if not grades:
            table, grades = _raters_columns(table, query, document)
        own = {fold(column): column for column in columns_named(table, LIST_COLUMNS)}
        has_raters = len(grades) > 1 or bool(columns_named(table, _RATER_COLUMNS))
        return cls(table, topic, query, document, tuple(grades), own if "stamp" in own else {}, has_raters)

    def rows(self) -> Iterator[Row]:
        """Those with no id come last, so that they can join the query that has their text."""
        waiting = []
        for row in self.table.rows:
            if self.topic and self.query and is_blank(row.values.get(self.topic)):
                waiting.append(row)
            else:
                yield row
        yield from waiting

    def rows_in(self, row: Row) -> Iterator[QrelsRow]:
        """One for each grade column. A row that is not graded yet may be wholly empty."""
        topic, query, document = (self._cell(row, column) for column in (self.topic, self.query, self.document))
        for grade in map(row.values.get, self.grades):
            if not ((topic or query) and document):
                if is_blank(grade):
                    continue
                raise ConfigError(
                    f"{self.table.name}, {row.place}: a grade needs its query and its document. "
                    "If it is a total, drop it."
                )
            found = QrelsRow(row.place, topic or query, document, grade, query or None, has_rater=self.has_raters)
            yield self._with_source(found, row) if self.own else found

    def _with_source(self, found: QrelsRow, row: Row) -> QrelsRow:
        """A judge's row becomes a person's once someone changes its grade, its reason or its source."""
        source, reason, scale, written = (
            self._cell(row, self.own.get(name)) for name in ("source", "reason", "scale", "stamp")
        )
        stamp, grade = Stamp.parse(written), finite_number(found.grade)
        if stamp is None or grade is None or stamp.row != row_hash(grade, reason):
            return found._replace(scale=scale)
        return found._replace(scale=scale, stamp=stamp, is_judges=fold(source) == JUDGE)

    def _cell(self, row: Row, column: str | None) -> str:
        text = as_text(row.values.get(column)) if column else ""
        return (as_typed(text) if self.own else text).strip()


def read_rows(name: str, chosen: QrelsColumns) -> tuple[Iterator[QrelsRow], QrelsTable | None]:
    source = trec_source(name, "dataset")
    ending = format_ending(source.path)
    if ending == ".json" and (rows := _of_json(source, chosen)) is not None:
        return rows, None
    if ending in _ALWAYS_TABLES or chosen != QrelsColumns() or _has_header(source):
        table = QrelsTable.read(name, chosen)
        return (found for row in table.rows() for found in table.rows_in(row)), table
    return _of_lines(source), None


def _expected_columns(chosen: QrelsColumns) -> list[str]:
    named = [column for column in (chosen.query, chosen.document, *chosen.grade) if column]
    return [*named, *TOPIC_COLUMNS, *QUERY_COLUMNS, *DOCUMENT_COLUMNS, *GRADE_COLUMNS, "score"]


def _has_header(source: Source) -> bool:
    if format_ending(source.path) not in (".tsv", ".txt"):
        return False
    start = source.read_bytes(2000).replace(b"\0", b"").decode("latin-1")
    return any(fold(word) in (*GRADE_COLUMNS, "score") for word in re.findall(r"[\w-]+", start))


def _of_lines(source: Source) -> Iterator[QrelsRow]:
    for place, words in trec_lines(source, "topic 0 document grade"):
        has_score = len(words) > 4 and finite_number(words[4]) is not None
        if has_score and (len(words) > 5 or words[1] == "Q0"):
            raise source.error(place, f"this is a TREC run. {_NOT_A_RUN}")
        yield QrelsRow(place, words[0], words[2], words[3])


def _first(table: Table, names: tuple[str, ...]) -> str | None:
    return next(iter(columns_named(table, names)), None)


def _chosen(table: Table, role: str, name: str | None) -> str | None:
    if not name:
        return None
    if not (column := _first(table, (fold(name),))):
        raise ConfigError(
            f"retrieval.columns.{role}: {table.name} has no column {name!r}. {suggest(name, table.columns)}"
        )
    return column


def _no_column(table: Table, role: str) -> ConfigError:
    return ConfigError(
        f"{table.name} has no column for the {role}. Its columns are: {', '.join(table.columns)}. "
        f"Name it with retrieval.columns.{role}=COLUMN."
    )


def _usual_grade(table: Table) -> list[str]:
    """A `score` is the grade only where nothing suggests that it is the engine's."""
    found = columns_named(table, GRADE_COLUMNS)
    if len(found) > 1 and fold(found[0]) != "grade":
        raise ConfigError(
            f"{table.name}: {' or '.join(map(repr, found))} could be the grade. "
            f"Say which, as in retrieval.columns.grade={found[0]}."
        )
    scores = columns_named(table, ("score",))
    if scores and not found and columns_named(table, ("rank", "position")):
        raise ConfigError(
            f"{table.name} has a rank and a score, as a search's hits do. "
            f"If its scores are grades all the same, set retrieval.columns.grade={scores[0]}."
        )
    return found[:1] or scores


def _raters_columns(table: Table, query: str | None, document: str) -> tuple[Table, list[str]]:
    """Quepid exports a book with a column for each person. The table is given back with no row read."""
    rows, others = iter(table.rows), list(table.columns[2:])
    first_rows = list(islice(rows, _ROWS_LOOKED_AT))
    cells = [cell for row in first_rows for cell in map(row.values.get, others) if not is_blank(cell)]
    are_ratings = bool(cells) and all(finite_number(cell) in range(_HIGHEST_RATING + 1) for cell in cells)
    is_named_as_quepids = list(table.columns[:2]) == [query, document] and fold(document) == "docid"
    if not (are_ratings and is_named_as_quepids) or any(_ENGINES_COLUMN.search(fold(column)) for column in others):
        raise _no_column(table, "grade")
    return replace(table, rows=chain(first_rows, rows)), others


def _of_json(source: Source, chosen: QrelsColumns) -> Iterator[QrelsRow] | None:
    """None where it is a table, or is no JSON at all. The reader of tables then says what is wrong."""
    source.check_size(_MOST_JSON_MB, ".json", "Save it as CSV.")
    with source.explaining_errors(), source.open_unicode() as file:
        text = storable_json(file.read())
        try:
            content = json.loads(text) if text.lstrip().startswith("{") else None
        except ValueError:
            return None
    match content:
        case {"requests": list(queries)} | {"queries": list(queries)} if any(map(_has_ratings, queries)):
            return (row for each in enumerate(queries, start=1) for row in _of_rated_query(source, *each))
        case dict() if content and all(isinstance(grades, dict) for grades in content.values()):
            if _is_table(content, chosen):
                return None
            return (row for topic, grades in content.items() for row in _of_mapping(f"query {topic}", topic, grades))
    return None


def _is_table(content: dict[str, dict[str, Any]], chosen: QrelsColumns) -> bool:
    """A table that is saved by column or by row number has the shape of ranx's qrels, but its keys name columns."""
    first, *others = content.values()
    if any(other.keys() != first.keys() for other in others):
        return False
    columns = set(map(fold, _expected_columns(chosen)))
    is_by_column = bool(others) and not columns.isdisjoint(map(fold, content))
    return is_by_column or len(columns.intersection(map(fold, first))) > 1


def _has_ratings(query: Any) -> bool:
    return isinstance(query, dict) and "ratings" in query


def _of_mapping(place: str, topic: str, grades: dict[str, Any], query: str | None = None) -> Iterator[QrelsRow]:
    return (QrelsRow(place, topic, document, grade, query) for document, grade in grades.items())


def _of_rated_query(source: Source, number: int, rated: Any) -> Iterator[QrelsRow]:
    place = f"query {number}"
    if not isinstance(rated, dict):
        raise source.error(place, "it should be an object with an id and its ratings.")
    query = rated.get("query_text") or _query_in(rated.get("params")) or _query_in(rated.get("request"))
    query = query if isinstance(query, str) else None
    if not (topic := as_text(rated.get("id")) or query):
        raise source.error(place, "it has neither an id nor a query's text.")
    ratings = rated.get("ratings") or []
    if isinstance(ratings, dict):
        yield from _of_mapping(place, topic, ratings, query)
        return
    for rating in ratings if isinstance(ratings, list) else [ratings]:
        match rating:
            case {"_id": document, "rating": grade} | {"doc_id": document, "rating": grade}:
                yield QrelsRow(place, topic, as_text(document), grade, query)
            case _:
                raise source.error(place, 'each rating should look like {"_id": "d1", "rating": 2}.')


def _query_in(request: Any) -> str | None:
    """The text of a search request, or of a template's parameters."""
    if isinstance(request, list):
        return next(filter(None, map(_query_in, request)), None)
    if not isinstance(request, dict):
        return None
    for key, value in request.items():
        if key in ("query", "query_string", "query_text", "q") and isinstance(value, str):
            return value
        if key in ("match", "match_phrase") and isinstance(value, dict):
            return next((text for text in value.values() if isinstance(text, str)), None) or _query_in(value)
    return _query_in(list(request.values()))
