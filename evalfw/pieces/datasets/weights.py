"""Reads a column of weights, such as each query's traffic."""

import math
import re
from array import array
from collections.abc import Iterable, Sequence

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Row
from evalfw.core.text import as_number, as_text

ROW_COUNT = "row count"
"""Stands for the column of weights where a case weighs as much as the rows that were merged into it."""

_SEPARATORS = ",. '\u00a0\u202f"
_FEWEST_WITH_A_TOTAL = 5
"""Among fewer rows, the last may well equal the others by chance."""
_TOTAL = re.compile(r"\s*((grand )?total|sum|合计|总计)", re.IGNORECASE)


class WeightColumn:
    """How a cell is read depends on all the others, so each distinct one is kept until the last row has come."""

    def __init__(self, table_name: str, column: str) -> None:
        self._table_name = table_name
        self._column = column
        self._numbers: dict[object, int] = {}
        self._first_places: list[str] = []
        self._number_of_row = array("I")
        self._last: Row | None = None

    def add(self, row: Row) -> None:
        cell = row.values.get(self._column)
        if isinstance(cell, bool | list | dict):
            cell = as_text(cell)
        if cell not in self._numbers:
            self._numbers[cell] = len(self._numbers)
            self._first_places.append(row.place)
        self._number_of_row.append(self._numbers[cell])
        self._last = row

    def read(self) -> Sequence[float]:
        """The weight of each row that was added."""
        cells = _without_thousands(list(self._numbers))
        distinct = [self._weight(cell, place) for cell, place in zip(cells, self._first_places, strict=True)]
        weights = array("d", (distinct[number] for number in self._number_of_row))
        if self._last is None:
            return weights
        if not any(weights):
            raise ConfigError(f"{self._table_name}: every weight is 0. At least one row needs a weight above 0.")
        is_named = any(_TOTAL.match(as_text(cell)) for cell in self._last.values.values())
        if (is_named or len(weights) >= _FEWEST_WITH_A_TOTAL) and math.isclose(2 * weights[-1], math.fsum(weights)):
            raise ConfigError(
                f"{self._table_name}, {self._last.place}: its weight is the sum of all the others. "
                "If it is a total, drop it."
            )
        return weights

    def _weight(self, cell: object, place: str) -> float:
        if (weight := as_number(cell)) is None or weight < 0:
            raise ConfigError(
                f"{self._table_name}, {place}: the weight should be a number, 0 or more, not {as_text(cell)!r:.40}."
            )
        return weight


def read_weights(table_name: str, rows: Iterable[Row], column: str) -> Sequence[float]:
    weights = WeightColumn(table_name, column)
    for row in rows:
        weights.add(row)
    return weights.read()


def _without_thousands(cells: list[object]) -> list[object]:
    """A separator marks thousands if the whole column fits that."""
    for separator in _SEPARATORS:
        grouped = re.compile(rf"0|[1-9]\d{{0,2}}({re.escape(separator)}\d{{3}})*")
        if all(isinstance(cell, str) and grouped.fullmatch(cell.strip()) for cell in cells):
            return [str(cell).replace(separator, "") for cell in cells]
    return cells
