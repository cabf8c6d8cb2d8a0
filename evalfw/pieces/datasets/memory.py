"""A dataset that a Python program passes: an iterable of dicts, or a data frame."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from evalfw.core import live
from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.settings import DatasetSettings
from evalfw.core.text import fold
from evalfw.core.values import json_value, opaque_kind
from evalfw.pieces.datasets.cases import MOST_ROWS

MEMORY = "memory"
"""Its type."""
_NAME = "the in-memory table"
_AS_IN_JSON = frozenset({str, int, bool, type(None)})
_PANDAS_GAPS = ("NAType", "NaTType")
_MOST_EXACT_FLOAT = 2**53


class MemoryDataset:
    def __init__(self, settings: DatasetSettings, resources: Resources) -> None:
        pass

    async def load(self) -> Table:
        if (table := live.lent().rows) is None:
            raise ConfigError(
                "This needs the rows that were passed from Python, as in evalfw.run(dataset=rows). "
                "To repeat such a run on its stored cases, give `evalfw rerun` the run's id."
            )
        return table


def table_of(dataset: object) -> Table:
    """A copy that is made of JSON values. It can be read again and again, which a generator cannot."""
    frame = _as_frame(dataset)
    if frame is not None:
        given: Iterable[object] = _rows_of_frame(frame)
    elif isinstance(dataset, Iterable) and not isinstance(dataset, Mapping | bytes):
        given = dataset
    else:
        raise ConfigError(
            f"dataset= takes dicts, one for each row, or a data frame or a path, and not a {type(dataset).__name__}."
        )
    rows: list[Row] = []
    with_nan: set[str] = set()
    for number, values in enumerate(islice(given, MOST_ROWS + 1), start=1):  # The one too many is refused later.
        place = f"row {number}"
        try:
            rows.append(Row(place, _values(values, with_nan)))
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{_NAME}, {place}: {error}.") from None
    columns = list({column: None for row in rows for column in row.values})
    for column in columns:
        # pandas turns whole numbers into floats to make room for a NaN, and leaves them so once it is dropped.
        if column in with_nan or (frame is not None and fold(column).rpartition("_")[2] == "id"):
            _restore_integers(rows, column)
    return Table(_NAME, columns, rows)


def _as_frame(dataset: object) -> Any:
    if isinstance(dataset, list | tuple | Iterator):  # These are spared the import.
        return None
    import narwhals
    from narwhals.exceptions import DuplicateError

    try:
        frame: Any = narwhals.from_native(dataset, pass_through=True)
    except DuplicateError as error:
        raise ConfigError(f"{_NAME}: {' '.join(str(error).split())}") from None
    if isinstance(frame, narwhals.LazyFrame):
        return frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    index = narwhals.maybe_get_index(frame)
    if index is not None and (named := [name for name in index.names if name not in (None, *frame.columns)]):
        return narwhals.from_native(frame.to_native().reset_index(named))
    return frame


def _rows_of_frame(frame: Any) -> Iterator[dict[Any, Any]]:
    """Column by column, which is far faster for pandas than row by row."""
    names = frame.columns
    for cells in zip(*(column.to_list() for column in frame.iter_columns()), strict=True):
        yield dict(zip(names, cells, strict=True))


def _values(row: object, with_nan: set[str]) -> dict[str, Any]:
    """It adds the columns in which it finds a NaN to `with_nan`."""
    if isinstance(row, str):  # As in a file.
        return {"input": str(row)}
    if not isinstance(row, dict | Mapping):
        raise ValueError(f'each row should be a dict, such as {{"input": "..."}}, and not a {type(row).__name__}')
    values = {}
    for column, cell in row.items():
        if type(cell) not in _AS_IN_JSON:
            if isinstance(cell, float) and math.isnan(cell):
                with_nan.add(str(column))
            cell = _cell(cell)
        values[str(column)] = cell
    return values


def _cell(value: Any) -> Any:
    kind = type(value)
    if kind in _AS_IN_JSON:
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, list | tuple):
        return [_cell(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _cell(item) for key, item in value.items()}
    if kind.__name__ in _PANDAS_GAPS:
        return None
    if kind.__module__ == "numpy" and value.dtype.kind in "mM":  # In nanoseconds, these would become plain numbers.
        value = value.astype(f"{value.dtype.kind}8[us]")
    if hasattr(value, "tolist"):
        return _cell(value.tolist())
    copy = json_value(value)
    if opaque := opaque_kind(copy):
        raise ValueError(f"a {opaque} object cannot be stored. Give text, a number, a list or a dict")
    return copy


def _restore_integers(rows: list[Row], column: str) -> None:
    filled = [row.values for row in rows if row.values.get(column) is not None]
    cells = (values[column] for values in filled)
    if all(type(cell) is float and cell.is_integer() and abs(cell) <= _MOST_EXACT_FLOAT for cell in cells):
        for values in filled:
            values[column] = int(values[column])
