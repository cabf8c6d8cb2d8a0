"""Makes one output of an app's stream. A rule that saw the chunks would miss any word that they split."""

import codecs
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from evalfw.core.calling import call
from evalfw.core.masking import excerpt
from evalfw.core.records import Output
from evalfw.core.text import as_text
from evalfw.core.values import MOST_OUTPUT_BYTES, json_value
from evalfw.pieces.targets.answers import USUAL_ANSWERS, USUAL_CONTEXTS, AppSettings, follow, passage, to_output

_MOST_CHUNKS = 500_000
_BESIDE_THE_ANSWER = frozenset({*USUAL_CONTEXTS, "tool_calls", "input", "question", "usage"})
_STARTS_WITH_AN_INDEX = re.compile(r"[$.\[]*-?\d+\b")


async def read_stream(stream: AsyncIterator[Any] | Iterator[Any], settings: AppSettings) -> Output:
    chunks = _Chunks()
    if isinstance(stream, AsyncIterator):
        async for chunk in stream:
            chunks.add(chunk)
    else:
        await call(chunks.add_all, stream)
    return _joined(chunks.read(), settings)


class _Chunks:
    """Refuses a stream that has no end before it fills the memory."""

    def __init__(self) -> None:
        self._chunks: list[Any] = []
        self._characters = 0

    def add(self, chunk: Any) -> None:
        self._chunks.append(chunk)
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


def _joined(chunks: list[Any], settings: AppSettings) -> Output:
    if settings.hits:
        return to_output(chunks, settings)
    if all(isinstance(chunk, str) for chunk in chunks):
        return to_output("".join(chunks), settings)
    if all(map(_is_message_chunk, chunks)):
        message = chunks[0] + chunks[1:]  # LangChain joins the pieces of tool calls too.
        return Output(
            json_value(str(message.text)), tool_calls=json_value(getattr(message, "tool_calls", None)) or None
        )
    chunks = json_value([str(chunk.text) if _is_message_chunk(chunk) else chunk for chunk in chunks])
    picks_a_chunk = _STARTS_WITH_AN_INDEX.match(settings.answer or "")
    if picks_a_chunk or (settings.answer in (None, ".") and _are_documents(chunks)):
        return to_output(chunks, settings)
    answers = _found_in(chunks, settings.answer, USUAL_ANSWERS, with_text=True)
    if settings.answer is None:
        _refuse_unknown(chunks, settings)
    if not answers or (len(answers) > 1 and not all(isinstance(answer, str) for answer in answers)):
        raise TypeError(_cannot_join(chunks[-1]))
    contexts = _found_in(chunks, settings.context, USUAL_CONTEXTS)
    return Output(
        answers[0] if len(answers) == 1 else "".join(answers),
        [passage(item) for item in _flat(contexts)] if contexts else None,
        tool_calls=_flat(_found_in(chunks, None, ("tool_calls",))) or None,
    )


def _is_message_chunk(chunk: Any) -> bool:
    """By name, as the core does not import LangChain."""
    return any(kind.__name__ == "BaseMessageChunk" for kind in type(chunk).__mro__)


def _are_documents(chunks: list[Any]) -> bool:
    """Each is whole. The chunks of one reply share their id, if they have one."""
    if not all(isinstance(chunk, dict) and chunk.keys().isdisjoint(USUAL_ANSWERS) for chunk in chunks):
        return False
    if all("page_content" in chunk for chunk in chunks):
        return True
    return len({as_text(chunk["id"]) for chunk in chunks if "id" in chunk}) == len(chunks)


def _found_in(chunks: list[Any], path: str | None, usual: tuple[str, ...], *, with_text: bool = False) -> list[Any]:
    """What the chunks have at the path, or else under one of the usual keys."""
    found: list[Any] = []
    for chunk in chunks:
        if isinstance(chunk, str):
            if with_text:
                found.append(chunk)
        elif path:
            with suppress(LookupError):  # A stream's first and last chunks often have another shape.
                found.append(follow(chunk, path, "The path"))
        elif isinstance(chunk, dict):
            found.append(next((chunk[key] for key in usual if key in chunk), None))
    return [each for each in found if each is not None]


def _refuse_unknown(chunks: list[Any], settings: AppSettings) -> None:
    """To pass over a chunk might be to pass over a part of the answer."""
    known = {*USUAL_ANSWERS, *_BESIDE_THE_ANSWER}
    for chunk in chunks:
        if isinstance(chunk, str) or (isinstance(chunk, dict) and not known.isdisjoint(chunk)):
            continue
        if not _found_in([chunk], settings.context, ()):
            raise TypeError(_cannot_join(chunk))


def _flat(values: list[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _cannot_join(chunk: Any) -> str:
    return (
        f"the stream cannot be joined into one text, as it has chunks like {excerpt(as_text(chunk), 80)}. "
        "Yield text, give the path to each chunk's text in target.answer, or set target.hits=. for a search"
    )
