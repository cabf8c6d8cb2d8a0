"""Puts the streamed pieces of a model's reply together again, as the messages that they were cut from."""

from dataclasses import dataclass, field
from typing import Any

from evalfw.core.messages import ASSISTANT, is_message, turns_of

_QUIET_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_stop", "ping")
_OPENAI_REPEATS = ("content.d", "refusal.d", "tool_calls.function.", "logprobs.")
"""The events in which OpenAI's stream helper says again what its chunks hold."""


@dataclass
class _Call:
    name: str = ""
    arguments: str = ""
    id: str | None = None


@dataclass
class _Reply:
    id: Any = None
    texts: list[str] = field(default_factory=list)
    calls: dict[Any, _Call] = field(default_factory=dict)

    def add_to_call(self, index: Any, call_id: str | None, name: str | None, arguments: str | None) -> None:
        call = self.calls.setdefault(len(self.calls) if index is None else index, _Call())
        call.id = call.id or call_id
        call.name += name or ""
        call.arguments += arguments or ""

    def as_message(self) -> dict[str, Any]:
        return {"type": "ai", "content": "".join(self.texts), "tool_calls": list(map(vars, self.calls.values()))}


class StreamedMessages:
    """Knows the streams of OpenAI, Anthropic, Gemini, Ollama and LangChain."""

    def __init__(self) -> None:
        self._messages: list[_Reply | Any] = []

    @property
    def messages(self) -> list[Any]:
        return [each.as_message() if isinstance(each, _Reply) else each for each in self._messages]

    def add_text(self, text: str) -> None:
        self._reply().texts.append(text)

    def add(self, chunk: Any) -> bool:
        """Whether it was a chunk of a known kind."""
        match chunk:
            case [dict(message), {"langgraph_node": _}]:
                return self.add(message)
            case {"type": "AIMessageChunk", "content": _}:
                self._add_langchain_chunk(chunk)
            case {"choices": list(choices)}:
                return all(self._add_choice(choice) for choice in choices[:1])
            case {"type": "chunk", "chunk": {"choices": _} as inner}:
                return self.add(inner)
            case {"type": str(event)} if event.startswith(_OPENAI_REPEATS):
                pass
            case {"type": "text" | "thinking" | "input_json" | "citation", "snapshot": _} | {"type": "signature"}:
                pass  # Anthropic's stream helper repeats each delta in an event of its own.
            case {"type": "content_block_start", "content_block": dict(block)}:
                if block.get("type") == "tool_use":
                    self._reply().add_to_call(chunk.get("index"), block.get("id"), block.get("name"), None)
            case {"type": "content_block_delta", "delta": dict(delta)}:
                self.add_text(delta.get("text") or "")
                if delta.get("partial_json"):
                    self._reply().add_to_call(chunk.get("index"), None, None, delta["partial_json"])
            case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}:
                self.add_text(text)
            case {"type": "response.output_item.done", "item": {"type": "function_call"} as item}:
                self._reply().add_to_call(None, item.get("call_id"), item.get("name"), item.get("arguments"))
            case {"type": str(event)} if event in _QUIET_EVENTS or event.startswith("response."):
                return event != "response.failed"
            case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:
                self._add_piece({"role": ASSISTANT, "parts": parts})
            case {"message": {"role": "assistant"} as message} | ({"role": "assistant"} as message):
                self._add_piece(message)
            case dict() if is_message(chunk):
                self._messages.append(chunk)
            case _:
                return False
        return True

    def _add_choice(self, choice: Any) -> bool:
        match choice:
            case {"index": int(index)} if index:  # Of several choices, the first is the answer.
                pass
            case {"delta": dict(delta)}:
                self.add_text(delta.get("content") or delta.get("refusal") or "")
                for call in delta.get("tool_calls") or ():
                    function = call.get("function") or {}
                    self._reply().add_to_call(
                        call.get("index"), call.get("id"), function.get("name"), function.get("arguments")
                    )
            case {"text": str(text)}:
                self.add_text(text)
            case _:
                return False
        return True

    def _add_langchain_chunk(self, chunk: dict[str, Any]) -> None:
        reply = self._reply()
        ids = {str(reply.id), str(chunk.get("id"))}
        if len(ids) == 2 and all(each.startswith("lc_run") for each in ids):  # Another call of a model has begun.
            reply = _Reply()
            self._messages.append(reply)
        reply.id = chunk.get("id") or reply.id
        reply.texts.append(turns_of(chunk)[0].text)
        for call in chunk.get("tool_call_chunks") or ():
            reply.add_to_call(call.get("index"), call.get("id"), call.get("name"), call.get("args"))

    def _add_piece(self, message: Any) -> None:
        """A piece of text comes as a whole message. One with tool calls is whole."""
        turns = turns_of(message)
        if any(turn.tool_calls for turn in turns):
            self._messages.append(message)
        else:
            self.add_text("".join(turn.text for turn in turns))

    def _reply(self) -> _Reply:
        if not self._messages or not isinstance(self._messages[-1], _Reply):
            self._messages.append(_Reply())
        return self._messages[-1]
