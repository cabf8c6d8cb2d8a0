"""Tells what an app added to a conversation, and which of that is its answer."""

import re
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from evalfw.core.messages import TOOL, USER, Turn, is_conversation, is_plain_message, tool_uses, transcript_of, turns_of
from evalfw.core.text import as_text

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>\s*|\Z)", re.DOTALL)


class AppTurns(NamedTuple):
    transcript: list[Turn]
    tool_calls: list[Any]
    answer: str | None
    place: int | None
    """Which message has the answer, counted from the end as a negative index."""


def read_messages(messages: Sequence[Any], given: Any, direct_tools: Set[str]) -> AppTurns:
    """`given` is the app's input, if that is known. `direct_tools` are those whose result is the answer."""
    turns = [turns_of(message) for message in messages]
    return _from(_start_of_own(turns, given), messages, turns, direct_tools)


def own_messages(messages: Sequence[Any], given: Any) -> Sequence[Any]:
    return messages[_start_of_own([turns_of(message) for message in messages], given) :]


def read_episode(messages: Sequence[Any], given: Any) -> AppTurns:
    """A recorded conversation is all the app's work, but for a history that the input holds too."""
    turns = [turns_of(message) for message in messages]
    history = [turns_of(message) for message in given] if is_conversation(given) else []
    start = len(history) if turns[: len(history)] == history and len(turns) > len(history) else 0
    return _from(start, messages, turns, frozenset())


def _from(start: int, messages: Sequence[Any], turns: list[list[Turn]], direct_tools: Set[str]) -> AppTurns:
    transcript = [turn for of_message in turns[start:] for turn in of_message]
    uses = tool_uses(transcript)
    if all(map(is_plain_message, messages[start:])) and any("tool_calls" in each for each in messages[start:]):
        tool_calls = [call for message in messages[start:] for call in message.get("tool_calls") or ()]
    else:
        tool_calls = [use.json() for use in uses]

    direct = [use.result for use in uses if use.result and use.call.name in direct_tools and not use.result.is_error]
    from_the_end = ((number, turn) for number in reversed(range(start, len(turns))) for turn in reversed(turns[number]))
    is_before_a_result = False  # What an agent says on its way to a tool is not its answer.
    for number, turn in from_the_end:
        if turn.role == TOOL and turn in direct:
            return AppTurns(transcript, tool_calls, turn.text, number - len(turns))
        if turn.is_the_apps and is_before_a_result:
            break
        if turn.is_the_apps and (text := _THINKING.sub("", turn.text)).strip():
            return AppTurns(transcript, tool_calls, text, number - len(turns))
        is_before_a_result = is_before_a_result or turn.role == TOOL
    if transcript and transcript[-1].is_the_apps:
        return AppTurns(transcript, tool_calls, answer="", place=-1)
    return AppTurns(transcript, tool_calls, answer=None, place=None)


def tool_results(transcript: Sequence[Turn]) -> list[str]:
    """What an agent learned from its tools, which is what its answer can rest on."""
    return [turn.text for turn in transcript if turn.role == TOOL and turn.text.strip()]


def _start_of_own(turns: list[list[Turn]], given: Any) -> int:
    """Many apps hand back the whole conversation. What came with the input, or before it, is not theirs."""
    from_user = [number for number, of_message in enumerate(turns) if of_message and of_message[-1].role == USER]
    if not from_user:
        return 0
    if isinstance(given, dict):
        given = given.get("messages")
    asked = transcript_of(given) if is_conversation(given) else [Turn(USER, as_text(given))]
    last_asked = max((number for number, turn in enumerate(asked) if turn.role == USER), default=None)
    if last_asked is None:
        return from_user[-1] + 1
    echoes = [each for each in from_user if turns[each][-1].text == asked[last_asked].text]
    if not echoes:
        return from_user[-1] + 1

    start = echoes[-1] + 1
    for turn in asked[last_asked + 1 :]:
        if start < len(turns) and [each.as_message() for each in turns[start][-1:]] == [turn.as_message()]:
            start += 1
    return start
