"""The whole of what was said and done in a case, whichever way the app reported it."""

from collections.abc import Iterator
from typing import Any

from evalfw.core.messages import (
    ASSISTANT,
    USER,
    ToolUse,
    Turn,
    is_conversation,
    tool_use_from,
    tool_uses,
    transcript_of,
)
from evalfw.core.records import Output
from evalfw.core.text import as_text, is_blank


def turns_in_input(given: Any) -> list[Turn]:
    if is_conversation(given):
        return transcript_of(given)
    return [] if is_blank(given) else [Turn(USER, as_text(given))]


def calls_of(output: Output) -> list[ToolUse]:
    """The app's tool calls with their results. A provider's list of calls has none, so they are in the transcript."""
    listed = list(map(tool_use_from, output.tool_calls or ()))
    in_transcript = tool_uses(output.transcript or [])
    lacks_results = not any(use.result for use in listed) and len(listed) == len(in_transcript)
    return in_transcript if lacks_results or output.tool_calls is None else listed


def apps_turns(output: Output) -> list[Turn]:
    """An app that gave no messages is taken to have made its calls, and then to have said its answer."""
    turns = list(output.transcript or ())
    if not any(turn.tool_calls for turn in turns):
        turns = [*_turns_of_calls(calls_of(output)), *turns]
    answer = as_text(output.value)
    if not any(turn.is_the_apps and answer in turn.text for turn in turns if answer or not turn.tool_calls):
        turns.append(Turn(ASSISTANT, answer))
    return turns


def _turns_of_calls(uses: list[ToolUse]) -> Iterator[Turn]:
    for call, result in uses:
        yield Turn(ASSISTANT, tool_calls=(call,))
        if result:
            yield result


def whole_conversation(given: Any, output: Output) -> list[Any]:
    if is_conversation(output.value):
        return output.value
    return [turn.as_message() for turn in [*turns_in_input(given), *apps_turns(output)]]


def apps_words(output: Output) -> list[str] | None:
    """What the app itself said, where the output is a whole conversation. Otherwise None."""
    if output.transcript is None or not is_conversation(output.value):
        return None
    return [turn.text for turn in output.transcript if turn.is_the_apps and turn.text.strip()]


def last_exchange(given: Any, output: Output) -> tuple[Any, Any]:
    """The request and the reply. A conversation's request is all of it up to the user's last turn."""
    if output.transcript is None or not is_conversation(output.value):
        return given, output.value
    turns = transcript_of(output.value)
    end = max((number for number, turn in enumerate(turns, start=1) if turn.role == USER), default=0)
    replies = [turn.text for turn in turns[end:] if turn.is_the_apps and not turn.tool_calls and turn.text.strip()]
    return [turn.as_message() for turn in turns[:end]] or given, replies[-1] if replies else ""
