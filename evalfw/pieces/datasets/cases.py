"""Makes cases of a table's rows, and refuses a bad row by its place."""

import ast
import heapq
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import UnionType
from typing import Any

from pydantic_core import from_json, to_json

from evalfw.core.errors import ConfigError
from evalfw.core.messages import is_conversation
from evalfw.core.protocols import Row, Table
from evalfw.core.records import Case
from evalfw.core.text import as_number, as_text, digest, fold, is_blank
from evalfw.core.values import within_depth
from evalfw.pieces.datasets.weights import read_weights

MOST_ROWS = 2_000_000
MOST_ROW_BYTES = 10_000_000
# An empty output or context is a result to be failed; any other empty field that is needed is a hole in the data.
MAY_BE_BLANK = {"output", "output_b", "context", "tool_calls"}


def read_cases(table: Table, mapping: Mapping[str, str], needs: Mapping[str, str]) -> Iterator[Case]:
    roles = {column: [role for role, name in mapping.items() if fold(name) == fold(column)] for column in table.columns}
    required = {field: who for field, who in needs.items() if field not in MAY_BE_BLANK}
    has_alternatives = fold(mapping.get("reference", "")) == "references"
    label_roles = [role for role in mapping if role.startswith("label")]
    places: dict[str, str] = {}
    inputs_seen: Counter[str] = Counter()
    rows: Iterable[Row] = (row for row in table.rows if not all(map(is_blank, row.values.values())))
    weights = read_weights(table.name, rows := list(rows), mapping["weight"]) if "weight" in mapping else None
    for place, values in rows:
        where = f"{table.name}, {place}"
        values = _storable(values, where, len(places))
        fields: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for column, value in values.items():
            if value != value:  # NaN, which is how pandas writes a gap.
                value = None
            for role in roles[column]:
                fields[role] = value
            if not roles[column]:
                extra[fold(column)] = value
        for field, who in required.items():
            if is_blank(fields.get(field) if field in mapping else extra.get(fold(field))):
                raise ConfigError(f"{where}: the {field} is empty, and {who} needs it. Fill it in or drop the row.")

        case_input = _conversation(fields.get("input"))
        if is_blank(case_id := as_text(fields.get("id"))):
            case_id = digest(case_input)[:12]
            inputs_seen[case_id] += 1
            case_id += f"-{inputs_seen[case_id]}" if inputs_seen[case_id] > 1 else ""
        if case_id in places:
            raise ConfigError(f"{where}: the id {case_id!r} is already used at {places[case_id]}.")
        places[case_id] = place
        yield Case(
            id=case_id,
            input=case_input,
            output=fields.get("output"),
            output_b=fields.get("output_b"),
            reference=as_items(fields.get("reference")) if has_alternatives else fields.get("reference"),
            context=as_items(fields["context"]) if "context" in fields else None,
            label=_labels(fields, label_roles) if label_roles else None,
            group=as_text(fields.get("group")).strip() or None,
            extra=extra,
            weight=weights[len(places) - 1] if weights else 1.0,
        )
    if not places:
        raise ConfigError(f"{table.name} has no rows.")


def sample(cases: Iterable[Case], size: int, seed: int) -> list[Case]:
    """A seeded sample in dataset order. It is drawn by id, so it barely changes when rows are added or moved."""
    drawn = heapq.nsmallest(size, enumerate(cases), key=lambda item: digest([seed, item[1].id]))
    return [case for _, case in sorted(drawn, key=lambda item: item[0])]


def _storable(values: dict[str, Any], where: str, rows_before: int) -> dict[str, Any]:
    if rows_before >= MOST_ROWS:
        raise ConfigError(f"{where}: a dataset may have {MOST_ROWS:,} rows. Split it.")
    try:
        encoded = to_json(values)
    except ValueError as error:
        raise ConfigError(f"{where}: this row cannot be stored as JSON: {error}") from None
    if len(encoded) > MOST_ROW_BYTES:
        raise ConfigError(f"{where}: a row may have {MOST_ROW_BYTES // 10**6} MB, and this one has more.")
    text = encoded.decode()
    shallow = within_depth(text)
    return values if shallow == text else dict(from_json(shallow))


def _list_in_cell(value: Any, of: type | UnionType = str | dict) -> Any:
    """A list that was saved into a cell, as JSON or as pandas writes it; otherwise the value itself."""
    if isinstance(value, str) and value.startswith("[") and value.rstrip().endswith("]"):
        for parse in (from_json, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    items = parse(within_depth(value))
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
            if isinstance(items, list) and all(isinstance(item, of) for item in items):
                return items
    return value


def _conversation(value: Any) -> Any:
    parsed = _list_in_cell(value)
    return parsed if is_conversation(parsed) else value


def as_items(value: Any) -> list[Any]:
    parsed = _list_in_cell(value)
    return parsed if isinstance(parsed, list) else [] if is_blank(parsed) else [parsed]


def _labels(fields: Mapping[str, Any], roles: list[str]) -> Any:
    by_judge: dict[str, list[Any]] = {}
    for role in roles:
        cell = fields.get(role)
        cell = list(cell.values()) if isinstance(cell, dict) else _list_in_cell(cell, object)
        people = by_judge.setdefault(role.partition(" ")[0].partition(".")[2], [])
        people += map(_label, cell if isinstance(cell, list) else [cell])
    found = {judge: people if people[1:] else people[0] for judge, people in by_judge.items() if not is_blank(people)}
    return found.get("") if "" in by_judge else found or None


def _label(value: Any) -> Any:
    if isinstance(value, str) and (number := as_number(value)) is not None:
        return number
    return None if is_blank(value) else as_text(value) if isinstance(value, dict | list) else value
