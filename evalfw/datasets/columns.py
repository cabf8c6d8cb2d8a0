"""Decides which of a table's columns plays which role."""

from collections.abc import Mapping

from evalfw.errors import ConfigError, suggest
from evalfw.protocols import Table
from evalfw.settings import Columns
from evalfw.text import fold

USUAL_NAMES = {
    "id": ("id",),
    "input": ("input", "question", "query", "prompt", "messages", "user_input"),
    "output": ("output", "answer", "response", "actual_output", "prediction"),
    "output_b": ("output_b",),
    "reference": ("reference", "answer", "references", "expected", "expected_output", "ground_truth"),
    "context": ("context", "contexts", "retrieved_contexts", "retrieval_context"),
    "label": ("label", "human_score"),
    "group": ("group",),
}


def map_columns(table: Table, chosen: Columns, needs: Mapping[str, str]) -> dict[str, str]:
    """The column of each role that has one. `needs` says, of each field that must be there, who needs it."""
    if not table.columns:
        raise ConfigError(f"{table.name} has no rows.")
    by_folded = {fold(column): column for column in reversed(table.columns)}
    mapping = {}
    for role, column in chosen:
        if column is not None:
            if fold(column) not in by_folded:
                raise ConfigError(
                    f"dataset.columns.{role}: {table.name} has no column {column!r}. {suggest(column, table.columns)}"
                )
            mapping[role] = by_folded[fold(column)]

    for role, names in USUAL_NAMES.items():
        # Where a target gives the output, `answer` is left to be the reference.
        usable = [name for name in names if role != "output" or name != "answer" or role in needs]
        found = [by_folded[name] for name in usable if name in by_folded and by_folded[name] not in mapping.values()]
        if role in mapping or not found:
            continue
        if len(found) == 1 or fold(found[0]) == role:
            mapping[role] = found[0]
        elif role in needs:
            raise ConfigError(
                f"{table.name}: {' or '.join(map(repr, found))} could be the {role}. "
                f"Say which, as in dataset.columns.{role}={found[0]}."
            )

    others = {fold(column) for column in table.columns if column not in mapping.values()}
    for field, who in sorted(needs.items()):
        if roles := [
            role for role, column in mapping.items() if fold(column) == field != role and field not in USUAL_NAMES
        ]:
            raise ConfigError(f"{table.name}: the {field} column is the {roles[0]}, so {who} can have it only as that.")
        if field not in mapping and (field in USUAL_NAMES or fold(field) not in others):
            fix = f" Name it with dataset.columns.{field}=COLUMN." if field in USUAL_NAMES else ""
            raise ConfigError(
                f"{table.name} has no {field} column, which {who} needs. "
                f"Its columns are: {', '.join(table.columns)}.{fix}"
            )
    return mapping
