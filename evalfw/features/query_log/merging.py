"""Merges the rows that repeat a query. Only the first row of each query is kept in memory."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalfw.core.protocols import Row
from evalfw.core.settings import TRAFFIC_BAND
from evalfw.core.text import as_text, digest, fold, is_blank, normalised
from evalfw.core.traits import ANY_COLUMN
from evalfw.engine.hooks import DatasetReading
from evalfw.features.query_log.recognition import loosely
from evalfw.pieces.datasets.weights import WeightColumn

_CONTENT_ROLES = ("reference", "context")
"""These belong to what a case asks, whoever reads them, since a later `rejudge` may."""
_RECORDED_ROLES = ("output", "output_b")
_NO_QUERY = -1


@dataclass(slots=True)
class _Query:
    number: int
    first_row: Row
    rows: int = 0


class DistinctQueries:
    def __init__(self, reading: DatasetReading, *, are_ids_topics: bool) -> None:
        self._input = reading.columns["input"]
        self._id = reading.columns.get("id")
        self._weight = reading.columns.get("weight")
        self._are_ids_topics = are_ids_topics
        self._read_columns = _columns_that_are_read(reading)
        self._telling = [*self._read_columns, *_content_columns(reading)]
        """The columns in which rows must agree to be one case."""
        if are_ids_topics and self._id:
            self._telling.append(self._id)
        self._alike = [column for column in reading.table.columns if column not in (*self._telling, self._input)]
        """The other columns, while the rows of each query agree in them."""
        self._queries: dict[tuple[str, ...], _Query] = {}
        self._weights = WeightColumn(reading.table.name, self._weight) if self._weight else None
        self._query_of_row = array("i")
        self.row_count = 0
        """Of the rows that have a query."""
        self.blank_count = 0
        self.first_blank: Row | None = None

    def __len__(self) -> int:
        return len(self._queries)

    def add(self, row: Row) -> None:
        if is_blank(row.values.get(self._input)):
            number = _NO_QUERY
            self.blank_count += 1
            self.first_blank = self.first_blank or row
        else:
            number = self._count(row)
        if self._weights:  # A blank query's weight too, or a spreadsheet's total would not add up and be noticed.
            self._weights.add(row)
            self._query_of_row.append(number)

    def _count(self, row: Row) -> int:
        """Gives the number of the row's query."""
        values = row.values
        # A search may well treat `Boots` and `boots` differently, so only a topic's id can make them one.
        text = loosely(values.get(self._input)) if self._are_ids_topics else normalised(values.get(self._input))
        key = (text, *(normalised(values.get(column)) for column in self._telling))
        if (query := self._queries.get(key)) is None:
            query = self._queries[key] = _Query(len(self._queries), row)
        elif self._alike:
            first = query.first_row.values
            self._alike = [column for column in self._alike if values.get(column) == first.get(column)]
        query.rows += 1
        self.row_count += 1
        return query.number

    def first_rows(self) -> list[Row]:
        return [query.first_row for query in self._queries.values()]

    def merged_rows(self, id_column: str) -> Iterator[Row]:
        """One for each query, without the columns that describe a single search, such as its time."""
        kept = {*self._telling, *self._alike}
        keeps_ids = self._do_ids_name_queries()
        ids_given: Counter[str] = Counter()
        for place, values in self.first_rows():
            query = values.get(self._input)
            merged = {column: value for column, value in values.items() if column in kept}
            merged[self._input] = query.strip() if isinstance(query, str) else query
            if not keeps_ids:
                name = self._lasting_id(values)
                ids_given[name] += 1  # Cases that differ only in their reference are numbered.
                merged[id_column] = name if ids_given[name] == 1 else f"{name}-{ids_given[name]}"
            yield Row(place, merged)

    def traffic(self) -> Sequence[float]:
        """For each query, the sum of its rows' weights, or else their number."""
        if not self._weights:
            return [float(query.rows) for query in self._queries.values()]
        totals = [0.0] * len(self)
        for number, weight in self._weighed_rows(self._weights):
            totals[number] += weight
        return totals

    def stated_weights(self) -> Sequence[float]:
        """For each query, the weight that each of its rows repeats, as those of a judgment list do."""
        if not self._weights:
            return [1.0] * len(self)
        highest = [0.0] * len(self)
        for number, weight in self._weighed_rows(self._weights):
            highest[number] = max(highest[number], weight)
        return highest

    def _weighed_rows(self, weights: WeightColumn) -> Iterator[tuple[int, float]]:
        rows = zip(self._query_of_row, weights.read(), strict=True)
        return ((number, weight) for number, weight in rows if number != _NO_QUERY)

    def _do_ids_name_queries(self) -> bool:
        """Otherwise they name rows, and the same query has another id in next week's log."""
        if self._id is None:
            return False
        if self._are_ids_topics or self._id in self._read_columns:
            return True
        ids = {as_text(row.values.get(self._id)) for row in self.first_rows()}
        return self._id in self._alike and len(ids) == len(self) < self.row_count

    def _lasting_id(self, values: dict[str, object]) -> str:
        """The same in any log. Where no other column is read, it is the id that the query has in any dataset."""
        query = normalised(values.get(self._input))
        read = ((fold(column), normalised(values.get(column))) for column in self._read_columns)
        filled = sorted((column, text) for column, text in read if text)
        return digest([query, filled] if filled else query)[:12]


def _columns_that_are_read(reading: DatasetReading) -> list[str]:
    """By the target, a judge or a slice. The query and the roles in `_content_columns` are not among them."""
    names = {*reading.readers.target, *reading.readers.judges, *reading.job.dataset.other_columns()}
    names |= {fold(field) for field in reading.needs} | {TRAFFIC_BAND}
    if reading.has_outputs:
        names.add("tool_calls")
    of_roles = [column for role, column in reading.columns.items() if role in names and role in ("id", "group")]
    others = [column for column in reading.table.columns if column not in reading.columns.values()]
    return of_roles + [column for column in others if ANY_COLUMN in names or fold(column) in names]


def _content_columns(reading: DatasetReading) -> list[str]:
    roles = [*_CONTENT_ROLES, *reading.needs]
    if reading.has_outputs:
        roles += [*_RECORDED_ROLES, *(role for role in reading.columns if role.startswith("label"))]
    return [column for role, column in reading.columns.items() if role in roles and role != "input"]
