"""The fields that a judge may look at. The label is never among them."""

from typing import Any

from evalfw.core.records import Case, Output
from evalfw.core.text import as_text, fold
from evalfw.core.transcripts import whole_conversation

STANDARD_FIELDS = ["input", "output", "reference", "context", "tool_calls", "transcript"]


def field_value(name: str, case: Case, output: Output) -> Any:
    match name:
        case "input":
            return case.input
        case "output":
            return output.value
        case "output_b":
            return case.output_b
        case "reference":
            return case.reference
        case "context":
            return output.context_for(case)
        case "tool_calls" if output.tool_calls is not None:
            return output.tool_calls
        case "transcript" if "transcript" not in case.extra:
            return whole_conversation(case.input, output)
        case _:
            return case.extra.get(fold(name))


def field_text(name: str, value: Any) -> str:
    """Passages and alternative references are numbered, so that a judge can tell them apart."""
    if name in ("context", "reference") and isinstance(value, list):
        if len(value) == 1:
            return as_text(value[0])
        return "\n\n".join(f"[{number}] {as_text(item)}" for number, item in enumerate(value, start=1))
    return as_text(value)
