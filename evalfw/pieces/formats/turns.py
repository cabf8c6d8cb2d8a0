"""Recognises the turns of a conversation, as chat APIs, ShareGPT and LangChain write them."""

from typing import Any

from evalfw.core.text import is_conversation

_LANGCHAIN_TYPES = ("system", "human", "ai", "tool")


def are_turns(value: Any) -> bool:
    return is_conversation(value) or (isinstance(value, list) and bool(value) and all(map(_is_turn, value)))


def _is_turn(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    return ("from" in item and "value" in item) or (item.get("type") in _LANGCHAIN_TYPES and "content" in item)
