"""Reads a column of weights, such as each query's traffic."""

import math
import re
from collections.abc import Sequence

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Row
from evalfw.core.text import as_number, as_text

_SEPARATORS = ",. '\u00a0\u202f"
_FEWEST_WITH_A_TOTAL = 5
"""Among fewer rows, the last may well equal the others by chance."""
_TOTAL = re.compile(r"\s*((grand )?total|sum|合计|总计)", re.IGNORECASE)


def read_weights(name: str, rows: Sequence[Row], column: str) -> list[float]:
    cells = [row.values.get(column) for row in rows]
    weights = []
    for row, cell in zip(rows, _without_thousands(cells), strict=True):
        if (weight := as_number(cell)) is None or weight < 0:
            raise ConfigError(
                f"{name}, {row.place}: the weight should be a number, 0 or more, not {as_text(cell)!r:.40}."
            )
        weights.append(weight)
    if weights and not any(weights):
        raise ConfigError(f"{name}: every weight is 0.")
    is_named = bool(rows) and any(_TOTAL.match(as_text(cell)) for cell in rows[-1].values.values())
    if (is_named or len(weights) >= _FEWEST_WITH_A_TOTAL) and math.isclose(2 * weights[-1], math.fsum(weights)):
        raise ConfigError(
            f"{name}, {rows[-1].place}: its weight is the sum of all the others. If it is a total, drop it."
        )
    return weights


def _without_thousands(cells: list[object]) -> list[object]:
    """A separator marks thousands if the whole column fits that."""
    for separator in _SEPARATORS:
        grouped = re.compile(rf"0|[1-9]\d{{0,2}}({re.escape(separator)}\d{{3}})*")
        if all(isinstance(cell, str) and grouped.fullmatch(cell.strip()) for cell in cells):
            return [str(cell).replace(separator, "") for cell in cells]
    return cells
