"""Makes one output of an app's stream. A rule that saw the chunks would miss any word that they split."""

import codecs
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from evalfw.core.calling import call
from evalfw.core.masking import excerpt
from evalfw.core.messages import is_conversation
from evalfw.core.text import as_text, is_blank
from evalfw.core.values import MOST_OUTPUT_BYTES, copy_of, json_value
from evalfw.pieces.reader.deltas import StreamedMessages
from evalfw.pieces.reader.documents import find_hits
from evalfw.pieces.reader.paths import Unreadable, bare, follow, keys_named
from evalfw.pieces.reader.result import ANSWERS, BOOKKEEPING, CONTEXTS, Reader, Reading
from evalfw.pieces.reader.usage import calls_in_stream

_MOST_CHUNKS = 500_000
_PIECES = (*ANSWERS, "token", "delta", "text", "content", "chunk")
_INPUTS = ("input", "question", "query", "prompt")
_TEXT_EVENTS = ("token", "text", "delta", "chunk", "content", "message", "answer", "text-delta", "text_delta")
_QUIET_EVENTS = (
    *("start", "end", "done", "finish", "status", "progress", "metadata", "usage", "ping", "heartbeat"),
    *("thinking", "reasoning", "reasoning-delta", "text-start", "text-end", "start-step", "finish-step"),
)
_STARTS_WITH_AN_INDEX = re.compile(r"[$.\[]*-?\d+\b")
_FEWEST_TO_SHOW_A_PATTERN = 3


async def chunks_of(stream: AsyncIterator[Any] | Iterator[Any]) -> list[Any]:
    chunks = _Chunks()
    if isinstance(stream, AsyncIterator):
        async for chunk in stream:
            chunks.add(chunk)
    else:
        await call(chunks.add_all, stream)
    return chunks.read()


def read_chunks(chunks: list[Any], reader: Reader, given: Any = None) -> Reading:
    if reader.hits or _STARTS_WITH_AN_INDEX.match(reader.answer or ""):
        return reader.read(chunks, given)
    if all(isinstance(chunk, str) for chunk in chunks):
        return _of_the_stream(reader.read(_joined(chunks)))
    chunks = [json_value(chunk) for chunk in chunks]
    if reader.answer in (None, ".") and _are_documents(chunks):
        return replace(reader, finds_hits=reader.has_qrels).read(chunks)
    if state := _last_state(chunks):
        return reader.read(state, given)

    stream = _Stream(reader)
    for chunk in chunks:
        stream.add(chunk)
    if not stream.messages.messages and not stream.pieces:
        raise stream.cannot_join(chunks[-1])
    reading = _of_the_stream(replace(reader, answer=None, context=None).read(stream.result(), given))
    return replace(reading, calls=calls_in_stream(chunks))


class _Chunks:
    """Refuses a stream that has no end before it fills the memory."""

    def __init__(self) -> None:
        self._chunks: list[Any] = []
        self._characters = 0

    def add(self, chunk: Any) -> None:
        self._chunks.append(copy_of(chunk))  # An app may change one dict and yield it again.
        self._characters += len(chunk) if isinstance(chunk, str | bytes) else 0
        if self._characters > MOST_OUTPUT_BYTES or len(self._chunks) > _MOST_CHUNKS:
            raise ValueError(f"the stream has over {MOST_OUTPUT_BYTES // 10**6} MB, or over {_MOST_CHUNKS:,} chunks")

    def add_all(self, chunks: Iterator[Any]) -> None:
        for chunk in chunks:
            self.add(chunk)

    def read(self) -> list[Any]:
        """With bytes as text, and without the None with which a provider's stream starts or ends."""
        decoder = codecs.getincrementaldecoder("utf-8")()  # A chunk may end in the middle of a character.
        chunks = [decoder.decode(each) if isinstance(each, bytes | bytearray) else each for each in self._chunks]
        decoder.decode(b"", final=True)
        return [chunk for chunk in chunks if chunk is not None]


class _Stream:
    """Gathers chunks into the one result that an app without a stream would have given."""

    def __init__(self, reader: Reader) -> None:
        self.messages = StreamedMessages()
        self.pieces: list[Any] = []
        self._reader = reader
        self._lists: dict[str, list[Any]] = {}

    def add(self, chunk: Any) -> None:
        if isinstance(chunk, str):
            self.pieces.append(chunk)
            return
        if isinstance(chunk, dict) and (chunk.get("error") or _event_of(chunk) == "error"):
            raise Unreadable(
                f"the stream cannot be joined into one text, as it has an error: {excerpt(as_text(chunk), 200)}"
            )
        has_context = self._add_context(chunk)
        if self._reader.answer:
            self.pieces += _found_at(chunk, self._reader.answer)
            return
        if self.pieces and isinstance(chunk, dict) and chunk.get("type") == "AIMessageChunk":
            self.messages.add_text("".join(map(as_text, self.pieces)))
            self.pieces.clear()
        # To pass over an unknown chunk might be to pass over a part of the answer.
        if not (self.messages.add(chunk) or self._add_piece(chunk) or has_context):
            raise self.cannot_join(chunk)

    def result(self) -> dict[str, Any]:
        are_texts = all(isinstance(piece, str) for piece in self.pieces)
        if not are_texts and (len(self.pieces) > 1 or self.messages.messages):
            raise self.cannot_join(self.pieces[-1])
        if not self.messages.messages:
            return {"answer": _joined(self.pieces) if are_texts else self.pieces[0], **self._lists}
        if self.pieces:
            self.messages.add_text("".join(self.pieces))
        return {"messages": self.messages.messages, **self._lists}

    def cannot_join(self, chunk: Any) -> Unreadable:
        section = self._reader.section
        return Unreadable(
            f"the stream cannot be joined into one text, as it has chunks like {excerpt(as_text(chunk), 80)}. "
            f"Yield text, give the path to each chunk's text in {section}.answer, or set {section}.hits=. for a search"
        )

    def _add_context(self, chunk: Any) -> bool:
        if self._reader.context:
            found = _found_at(chunk, self._reader.context)
        else:
            found = [chunk[key] for key in keys_named(chunk, CONTEXTS)[:1]] if isinstance(chunk, dict) else []
        for retrieved in found:
            self._extend("context", retrieved)
        return bool(found)

    def _add_piece(self, chunk: Any) -> bool:
        if not isinstance(chunk, dict):
            return False
        if "tool_calls" in chunk:
            self._extend("tool_calls", chunk["tool_calls"])
        event = _event_of(chunk)
        if event in _QUIET_EVENTS:
            self.pieces += [chunk[key] for key in keys_named(chunk, ANSWERS)[:1] if chunk[key] is not None]
            return True
        if event is not None and event not in _TEXT_EVENTS:
            return False
        if keys := keys_named(chunk, _PIECES):
            self.pieces += [chunk[key] for key in keys if chunk[key] is not None][:1]
            return True
        return all(bare(key) in BOOKKEEPING for key in chunk)

    def _extend(self, name: str, value: Any) -> None:
        if value is not None:
            self._lists.setdefault(name, []).extend(value if isinstance(value, list) else [value])


def _joined(pieces: list[str]) -> str:
    """Some apps send all the text so far in every chunk, and some repeat the whole of it at the end."""
    pieces = [piece for piece in pieces if piece]
    if len(pieces) >= _FEWEST_TO_SHOW_A_PATTERN:
        is_growing = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
        if (is_growing and len(set(pieces)) >= _FEWEST_TO_SHOW_A_PATTERN) or "".join(pieces[:-1]) == pieces[-1]:
            return pieces[-1]
    return "".join(pieces)


def _of_the_stream(reading: Reading) -> Reading:
    return Reading(reading.output, dict.fromkeys(reading.places, "the stream's chunks"))


def _event_of(chunk: dict[str, Any]) -> Any:
    return chunk.get("type") or chunk.get("event")


def _are_documents(chunks: list[Any]) -> bool:
    """Each is whole. The chunks of one reply share their id, if they have one."""
    if not all(isinstance(chunk, dict) for chunk in chunks):
        return False
    is_of_a_reply = any(keys_named(chunk, (*ANSWERS, "choices", "delta", "token", "tool_calls")) for chunk in chunks)
    if is_of_a_reply or is_conversation(chunks) or not (found := find_hits(chunks, is_search=False)):
        return False
    ids = [as_text(chunk["id"]) for chunk in found.items if chunk.get("id") is not None]
    return len(set(ids)) == len(ids)


def _last_state(chunks: list[Any]) -> dict[str, Any] | None:
    """LangGraph streams either its whole state after each step, or what each node has changed."""
    if not all(isinstance(chunk, dict) for chunk in chunks):
        return None
    if all(is_conversation(chunk.get("messages")) for chunk in chunks) or _are_states(chunks):
        return dict(chunks[-1])
    updates = [update for chunk in chunks for update in chunk.values() if update is not None]
    if not all(isinstance(update, dict) for update in updates):
        return None
    if not any(keys_named(update, ("messages", *ANSWERS)) for update in updates):
        return None
    state: dict[str, Any] = {}
    messages: list[Any] = []
    for update in updates:
        state |= update
        added = update.get("messages", [])
        messages += added if isinstance(added, list) else [added]
    return state | {"messages": messages} if messages else state


def _are_states(chunks: list[dict[str, Any]]) -> bool:
    """The first is the graph's input, with no answer yet, and each later one still holds it."""
    first = chunks[0]
    if not all(is_blank(first[key]) for key in keys_named(first, _PIECES)) or _event_of(first) or "choices" in first:
        return False
    texts = [key for key, value in first.items() if isinstance(value, str) and value.strip()]
    has_input = bool(keys_named(first, _INPUTS)) or any(bare(key) not in BOOKKEEPING for key in texts)
    has_answer = bool(keys_named(chunks[-1], _PIECES))
    return has_input and has_answer and all(first.keys() <= chunk.keys() for chunk in chunks)


def _found_at(chunk: Any, path: str) -> list[Any]:
    with suppress(Unreadable):  # A stream's first and last chunks often have another shape.
        if (found := follow(chunk, path, "The path")) is not None:
            return [found]
    return []
