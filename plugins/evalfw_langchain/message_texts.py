"""Finds the text that a message holds beside its words, such as the model's thinking or a user's attached file."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from evalfw.plugin import as_text, is_message, json_value

_BOOKKEEPING = re.compile(
    r"((^|_|request)ids?|signatures?|fingerprint|headers|encrypted_\w+|base64|^type|^model\w*|^created\w*)_*$",
    re.IGNORECASE,
)
"""A provider fills these keys, and a rule would match them only by chance."""
_MOST_DEPTH = 100


def all_texts(value: Any, depth: int = 0) -> Iterator[str]:
    """Each text in a result or a state that a private rule should search, with all the parts of its messages."""
    if depth > _MOST_DEPTH:
        return
    if isinstance(value, str):
        yield value
    elif (parts := _parts_of(value)) is not None:
        for part in parts:
            yield from all_texts(part, depth + 1)
    else:
        with suppress(ValueError):
            yield as_text(json_value(value))


def _parts_of(value: Any) -> list[Any] | None:
    if hasattr(value, "transcript_id"):  # A checkpoint's form of a list of messages, each wrapped with its id.
        return [entry.value for entry in getattr(value, "entries", ())]
    match value:
        case BaseMessage():
            calls = [*getattr(value, "tool_calls", ()), *getattr(value, "invalid_tool_calls", ())]
            beside = _prose_in([value.content, value.additional_kwargs, value.response_metadata])
            return [str(value.text), *beside, *([call["args"], call.get("error")] for call in calls)]
        case Interrupt():
            return [value.value]
        case Send():
            return [value.arg]
        case {"type": "tool_call", "args": arguments}:
            return [arguments]
        case Mapping() if is_message(value):
            return [item for key, item in value.items() if not _BOOKKEEPING.search(str(key))]
        case Mapping():
            return [*value.keys(), *value.values()]
        case list() | tuple() | set() | frozenset() | BaseModel():
            return list(value)
    if is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in fields(value)]
    return None


def _prose_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | BaseModel):
        for key, item in dict(value).items():
            if not _BOOKKEEPING.search(str(key)):
                yield from _prose_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _prose_in(item)


def request_text(message: HumanMessage) -> str:
    """The user's words, and then the text of each document that they attached."""
    attached = (text for block in _attachments(message) for text in _attached_texts(block))
    return "\n\n".join(filter(None, [str(message.text), *attached]))


def with_text(message: HumanMessage, text: str) -> HumanMessage:
    """With this in place of its `request_text`. Its pictures and other files stay."""
    if isinstance(message.content, str):
        return HumanMessage(text, id=message.id, name=message.name)
    others = [block for block in _attachments(message) if not any(_attached_texts(block))]
    return HumanMessage([{"type": "text", "text": text}, *others], id=message.id, name=message.name)


def _attachments(message: HumanMessage) -> list[dict[str, Any]]:
    return [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]


def _attached_texts(block: Any) -> list[str]:
    """Empty for a block that is not text, such as a picture, a PDF or a link."""
    match block:
        case str(text) | {"text": str(text)} | {"type": "text", "data": str(text)}:
            texts = [text]
        case {"mime_type": str(kind), "base64": str(encoded)} | {"mime_type": str(kind), "data": str(encoded)}:
            texts = _decoded(encoded) if kind.startswith("text/") else []
        case {"content": str() | list() as inner} | {"source": dict(inner)}:
            texts = _attached_texts(inner)
        case list():
            return [text for each in block for text in _attached_texts(each)]
        case _:
            return []
    if not (texts and isinstance(block, dict)):
        return texts
    return [*(block[key] for key in ("title", "context") if isinstance(block.get(key), str)), *texts]


def _decoded(encoded: str) -> list[str]:
    try:
        return [b64decode(encoded).decode(errors="replace")]
    except ValueError:
        return [encoded]
