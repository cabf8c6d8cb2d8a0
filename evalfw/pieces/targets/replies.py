"""Decodes the body of an HTTP reply by its type: JSON, plain text, JSON lines or server-sent events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evalfw.core.masking import excerpt
from evalfw.pieces.reader import Unreadable
from evalfw.pieces.reader.paths import is_named, keys_named
from evalfw.pieces.reader.result import CONTEXTS

_TEXT = ("text/plain", "text/markdown")
_LINES = ("application/x-ndjson", "application/jsonl", "application/jsonlines", "application/x-jsonlines")
_EVENTS = "text/event-stream"
_UNNAMED_EVENTS = ("", "message", "data")


class Event(NamedTuple):
    name: str
    data: str


def is_stream(content_type: str) -> bool:
    return content_type == _EVENTS or content_type in _LINES


def result_in(body: str, content_type: str) -> Any:
    if content_type not in _TEXT:
        return _parsed(body)
    if body.lstrip().startswith(("{", "[")):  # Many servers send JSON under their default type.
        with suppress(Unreadable):
            return _parsed(body)
    return body


def chunks_in(body: str, content_type: str) -> list[Any]:
    if content_type != _EVENTS:
        return [_parsed(line) for line in body.split("\n") if line.strip()]
    events = [event for event in _events(body) if event.data.strip() != "[DONE]"]
    if not events and body.strip() and not re.search(r"^(data)?:", body, re.MULTILINE):
        raise Unreadable(f"the reply should be server-sent events, but it has none: {excerpt(body, 200)}")
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        by_name[event.name].append(event.data)
    in_json = {name for name, data in by_name.items() if _are_json(data)}
    return [_chunk(event, event.name in in_json) for event in events if event.data.strip() or event.name not in in_json]


def _are_json(data: list[str]) -> bool:
    """A token may look like JSON by chance, as `[1]` does, but not like an object with members."""
    structures = [_structure(each) for each in data if each.strip()]
    if any(isinstance(each, dict) and each for each in structures):
        return True
    return bool(structures) and None not in structures


def _events(body: str) -> Iterator[Event]:
    for block in re.sub(r"\r\n?", "\n", body.removeprefix("\ufeff")).split("\n\n"):
        name = ""
        data = []
        for line in block.split("\n"):
            field, _, value = line.partition(":")
            if field == "event":
                name = value.strip()
            elif field == "data":
                data.append(value.removeprefix(" "))
        if data:
            yield Event(name, "\n".join(data))


def _chunk(event: Event, is_json: bool) -> Any:
    data = _structure(event.data) if is_json else None
    if data is None and is_json and event.data.startswith("{"):
        data = _parsed(event.data)  # It was cut off.
    content = event.data if data is None else data
    if event.name in _UNNAMED_EVENTS:
        return content
    if is_named(event.name, CONTEXTS):
        names_its_context = isinstance(data, dict) and keys_named(data, CONTEXTS)
        return data if names_its_context else {"context": content}
    if isinstance(data, dict):
        return {"event": event.name} | data
    return {"event": event.name, "text": data if isinstance(data, str) else event.data}


def _structure(data: str) -> Any:
    """The object, list or string that it spells in JSON, if any."""
    if data.lstrip().startswith(("{", "[", '"')):
        with suppress(Unreadable):
            return _parsed(data)
    return None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the reply is not JSON ({error}): {excerpt(text, 200)}") from None
