"""Finds the input and the output of a case in a trace. What the app gave is left to the one reader."""

from dataclasses import replace
from typing import Any, NamedTuple

from evalfw.core.messages import TOOL, USER, ToolCall, ToolUse, Turn, is_conversation, is_message, turns_of
from evalfw.core.records import Step
from evalfw.core.text import as_text, is_blank
from evalfw.core.transcripts import calls_of, turns_in_input
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.reader import Reader, Reading, Unreadable
from evalfw.pieces.reader.conversations import own_messages
from evalfw.pieces.reader.documents import find_hits, passage
from evalfw.pieces.reader.paths import ReportedFailure, keys_named
from evalfw.pieces.reader.result import TOOL_RESULTS, simplified

_HISTORIES = ("chat_history", "history")


class Request(NamedTuple):
    value: Any
    place: str
    """Where in the trace it was found."""


def request_in(root: Step) -> Request:
    """The argument with a usual name for the input, or the only one; otherwise all of them."""
    inputs = {key: value for key, value in root.input.items() if not is_blank(value)}
    keys = keys_named(inputs, USUAL_NAMES["input"]) or list(inputs)
    if len(keys) != 1:
        return Request(simplified(inputs) or None, "inputs")
    value = inputs[keys[0]]
    place = f"inputs.{keys[0]}"
    match value:
        case [list(messages)] if is_conversation(messages):  # LangChain's chat models take a batch.
            value = messages
        case {"messages": list(messages)} if len(value) == 1:
            value = messages
    for key in keys_named(inputs, _HISTORIES):
        if isinstance(value, str) and is_conversation(inputs[key]):
            value = [*inputs[key], {"role": USER, "content": value}]
    return Request(_plain(_with_earlier_turns(value, root.output)), place)


def _with_earlier_turns(given: Any, result: Any) -> Any:
    """An agent with a checkpointer is given only the new message, and hands back its whole thread."""
    messages = result.get("messages") if isinstance(result, dict) else None
    if not is_conversation(messages):
        return given
    earlier = messages[: len(messages) - len(own_messages(messages, given))]
    asked = turns_in_input(given)
    is_same_thread = bool(earlier and asked) and [turn.text for turn in turns_of(earlier[-1])] == [asked[-1].text]
    return earlier if is_same_thread and len(earlier) > len(asked) else given


def _plain(given: Any) -> Any:
    if is_conversation(given) and len(turns := turns_in_input(given)) == 1 and turns[0].role == USER:
        return turns[0].text
    return simplified(given)


def read_result(root: Step, given: Any, reader: Reader) -> Reading:
    """Raises `ReportedFailure` for a result that is an error, and `Unreadable` for an ambiguous one."""
    try:
        reading = reader.read(root.output if reader.answer else _unwrapped(root.output), given)
    except Unreadable:
        _raise_if_failure(root.output)  # A path that suits answers leads nowhere in an error.
        raise
    return _with_steps(reading, root.steps, keeps_context=reader.context is not None) if root.steps else reading


def _unwrapped(result: Any) -> Any:
    match result:
        case {"generations": [[{"message": dict(message)}, *_]]}:  # From LangChain's chat models.
            return message
        case {"generations": [[{"text": str(text)}, *_]]}:
            return text
        case {"outputs": inner} if len(result) == 1:
            return inner
    return None if result == {} else result


def _raise_if_failure(result: Any) -> None:
    try:
        Reader().read(result)
    except ReportedFailure:
        raise
    except Unreadable:
        return


def _with_steps(reading: Reading, steps: list[Step], *, keeps_context: bool) -> Reading:
    """What the result itself tells comes first, since that is what the app's model saw."""
    output = reading.output
    places = dict(reading.places)
    uses = [_tool_use(step) for step in steps if step.kind == "tool"]
    if uses and not any(use.result for use in calls_of(output)):
        output = replace(output, tool_calls=[use.json() for use in uses], transcript=None)
        places["tool calls"] = "the tools' steps"
    if keeps_context or places.get("context", TOOL_RESULTS) != TOOL_RESULTS:
        return Reading(output, places)
    retrieved = [each for step in steps if step.kind == "retriever" for each in _passages(step)]
    learned = output.context or [use.result.text for use in uses if use.result and use.result.text.strip()]
    has_retriever = any(step.kind == "retriever" for step in steps)
    places["context"] = "the retrievers' steps" if has_retriever else TOOL_RESULTS
    return Reading(replace(output, context=[*retrieved, *learned]), places)


def _tool_use(step: Step) -> ToolUse:
    arguments = step.input
    match arguments:
        case {"input": inner} if len(arguments) == 1 and isinstance(structure_in(inner), dict):
            arguments = structure_in(inner)  # LangChain's tracer may put them there, as Python prints them.
    call = ToolCall(step.name, arguments)
    result = _returned(step)
    if step.error:
        return ToolUse(call, Turn(TOOL, step.error, is_error=True))
    if isinstance(result, dict) and is_message(result):
        turn = turns_of(result)[0]
        return ToolUse(call, Turn(TOOL, turn.text, is_error=turn.is_error))
    return ToolUse(call, Turn(TOOL, as_text(simplified(result))))


def _passages(step: Step) -> list[Any]:
    if step.error or is_blank(result := _returned(step)):
        return []
    found = find_hits(result, is_search=True)
    return list(map(passage, found.items if found else [result]))


def _returned(step: Step) -> Any:
    match step.output:
        case {"output": inner} | {"outputs": inner} if len(step.output) == 1:  # Tracers wrap what is no mapping.
            return inner
    return None if step.output == {} else step.output
