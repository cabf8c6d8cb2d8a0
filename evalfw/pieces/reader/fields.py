"""Reads the output among the fields that a guard or a standalone judge is given."""

from collections.abc import Mapping
from typing import Any

from evalfw.core.records import Output
from evalfw.core.values import json_value, opaque_kind
from evalfw.pieces.reader.paths import Unreadable
from evalfw.pieces.reader.result import Reader


def read_fields(fields: Mapping[str, Any], reader: Reader) -> dict[str, Any]:
    """With the answer as the `output`, and with whatever else the app's result held. Text is taken as it is."""
    read = dict(fields) | {name: json_value(fields[name]) for name in ("input", "context") if name in fields}
    if not isinstance(fields.get("output_b", ""), str):
        read["output_b"] = reader.read(fields["output_b"], read.get("input")).output.value
    if not isinstance(fields.get("output", ""), str):
        read |= fields_of_output(reader.read(fields["output"], read.get("input")).output)
    if kind := opaque_kind(read.get("output")):
        raise Unreadable(f"it is a {kind} object, which has no text to judge")
    return read


def fields_of_output(output: Output) -> dict[str, Any]:
    others = {"context": output.context, "tool_calls": output.tool_calls}
    return {"output": output.value} | {name: value for name, value in others.items() if value is not None}
