"""Reads chat messages, in the shapes that providers and frameworks give them, as the turns of a transcript."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeGuard

from pydantic_core import to_json

USER, ASSISTANT, SYSTEM, TOOL = "user", "assistant", "system", "tool"

_ROLES = {
    **dict.fromkeys(("user", "human", "customer", "humanmessage"), USER),
    **dict.fromkeys(("assistant", "ai", "gpt", "bot", "chatbot", "model", "agent", "chatgpt"), ASSISTANT),
    **dict.fromkeys(("aimessage", "aimessagechunk"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "systemmessage"), SYSTEM),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "toolmessage"), TOOL),
}
_BODIES = ("content", "parts", "value", "text", "message")
_TEXT_BLOCKS = ("text", "output_text", "input_text", "refusal")
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "server_tool_use", "custom_tool_call", "mcp_tool_use")
_RESPONSES_ITEMS = (
    *("reasoning", "function_call", "custom_tool_call", "web_search_call", "file_search_call", "computer_call"),
    *("code_interpreter_call", "image_generation_call", "shell_call", "mcp_list_tools", "mcp_approval_request"),
)
"""What OpenAI's Responses API lists beside its messages."""
_RESULT_BLOCKS = ("tool_result", "tool_call_response", "function_call_output")
# Gemini and Bedrock give a block no type, and name its only key instead.
_KEYED_BLOCKS = {
    **dict.fromkeys(("toolUse", "functionCall", "function_call"), "tool_use"),
    **dict.fromkeys(("toolResult", "functionResponse", "function_response"), "tool_result"),
    "reasoningContent": "thinking",
}


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any = None
    """A mapping, or the model's own text where that is not valid JSON."""
    id: str | None = None


@dataclass(frozen=True)
class Turn:
    role: str
    """`user`, `assistant`, `system` or `tool`. Any other name is kept, and counts as the assistant's."""
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """Of a tool's turn, the call that it answers."""
    is_error: bool = False

    @property
    def is_the_apps(self) -> bool:
        return self.role not in (USER, SYSTEM, TOOL)

    def as_message(self) -> dict[str, Any]:
        """Without ids, which differ on every call and would void cached verdicts."""
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.tool_calls:
            message["tool_calls"] = [{"name": call.name, "args": call.arguments} for call in self.tool_calls]
        return message


class ToolUse(NamedTuple):
    call: ToolCall
    result: Turn | None
    """None where the tool has not answered."""

    def json(self) -> dict[str, Any]:
        members = {"name": self.call.name, "args": self.call.arguments}
        if self.result:
            members["result"] = self.result.text
            if self.result.is_error:
                members["is_error"] = True
        return members


def tool_use_from(written: Any) -> ToolUse:
    """Reads what `ToolUse.json` wrote, or a call in any other usual shape."""
    call = tool_call_from(written)
    if not isinstance(written, dict):
        return ToolUse(call, None)
    is_error = written.get("is_error") is True or written.get("status") == "error" or bool(written.get("error"))
    result = _first(written, "result", "output", "error")
    return ToolUse(call, Turn(TOOL, _text(result), is_error=is_error) if is_error or result is not None else None)


def is_conversation(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def is_message(value: Any) -> bool:
    return _flattened(value) is not None


def is_plain_message(value: Any) -> bool:
    """Whether it has OpenAI's usual shape, which people can read as it is."""
    if not isinstance(value, dict) or "role" not in value or "parts" in value:
        return False
    return not isinstance(value.get("content"), list)


def is_langchain_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if value.get("lc") == 1 or ("type" in value and "additional_kwargs" in value):
        return is_message(value)
    return False


def is_content(value: Any) -> bool:
    """Whether it is the list of blocks from inside one message."""
    known = (*_TEXT_BLOCKS, *_THINKING_BLOCKS, *_CALL_BLOCKS)
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(block, dict) and block.get("type") in known for block in value)


def transcript_of(messages: Sequence[Any]) -> list[Turn]:
    return [turn for message in messages for turn in turns_of(message)]


def as_openai_messages(transcript: Sequence[Turn]) -> list[dict[str, Any]]:
    """As a chat API takes them, which wants every call to have an id and a result. Calls with none are left out."""
    messages: list[dict[str, Any]] = []
    uses = iter(enumerate(tool_uses(transcript), start=1))
    for turn in (each for each in transcript if each.role != TOOL):
        calls, results = [], []
        for number, (call, result) in islice(uses, len(turn.tool_calls)):
            if result:
                arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments or {})
                call_id = f"call_{number}"
                function = {"name": call.name, "arguments": arguments}
                calls.append({"id": call_id, "type": "function", "function": function})
                results.append({"role": TOOL, "tool_call_id": call_id, "content": result.text})
        messages += [{"role": turn.role, "content": turn.text} | ({"tool_calls": calls} if calls else {}), *results]
    return messages


def turns_of(message: Any) -> list[Turn]:
    """Usually one turn. Anthropic puts the results of several tools into one message, whose role is the user's."""
    if (members := _flattened(message)) is None:
        return []
    role = _ROLES.get(members["role"].casefold(), members["role"])
    body = _first(members, *_BODIES, "refusal")
    if role == TOOL:
        return [_result(members, body)]

    blocks = [_typed(block) for block in body] if isinstance(body, list) else []
    results = [_result(block, _first(block, "content", "response", "output")) for block in _of(blocks, _RESULT_BLOCKS)]
    calls = [*_listed(members.get("tool_calls")), *_listed(members.get("invalid_tool_calls"))]
    calls = calls or _listed(members.get("function_call")) or list(_of(blocks, _CALL_BLOCKS))
    turn = Turn(role, _text(body, shows_attachments=role == USER), tuple(map(tool_call_from, calls)))
    if results and not turn.text and not turn.tool_calls:
        return results
    return [*results, turn] if role == USER else [turn, *results]


def tool_call_from(written: Any) -> ToolCall:
    """From a call as OpenAI, Anthropic or LangChain write it, or from a tool's name alone."""
    if not isinstance(written, dict):
        return ToolCall(_text(written))
    members = written | written["function"] if isinstance(written.get("function"), dict) else written
    arguments = _first(
        members, "arguments", "args", "input", "kwargs", "parameters", "params", "tool_input", "input_parameters"
    )
    if isinstance(arguments, str):
        arguments = _parsed(arguments) if arguments.strip() else {}
    call_id = _first(members, "call_id", "toolUseId", "id")
    name = _text(_first(members, "name", "tool", "tool_name", "function"))
    return ToolCall(name, arguments, None if call_id is None else str(call_id))


def tool_uses(transcript: Sequence[Turn]) -> list[ToolUse]:
    """Each call in the model's order, with its result. A result with no id answers the earliest open call."""
    uses: list[ToolUse] = []
    open_calls: list[int] = []
    for turn in transcript:
        if turn.tool_calls:
            open_calls = list(range(len(uses), len(uses) + len(turn.tool_calls))) + open_calls
            uses += [ToolUse(call, None) for call in turn.tool_calls]
        elif turn.role == TOOL and open_calls:
            number = next((each for each in open_calls if uses[each].call.id == turn.call_id), open_calls[0])
            open_calls.remove(number)
            uses[number] = ToolUse(uses[number].call, turn)
    return uses


def _flattened(value: Any) -> dict[str, Any] | None:
    """A message's members with its `role` among them, or None for anything that is no message."""
    match value:
        case {"lc": 1, "id": [*_, str(kind)], "kwargs": dict(members)} if kind.casefold() in _ROLES:
            return members | {"role": kind}
        case {"type": str(kind), "data": {"content": _} as members} if kind.casefold() in _ROLES:
            return {**members, "role": kind}
        case {"role": str(role)}:
            is_spoken = "content" in value or "parts" in value or "tool_calls" in value or len(value) == 1
            has_text = any(isinstance(value.get(key), str) for key in _BODIES)
            return dict(value) if is_spoken or (has_text and role.casefold() in _ROLES) else None
        case {"type": str(kind), "content": _} if kind.casefold() in _ROLES:
            return {**value, "role": kind}
        case {"type": "mcp_call", "name": _}:
            result = {"type": "tool_result", "id": value.get("id"), "content": _first(value, "error", "output")}
            blocks = [value | {"type": "tool_use"}, result | {"is_error": bool(value.get("error"))}]
            return {"role": ASSISTANT, "content": blocks}
        case {"type": str(kind)} if kind in _RESPONSES_ITEMS:
            return {"role": ASSISTANT, "content": [value]}
        case {"type": "function_call_output", "output": output}:
            return {**value, "role": TOOL, "content": output}
        case {"from": "function_call", "value": call}:
            return {"role": ASSISTANT, "tool_calls": _parsed(call) if isinstance(call, str) else call}
        case {"from": str(role), "value": body} if role.casefold() in _ROLES:
            return {"role": role, "content": body}
        case ["user" | "human" | "assistant" | "ai" | "system" as role, str(body)]:
            return {"role": role, "content": body}
    return None


def _result(members: dict[str, Any], body: Any) -> Turn:
    call_id = _first(members, "tool_call_id", "tool_use_id", "call_id", "toolUseId", "id")
    is_error = members.get("is_error") is True or members.get("status") == "error"
    return Turn(TOOL, _text(body), call_id=None if call_id is None else str(call_id), is_error=is_error)


def _text(body: Any, *, shows_attachments: bool = False) -> str:
    """The words alone, without the model's thinking."""
    if body is None or isinstance(body, str):
        return body or ""
    if not isinstance(body, list):
        return to_json(body).decode()
    pieces = []
    for block in map(_typed, body):
        kind = block["type"]
        if kind in _TEXT_BLOCKS:
            pieces.append(_text(_first(block, "text", "content", "refusal")))
        elif kind is None:
            return to_json(body).decode()  # It is data, such as a tool's rows, and no list of blocks.
        elif shows_attachments and kind not in _RESULT_BLOCKS:
            pieces.append(f"[{kind}]")
    return ("\n" if shows_attachments else "").join(pieces)


def _typed(block: Any) -> dict[str, Any]:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if not isinstance(block, dict):
        return {"type": None}
    if isinstance(block.get("type"), str):
        return block
    for key, kind in _KEYED_BLOCKS.items():
        if isinstance(block.get(key), dict):
            return {**block[key], "type": kind}
    if isinstance(block.get("text"), str):
        return block | {"type": "thinking" if block.get("thought") else "text"}
    return {"type": None}


def _of(blocks: list[dict[str, Any]], kinds: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    return (block for block in blocks if block["type"] in kinds)


def _first(members: dict[str, Any], *keys: str) -> Any:
    return next((members[key] for key in keys if members.get(key) is not None), None)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text
