"""Parquet: one file, or a folder of the files that one table was written as."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from evalfw.core.errors import ConfigError, describe
from evalfw.core.protocols import Row, Table
from evalfw.pieces.formats.grid import repeated_name
from evalfw.pieces.formats.source import MB, Source, is_id_column, timestamp_text

_MOST_UNPACKED_MB = 1000
_BATCH_ROWS = 1000
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_SHARD_OF_SPLIT = re.compile(r"(.+)-\d{5}-of-\d{5}")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read(source: Source) -> Table:
    files = _files_in_folder(source) if source.path.is_dir() else [source.path]
    columns: list[str] = []
    unpacked_bytes = 0
    for path in files:
        with _open(source, path) as file:
            columns += [*_columns(file), *_partition(source, path)]
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            unpacked_bytes += sum(group.total_byte_size for group in groups)
    if unpacked_bytes > _MOST_UNPACKED_MB * MB:
        raise ConfigError(f"{source.name} unpacks to over {_MOST_UNPACKED_MB:,} MB. Split it, or drop some columns.")
    rows = (row for path in files for row in _rows(source, path))
    details = {"files": f"{len(files):,}"} if source.path.is_dir() else {}
    return Table(source.name, list(dict.fromkeys(columns)), rows, details)


def _files_in_folder(source: Source) -> list[Path]:
    """Spark and others keep their own records under names that start with `_` or `.`."""
    files = [
        path
        for path in sorted(source.path.rglob("*.parquet"))
        if path.is_file() and not any(part.startswith(("_", ".")) for part in path.relative_to(source.path).parts)
    ]
    splits = sorted({shard[1] for path in files if (shard := _SHARD_OF_SPLIT.match(path.name))})
    if len(splits) > 1:
        raise ConfigError(
            f"{source.name} holds several splits: {', '.join(splits)}. Name one file, or give each split a folder."
        )
    return files


def _partition(source: Source, path: Path) -> dict[str, str | None]:
    """The columns that a writer has moved into the names of folders, as in `locale=en/part-0.parquet`."""
    pairs = (folder.split("=", 1) for folder in path.relative_to(source.path).parts[:-1] if "=" in folder)
    return {unquote(column): None if value == _NULL_PARTITION else unquote(value) for column, value in pairs}


@contextmanager
def _open(source: Source, path: Path) -> Iterator[ParquetFile]:
    name = source.name if path == source.path else path
    try:
        # Reading ahead would keep a whole row group in memory.
        with ParquetFile(path, pre_buffer=False, buffer_size=MB, page_checksum_verification=True) as file:
            if repeated := repeated_name(file.schema_arrow.names):
                raise ConfigError(f"{name} has {repeated}.")
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise ConfigError(f"{name} cannot be read as Parquet, and may be cut short ({describe(error)}).") from None


def _columns(file: ParquetFile) -> list[str]:
    return [name for name in file.schema_arrow.names if not _PANDAS_INDEX.fullmatch(name)]


def _rows(source: Source, path: Path) -> Iterator[Row]:
    within = f" of {path.relative_to(source.path).as_posix()}" if path != source.path else ""
    partition = _partition(source, path)
    number = 0
    with _open(source, path) as file:
        columns = _columns(file)
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            for cells in zip(*(_cells(column, batch.column(column)) for column in columns), strict=True):
                number += 1
                yield Row(f"row {number}{within}", dict(zip(columns, cells, strict=True), **partition))


def _cells(name: str, column: pa.Array) -> list[Any]:
    if column.type == pa.float64() and is_id_column(name):
        return [int(cell) if cell is not None and cell.is_integer() else _as_json(cell) for cell in column.to_pylist()]
    if column.type == pa.float32():  # By way of its digits, or 0.7 would be 0.69999999 and miss a threshold.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type) and column.type.unit == "ns":  # Python's times have no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    cells: list[Any] = column.to_pylist(maps_as_pydicts="strict")
    return cells if column.type in _TEXT_TYPES else list(map(_as_json, cells))


def _as_json(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case list():
            return list(map(_as_json, value))
        case dict():
            return {str(_as_json(key)): _as_json(item) for key, item in value.items()}
        case datetime():
            return timestamp_text(value)
        case Decimal():
            return f"{value:f}"
        case bytes():
            return _bytes_text(value)
        case _:
            return str(value)


def _bytes_text(value: bytes) -> str:
    """Some writers store text as bytes. Anything else, such as an image, is of no use to a judge."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"<{len(value):,} bytes>"
