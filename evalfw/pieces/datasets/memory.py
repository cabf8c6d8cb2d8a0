"""A dataset that a Python program passes: an iterable of dicts, or a data frame."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from evalfw.core import live
from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.settings import DatasetSettings
from evalfw.core.values import json_value, opaque_kind
from evalfw.pieces.datasets.cases import MOST_ROWS
from evalfw.pieces.formats.source import columns_of, is_id_column, timestamp_text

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
    if (frame := _as_frame(dataset)) is not None:
        columns = {}
        for series in frame.iter_columns():
            name = str(series.name)
            columns[name] = _column(name, _cells_of(series), is_id=is_id_column(name))
        return Table(_NAME, list(columns), _RowsOfColumns(columns))
    if not isinstance(dataset, Iterable) or isinstance(dataset, Mapping | bytes):
        raise ConfigError(
            f"dataset= takes a dict for each row, a data frame or a path. It was given this {type(dataset).__name__}."
        )
    rows = [_row(number, row) for number, row in enumerate(islice(dataset, MOST_ROWS + 1), start=1)]
    if len(rows) > MOST_ROWS:  # A generator may have no end.
        raise ConfigError(f"{_NAME}: a dataset may have {MOST_ROWS:,} rows. Split it.")
    names = columns_of(rows)
    for name in names:
        holders = [row.values for row in rows if name in row.values]
        cells = [values[name] for values in holders]
        if not _are_as_in_json(cells):
            for values, cell in zip(holders, _column(name, cells), strict=True):
                values[name] = cell
    return Table(_NAME, names, rows)


@dataclass(frozen=True)
class _RowsOfColumns:
    """Each row is made as it is read, which saves both memory and time."""

    columns: dict[str, list[Any]]

    def __iter__(self) -> Iterator[Row]:
        for number, cells in enumerate(zip(*self.columns.values(), strict=True), start=1):
            yield Row(f"row {number}", dict(zip(self.columns, cells, strict=True)))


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


def _cells_of(series: Any) -> list[Any]:
    import narwhals

    if series.dtype == narwhals.Float32:  # By way of its digits, or 0.7 would be 0.69999999 and miss a threshold.
        return [float(str(number)) for number in series.to_numpy()]
    cells: list[Any] = series.to_list()
    return cells


def _row(number: int, row: object) -> Row:
    place = f"row {number}"
    if isinstance(row, str):  # As in a file.
        return Row(place, {"input": row})
    if not isinstance(row, dict | Mapping):
        raise ConfigError(f'{_NAME}, {place}: each row should be a dict, such as {{"input": "..."}}.')
    return Row(place, {str(name): cell for name, cell in row.items()})


def _are_as_in_json(cells: list[Any]) -> bool:
    return set(map(type, cells)) <= _AS_IN_JSON


def _column(name: str, cells: list[Any], *, is_id: bool = False) -> list[Any]:
    if _are_as_in_json(cells):
        return cells
    try:
        copies = [_cell(cell) for cell in cells]
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{_NAME}, column {name!r}: {error}.") from None
    # pandas turns whole numbers into floats to make room for a NaN, and leaves them so once it is dropped.
    may_have_been_whole = is_id or any(isinstance(cell, float) and math.isnan(cell) for cell in cells)
    if may_have_been_whole and all(cell is None or _is_whole_float(cell) for cell in copies):
        return [None if cell is None else int(cell) for cell in copies]
    return copies


def _is_whole_float(cell: object) -> bool:
    return type(cell) is float and cell.is_integer() and abs(cell) <= _MOST_EXACT_FLOAT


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
    if isinstance(value, datetime):
        return timestamp_text(value)
    if kind.__module__ == "numpy" and value.dtype.kind in "mM":  # In nanoseconds, these would become plain numbers.
        value = value.astype(f"{value.dtype.kind}8[us]")
    if hasattr(value, "tolist"):
        return _cell(value.tolist())
    copy = json_value(value)
    if opaque := opaque_kind(copy):
        raise ValueError(f"this {opaque} has no text and cannot be stored. Give text, a number, a list or a dict")
    return copy
