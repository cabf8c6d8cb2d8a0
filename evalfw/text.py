"""How values become the text that judges and people read."""

import hashlib
from functools import lru_cache
from typing import Any

from pydantic_core import to_json


def as_text(value: Any) -> str:
    """Text unchanged, a conversation as a transcript, and anything else as JSON with its characters unescaped."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if is_conversation(value):
        return "\n\n".join(map(_turn, value))
    return to_json(value).decode()


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list) and all(map(is_blank, value)))


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which column names are compared: `Human score ` equals `human_score`."""
    return "_".join(name.casefold().replace("-", " ").split())


def digest(value: Any) -> str:
    """A hash of any JSON value."""
    return hashlib.blake2b(to_json(value), digest_size=16).hexdigest()


def _turn(message: dict[str, Any]) -> str:
    rest = {key: value for key, value in message.items() if key not in ("role", "content") and value}
    lines = [as_text(message.get("content")), as_text(rest or None)]  # The rest is tool calls and their ids.
    return f"{message['role']}: " + "\n".join(filter(None, lines))
