"""Makes cases of a table's rows, and refuses a bad row by its place."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from evalfw.core.errors import ConfigError
from evalfw.core.messages import is_conversation
from evalfw.core.protocols import MOST_ROW_BYTES, Row, Table
from evalfw.core.records import Case
from evalfw.core.text import as_number, as_text, digest, fold, is_blank
from evalfw.core.values import within_depth
from evalfw.pieces.datasets.cells import list_in, structure_in
from evalfw.pieces.datasets.tries import by_case, try_number
from evalfw.pieces.datasets.turns import GOAL, TURNS
from evalfw.pieces.datasets.weights import read_weights

MOST_ROWS = 2_000_000
# An empty output or context is a result to be failed; any other empty field that is needed is a hole in the data.
MAY_BE_BLANK = {"output", "output_b", "context", "tool_calls"}
_TOOL_CALL_ENDINGS = ("tool_calls", "tools_called", "expected_tools")


def read_cases(table: Table, mapping: Mapping[str, str], needs: Mapping[str, str]) -> Iterator[Case]:
    """With a column of weights, it goes through the table's rows twice."""
    roles = {column: [role for role, name in mapping.items() if fold(name) == fold(column)] for column in table.columns}
    required = {field: who for field, who in needs.items() if field not in MAY_BE_BLANK}
    has_alternatives = fold(mapping.get("reference", "")) == "references"
    tool_columns = {fold(column) for column in table.columns if fold(column).endswith(_TOOL_CALL_ENDINGS)}
    label_roles = [role for role in mapping if role.startswith("label")]
    has_tries = "repeat" in mapping
    places: dict[str | tuple[str, int], str] = {}
    inputs_seen: Counter[str] = Counter()
    weights = read_weights(table.name, filled_rows(table), mapping["weight"]) if "weight" in mapping else None
    for place, values in filled_rows(table):
        where = f"{table.name}, {place}"
        values = _storable(values, where, len(places))
        fields: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for column, value in values.items():
            if value != value:  # NaN, which is how pandas writes a gap.
                value = None
            for role in roles[column]:
                fields[role] = value
            # The repeat's number is all that tells apart the labels of tries that have no text.
            if not roles[column] or roles[column] == ["repeat"] or fold(column) in (TURNS, GOAL):
                extra[fold(column)] = value
        for column in tool_columns:
            if column in extra:
                extra[column] = _list_in_cell(extra[column])
        for field, who in required.items():
            if is_blank(fields.get(field) if field in mapping else extra.get(fold(field))):
                raise ConfigError(f"{where}: the {field} is empty, and {who} needs it. Fill it in or drop the row.")

        case_input = _conversation(fields.get("input"))
        if is_blank(case_id := as_text(fields.get("id"))):
            case_id = digest(case_input)[:12]
            inputs_seen[case_id] += 1
            if inputs_seen[case_id] > 1 and not has_tries:
                case_id += f"-{inputs_seen[case_id]}"
        repeat = try_number(fields.get("repeat"), where) if has_tries else 0
        key = (case_id, repeat) if has_tries else case_id
        if key in places and has_tries:
            raise ConfigError(f"{where}: the id {case_id!r} already has a try {repeat}, at {places[key]}.")
        if key in places:
            raise ConfigError(
                f"{where}: the id {case_id!r} is already used at {places[key]}. "
                "If these rows are tries of one case, name the column that numbers them with dataset.columns.repeat."
            )
        places[key] = place
        yield Case(
            id=case_id,
            input=case_input,
            output=fields.get("output"),
            output_b=fields.get("output_b"),
            reference=as_items(fields.get("reference")) if has_alternatives else _reference(fields),
            context=as_items(fields["context"]) if "context" in fields else None,
            label=_labels(fields, label_roles) if label_roles else None,
            group=as_text(fields.get("group")).strip() or None,
            extra=extra,
            repeat=repeat,
            weight=weights[len(places) - 1] if weights else 1.0,
        )
    if not places:
        raise ConfigError(f"{table.name} has no rows.")


def filled_rows(table: Table) -> Iterable[Row]:
    return (row for row in table.rows if not all(map(is_blank, row.values.values())))


def sample(cases: Iterable[Case], size: int, seed: int) -> list[Case]:
    """A seeded sample in dataset order. It is drawn by id, so it barely changes when rows are added or moved."""
    drawn = heapq.nsmallest(size, enumerate(by_case(cases)), key=lambda item: lot(item[1][0].id, seed))
    return [case for _, tries in sorted(drawn, key=lambda item: item[0]) for case in tries]


def lot(case_id: str, seed: int) -> float:
    """The random number from 0 to 1 that a case has in every sample with this seed."""
    return int(digest([seed, case_id]), 16) / 2**128


def _storable(values: dict[str, Any], where: str, rows_before: int) -> dict[str, Any]:
    if rows_before >= MOST_ROWS:
        raise ConfigError(f"{where}: a dataset may have {MOST_ROWS:,} rows. Split it.")
    try:
        encoded = to_json(values)
    except ValueError as error:
        raise ConfigError(f"{where}: this row cannot be stored as JSON: {error}") from None
    if len(encoded) > MOST_ROW_BYTES:
        raise ConfigError(f"{where}: a row may have {MOST_ROW_BYTES // 10**6} MB, and this one has more.")
    if not any(isinstance(value, dict | list) for value in values.values()):
        return values
    text = encoded.decode()
    shallow = within_depth(text)
    return values if shallow == text else dict(from_json(shallow))


def _list_in_cell(cell: Any) -> Any:
    """The texts or objects that were saved into a cell as a list; otherwise the cell itself, such as the text `[1]`."""
    if (parsed := list_in(cell)) is None:
        return cell
    items = [item for item in parsed if item is not None]
    return items if all(isinstance(item, str | dict) for item in items) else cell


def _conversation(cell: Any) -> Any:
    parsed = _list_in_cell(cell)
    return parsed if parsed is not cell and is_conversation(parsed) else cell


def _reference(fields: Mapping[str, Any]) -> Any:
    """A list of texts in the cell holds alternatives, unless the output shows that the task is to write a list."""
    cell = fields.get("reference")
    items = list_in(cell)
    if not items or str(cell).lstrip().startswith("("):  # A tuple is one answer, such as a function's result.
        return cell
    has_text = any(isinstance(item, str) for item in items)
    is_flat = not any(isinstance(item, dict | list) for item in items)
    if has_text and is_flat and not isinstance(structure_in(fields.get("output")), list):
        return [item for item in items if item is not None]
    return cell


def as_items(value: Any) -> list[Any]:
    parsed = _list_in_cell(value)
    if isinstance(parsed, list):
        return parsed
    return [] if is_blank(parsed) else [parsed]


def _labels(fields: Mapping[str, Any], roles: list[str]) -> Any:
    """One person's label or a list of several people's. Where the roles name judges, a mapping of those by judge."""
    by_judge: dict[str, list[Any]] = {}
    for role in roles:
        cell = structure_in(fields.get(role))
        cell = list(cell.values()) if isinstance(cell, dict) else cell
        judge = role.partition(" ")[0].partition(".")[2]  # A role is such as `label`, `label 2` or `label.JUDGE 2`.
        people = by_judge.setdefault(judge, [])
        people += map(_label, cell if isinstance(cell, list) else [cell])
    found = {}
    for judge, people in by_judge.items():
        if not is_blank(people):
            found[judge] = people if len(people) > 1 else people[0]
    if "" in by_judge:
        return found.get("")
    return found or None


def _label(value: Any) -> Any:
    if isinstance(value, str) and (number := as_number(value)) is not None:
        return number
    if is_blank(value):
        return None
    return as_text(value) if isinstance(value, dict | list) else value
