"""Reads an app's result as a run would, and adds what only matters in front of a live app."""

from dataclasses import replace
from typing import Any

from evalfw.core.values import json_value
from evalfw.guards.settings import GuardSettings
from evalfw.pieces.reader import Reader, Reading

_INTERRUPTS = "__interrupt__"


def reader_for(settings: GuardSettings) -> Reader:
    return Reader(settings.answer, settings.context, section="guard")


def read_live(result: Any, given: Any, reader: Reader) -> Reading:
    """What is about to happen is judged too: a tool call that has yet to run, or a question that a graph asks."""
    if isinstance(result, str):
        reader = Reader()  # The paths are for the app's usual result, and its fallback text has no parts.
    result = json_value(result, takes_str=False)
    reading = reader.read(result, given)
    output = reading.output
    if output.transcript and output.transcript[-1].tool_calls and not reader.answer:
        return replace(reading, output=replace(output, value=output.transcript[-1].as_message()))
    if output.value is None and isinstance(result, dict) and isinstance(result.get(_INTERRUPTS), list):
        asked = [each.get("value") if isinstance(each, dict) else each for each in result[_INTERRUPTS]]
        return replace(reading, output=replace(output, value=asked[0] if len(asked) == 1 else asked))
    return reading
