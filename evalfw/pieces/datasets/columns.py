"""Decides which of a table's columns plays which role."""

import re
from collections.abc import Iterable, Mapping

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Table
from evalfw.core.settings import Columns, label_role
from evalfw.core.text import fold
from evalfw.pieces.datasets.nested import is_inside
from evalfw.pieces.datasets.turns import GOAL, TURNS

RETRIEVED_CONTEXTS = ("retrieved_contexts", "retrieval_context")
USUAL_NAMES = {
    "id": ("id",),
    "input": (
        "input",
        "question",
        "query",
        "prompt",
        "messages",
        "user_input",
        "search_term",
        "search_query",
        "conversations",
    ),
    "output": ("output", "answer", "response", "actual_output", "prediction"),
    "output_b": ("output_b",),
    "reference": ("reference", "answer", "references", "expected", "expected_output", "ground_truth"),
    "context": ("context", "contexts", *RETRIEVED_CONTEXTS),
    "label": ("label", "human_score"),
    "group": ("group",),
}


_ONE_OF_SEVERAL_LABELS = re.compile(r"(label|annotator|rater)_?\d+")


def map_columns(
    table: Table, chosen: Columns, needs: Mapping[str, str], judges: Iterable[str], is_recorded: bool
) -> dict[str, str]:
    """The column of each role that has one. `needs` says, of each field that must be there, who needs it."""
    if not table.columns:
        raise ConfigError(f"{table.name} has no rows.")
    by_folded = {fold(column): column for column in reversed(table.columns)}
    mapping = {}
    for role, column in chosen.named().items():
        if fold(column) not in by_folded:
            raise ConfigError(
                f"dataset.columns.{role}: {table.name} has no column {column!r}. {suggest(column, table.columns)}"
            )
        mapping[role] = by_folded[fold(column)]
    needs = dict(needs)
    if chosen.has_choice("label") and "label" in by_folded:  # It is then a column like any other.
        needs.pop("label", None)
    for role in USUAL_NAMES:
        if role in needs and role not in mapping and chosen.has_choice(role):
            if needs[role] != "dataset.slices" or role not in by_folded:
                raise ConfigError(
                    f"dataset.columns.{role} is none, but {needs[role]} needs the {role}. Name its column."
                )
            del needs[role]  # A slice needs only the column, and not its role.
    if not chosen.has_choice("label"):
        mapping |= _usual_labels([column for column in table.columns if column not in mapping.values()], judges)

    # With the output at `answer.text`, the column `answer` is no reference.
    holders = {column for column in table.columns if any(is_inside(path, column) for path in mapping.values())}
    for role, names in USUAL_NAMES.items():
        if chosen.has_choice(role) or (role == "label" and any(each.startswith("label") for each in mapping)):
            continue
        # Where a target gives the output, `answer` is left to be the reference.
        usable = [name for name in names if role != "output" or name != "answer" or is_recorded]
        found = [by_folded[name] for name in usable if name in by_folded and by_folded[name] not in mapping.values()]
        found = _likeliest([column for column in found if column not in holders], needs, is_recorded)
        if not found:
            continue
        if len(found) == 1 or fold(found[0]) == role:
            mapping[role] = found[0]
        elif role in needs:
            raise ConfigError(
                f"{table.name}: {' or '.join(map(repr, found))} could be the {role}. "
                f"Say which, as in dataset.columns.{role}={found[0]}."
            )
    _check_needs(table, mapping, needs)
    return mapping


def _check_needs(table: Table, mapping: Mapping[str, str], needs: Mapping[str, str]) -> None:
    folded = set(map(fold, table.columns))
    others = {fold(column) for column in table.columns if column not in mapping.values()}
    for field, who in sorted(needs.items()):
        if field in (TURNS, GOAL) and field in folded:  # These keep their own names even where they are the input.
            continue
        roles = [role for role, column in mapping.items() if fold(column) == field and role != field]
        if roles and field not in USUAL_NAMES:
            raise ConfigError(
                f"{table.name}: the {field} column is the {roles[0]}, so {who} can have it only as that. "
                f"Refer to it as the {roles[0]}."
            )
        if field not in mapping and (field in USUAL_NAMES or fold(field) not in others):
            fix = f" Name it with dataset.columns.{field}=COLUMN." if field in USUAL_NAMES else ""
            if fix and not mapping:
                fix += " If these are a row's values, first add a header above them, or that row will be lost."
            raise ConfigError(
                f"{table.name} has no {field} column, which {who} needs. "
                f"Its columns are: {', '.join(table.columns):.1000}.{fix}"
            )


def _likeliest(columns: list[str], needs: Mapping[str, str], is_recorded: bool) -> list[str]:
    """Of the columns with usual names for one role, those that do not give way to another."""
    retrieved = [column for column in columns if fold(column) in RETRIEVED_CONTEXTS and fold(column) not in needs]
    if is_recorded and retrieved and fold(columns[0]) == "context":
        return retrieved  # Beside what was retrieved, `context` is the ideal, which the recorded output never saw.
    return [column for column in columns if fold(column) != "conversations"] or columns


def _usual_labels(columns: list[str], judges: Iterable[str]) -> dict[str, str]:
    """Columns such as `correctness_label`; failing those, such as `label`; or else such as `label_1` and `label_2`."""
    of_judges = {
        label_role(judge, number): person
        for judge in judges
        for column in columns
        if fold(column) in (f"{fold(judge)}_label", f"label_{fold(judge)}")
        for number, person in enumerate([column, *_further_people(column, columns)], start=1)
    }
    if of_judges:
        return of_judges
    plain = [column for name in USUAL_NAMES["label"] for column in columns if fold(column) == name]
    if not plain:
        people = [column for column in columns if _ONE_OF_SEVERAL_LABELS.fullmatch(fold(column))]
    elif further := _further_people(plain[0], columns):
        people = [plain[0], *further]
    else:
        people = []  # It is found by its usual name, as other roles are.
    return {label_role("", number): column for number, column in enumerate(people, start=1)}


def _further_people(first: str, columns: list[str]) -> list[str]:
    """Such as `label_2` beside `label`. Beside `label_1` and `label_2`, `label` is no person, but their verdict."""
    name = fold(first)
    pattern = re.compile(rf"{re.escape(name)}[_.]?\d+")  # pandas calls a second `label` column `label.1`.
    numbered = [column for column in columns if pattern.fullmatch(fold(column))]
    is_their_verdict = len(numbered) > 1 and any(fold(column) in (f"{name}_1", f"{name}1") for column in numbered)
    return [] if is_their_verdict else numbered
