"""The columns that make a case a conversation."""

from typing import Any

from evalfw.core.messages import USER, is_conversation, transcript_of
from evalfw.core.records import Case
from evalfw.core.text import as_text, is_blank
from evalfw.pieces.datasets.cells import structure_in

TURNS, GOAL = "turns", "goal"


def scripted_turns(case: Case) -> list[str]:
    """What the user says, in order. A `turns` column that holds no list, such as one of counts, is any other column."""
    cell = case.extra.get(TURNS)
    return [] if cell is None else turns_in(cell) or []


def turns_in(cell: Any) -> list[str] | None:
    """Of a list of messages, only the user's: the app is there to give its own."""
    if not isinstance(items := structure_in(cell), list):
        return None
    if is_conversation(items):
        return [turn.text for turn in transcript_of(items) if turn.role == USER]
    return [as_text(item) for item in items if not is_blank(item)]
