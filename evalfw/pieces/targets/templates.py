"""Settings with `{column}` in them, which each row fills in."""

import re
import uuid
from collections.abc import Iterable
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.messages import USER, is_conversation
from evalfw.core.records import Case
from evalfw.core.text import as_text, fold
from evalfw.core.values import copy_of

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w -]*)\}")
_WITHHELD = {"output", "output_b", "reference", "label"}
_THREAD_IDS = ("thread_id", "session_id", "conversation_id")
OF_THREAD = frozenset({*_THREAD_IDS, "history", "chat_history", "messages"})
"""What a target may ask for by name that needs no column."""


def readable(names: set[str], key: str) -> frozenset[str]:
    """The columns that a target asks for by these names."""
    folded = set(map(fold, names))
    if withheld := folded & _WITHHELD:
        raise ConfigError(f"{key} asks for the {min(withheld)}, which a target may not see.")
    return frozenset(folded - {"input"})


def input_for(case: Case, other_names: Iterable[str]) -> Any:
    """In a conversation, an app that also takes the history or a thread's id gets only the user's latest message."""
    if not (case.thread and (taken := OF_THREAD.intersection(map(fold, other_names)))):
        return case.input
    if taken.issubset(_THREAD_IDS) and case.thread.turn == 1 and len(case.input) > 1:
        raise ValueError(
            "the app keeps its own history, so it cannot be given the messages in the row's input. "
            "Put what the user said into `turns`."
        )
    return case.input[-1]["content"]


def columns_in(template: Any, key: str) -> frozenset[str]:
    if isinstance(template, dict | list | tuple):
        items = template.values() if isinstance(template, dict) else template
        return frozenset(name for item in items for name in columns_in(item, key))
    return readable(set(_PLACEHOLDER.findall(template)), key) if isinstance(template, str) else frozenset()


def column(case: Case, name: str) -> Any:
    name = fold(name)
    if name in OF_THREAD and (case.thread or name not in case.extra):
        return _of_thread(case, name)
    return getattr(case, name) if name in ("id", "input", "group", "context") else case.extra.get(name)


def _of_thread(case: Case, name: str) -> Any:
    """A case that is not played as a conversation is a thread of its own."""
    if name in _THREAD_IDS:
        return case.thread.id if case.thread else str(uuid.uuid4())
    if name == "messages":
        return copy_of(case.input) if is_conversation(case.input) else [{"role": USER, "content": as_text(case.input)}]
    return copy_of(case.input[:-1]) if case.thread else []


def fill(template: Any, case: Case, own_input: Any = None) -> Any:
    """A placeholder that stands alone keeps its value's type. Nothing that is filled in is read again."""

    def value_of(name: str) -> Any:
        return own_input if own_input is not None and fold(name) == "input" else column(case, name)

    if isinstance(template, dict):
        return {key: fill(item, case, own_input) for key, item in template.items()}
    if isinstance(template, list | tuple):
        return [fill(item, case, own_input) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return value_of(whole[1])
    return _PLACEHOLDER.sub(lambda found: as_text(value_of(found[1])), template)
