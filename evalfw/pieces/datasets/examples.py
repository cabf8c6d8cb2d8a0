"""Other tools keep a case as dicts of inputs and of reference outputs, under whatever keys their users chose."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evalfw.core.text import fold
from evalfw.pieces.datasets.columns import RETRIEVED_CONTEXTS, USUAL_NAMES
from evalfw.pieces.reader import Reader, Unreadable


def example_row(inputs: Mapping[str, Any], outputs: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """An `answer` among the inputs is the text to judge; among the outputs, it is the reference."""
    inputs, outputs = dict(inputs), dict(outputs)
    row = {key: value for key, value in metadata.items() if not _has_role(key, ("input", "output", "reference"))}
    row |= {key: outputs.pop(key) for key in list(outputs) if _has_role(key, ("label", "context"))}
    if outputs:
        if key := _key_for(outputs, "reference") or _key_for(outputs, "output"):
            row["reference"] = outputs.pop(key)
            row |= outputs
        else:
            row["reference"] = _whole(outputs)
    if key := _key_for(inputs, "output"):
        row["output"] = inputs.pop(key)
    if not _key_for(inputs, "input"):
        row["input"] = _whole({key: value for key, value in inputs.items() if not _has_role(key, ("context", "label"))})
    return row | inputs


def fields_of(row: Mapping[str, Any], result: Any) -> dict[str, Any]:
    """What a judge is given, from a row and from what an app gave for it."""
    fields = dict(row)
    fields |= {role: row[key] for role in ("input", "reference", "context") if (key := _key_for(row, role))}
    if retrieved := [key for key in row if fold(key) in RETRIEVED_CONTEXTS]:
        fields["context"] = row[retrieved[0]]  # Beside what was retrieved, `context` is the ideal.
    if isinstance(result, Mapping) and len(result) == 1:
        # These tools keep even a plain answer in a dict, under any key. The reference is unwrapped in the same way.
        with suppress(Unreadable, ValueError):
            result = _whole(result) if Reader().read(result).is_whole else result
    return {key: value for key, value in fields.items() if not _has_role(key, ("label",))} | {"output": result}


def _key_for(values: Mapping[str, Any], role: str) -> str | None:
    return next((key for name in USUAL_NAMES[role] for key in values if fold(key) == name), None)


def _has_role(key: str, roles: tuple[str, ...]) -> bool:
    return any(fold(key) in USUAL_NAMES[role] for role in roles)


def _whole(values: Mapping[str, Any]) -> Any:
    """A lone value stands without its key."""
    return next(iter(values.values()), None) if len(values) < 2 else dict(values)
