"""Gives a field inside a column, named by a path such as `inputs.question`, a column of its own."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Row, Table
from evalfw.core.settings import Columns
from evalfw.core.text import fold
from evalfw.pieces.datasets.cells import structure_in

Step = str | int
"""A key of an object, or a position in a list."""

_POSITION = re.compile(r"\[(-?\d+)\]")


def with_nested_columns(table: Table, chosen: Columns, others: Mapping[str, str]) -> Table:
    """`others` says, of each column that is wanted and has no role, who wants it."""
    roles = chosen.named()
    wanted = dict(others) | {name: f"dataset.columns.{role}" for role, name in roles.items()}
    real = set(map(fold, table.columns))
    paths = {
        name: who
        for name, who in wanted.items()
        if fold(name) not in real and any(is_inside(name, column) for column in table.columns)
    }
    if not paths:
        return table
    # These must not reach a judge or a target by way of the column that they came from.
    withheld = [name for role, name in roles.items() if name in paths and role.startswith(("label", "reference"))]
    rows = (_with_fields(row, paths, withheld) for row in _checked(table, paths))
    return replace(table, columns=[*table.columns, *paths], rows=rows)


def is_inside(path: str, column: str) -> bool:
    return fold(path).startswith((f"{fold(column)}.", f"{fold(column)}["))


def _checked(table: Table, paths: Mapping[str, str]) -> Iterable[Row]:
    """The table's rows, once each path has been found in one of them."""
    rows = iter(table.rows)
    seen = []
    missing = list(paths)
    for row in rows:
        seen.append(row)
        missing = [path for path in missing if _steps(row.values, path) is None]
        if not missing:
            return chain(seen, rows)
    if not seen:
        return []
    path = missing[0]
    hint = suggest(path, set(_paths_in(seen[0].values)))
    raise ConfigError(f"{paths[path]}: no row of {table.name} has {path!r}. {hint}")


def _with_fields(row: Row, paths: Iterable[str], withheld: Collection[str]) -> Row:
    values = row.values
    fields = {}
    for path in paths:
        steps = _steps(row.values, path)
        fields[path] = _value_at(row.values, steps) if steps else None
        if steps and path in withheld:
            values = _emptied(values, steps)
    return Row(row.place, values | fields)


def _steps(cell: Any, path: str) -> list[Step] | None:
    """The keys and positions that a path stands for, or None if it leads nowhere. A key may have dots of its own."""
    value = structure_in(cell)
    names = _POSITION.sub(r".\1", path).split(".")
    for length in range(len(names), 0, -1):
        if (step := _step(value, ".".join(names[:length]))) is None:
            continue
        if length == len(names):
            return [step]
        if further := _steps(value[step], ".".join(names[length:])):
            return [step, *further]
    return None


def _step(value: Any, name: str) -> Step | None:
    if isinstance(value, dict):
        return name if name in value else next((key for key in value if fold(str(key)) == fold(name)), None)
    if isinstance(value, list) and name.removeprefix("-").isdecimal() and -len(value) <= int(name) < len(value):
        return int(name)
    return None


def _value_at(value: Any, steps: list[Step]) -> Any:
    for step in steps:
        value = structure_in(value)[step]
    return value


def _emptied(cell: Any, steps: list[Step]) -> Any:
    """A copy with None where the steps lead."""
    if not steps or cell is None:
        return None
    copy = structure_in(cell).copy()
    copy[steps[0]] = _emptied(copy[steps[0]], steps[1:])
    return copy


def _paths_in(values: dict[str, Any]) -> Iterator[str]:
    for key, cell in values.items():
        if isinstance(inner := structure_in(cell), dict) and inner:
            yield from (f"{key}.{path}" for path in _paths_in(inner))
        else:
            yield str(key)
