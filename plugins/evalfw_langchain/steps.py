"""Records what a LangChain app does inside."""

import time
from dataclasses import replace
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.prompt_values import PromptValue
from pydantic import BaseModel

from evalfw.plugin import Step, Usage, describe


def usage_of(message: AIMessage) -> Usage | None:
    if not (counts := message.usage_metadata):
        return None
    details = dict(counts.get("input_token_details", {}))

    def total(*endings: str) -> int:
        """On a service tier the keys have a prefix, as in `flex_cache_read`."""
        return sum(count for key, count in details.items() if key.endswith(endings) and isinstance(count, int))

    return Usage(
        input_tokens=counts["input_tokens"],
        output_tokens=max(counts["output_tokens"], counts["total_tokens"] - counts["input_tokens"]),
        cache_read_tokens=total("cache_read"),
        cache_write_tokens=total("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"),
        long_cache_write_tokens=total("ephemeral_1h_input_tokens"),
    )


def plain(value: Any) -> Any:
    """LangChain's objects as the JSON that people would write for them."""
    match value:
        case BaseMessage():
            role = {"human": "user", "ai": "assistant"}.get(value.type, getattr(value, "role", value.type))
            calls = [{"name": each["name"], "args": each["args"]} for each in getattr(value, "tool_calls", ())]
            return {"role": role, "content": str(value.text), **({"tool_calls": calls} if calls else {})}
        case Document():
            return {"id": value.id, "page_content": value.page_content, "metadata": plain(value.metadata)}
        case PromptValue():
            return plain(value.to_messages())
        case BaseModel():
            return plain(dict(value))
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return value


class StepRecorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._open: dict[UUID, tuple[Step, list[Step]]] = {}

    def of_kind(self, kind: str) -> list[Step]:
        """The outermost ones: a retriever that wraps others has the last word on what was retrieved."""

        def search(steps: list[Step]) -> list[Step]:
            return [found for step in steps for found in ([step] if step.kind == kind else search(step.steps))]

        return sorted(search(self.steps), key=lambda step: step.started)

    def passages(self) -> list[str] | None:
        """None if no retriever ran."""
        retrievals = self.of_kind("retriever")
        found = (document["page_content"] for step in retrievals for document in step.output or ())
        return list(dict.fromkeys(found)) if retrievals else None

    def on_chain_start(self, serialized: Any, inputs: Any, **about: Any) -> None:
        self._start("chain", serialized, inputs, about)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **about: Any) -> None:
        self._start("llm", serialized, {"messages": messages[0]}, about)

    def on_llm_start(self, serialized: Any, prompts: list[str], **about: Any) -> None:
        self._start("llm", serialized, prompts[0], about)

    def on_retriever_start(self, serialized: Any, query: str, **about: Any) -> None:
        self._start("retriever", serialized, query, about)

    def on_tool_start(self, serialized: Any, input_str: str, **about: Any) -> None:
        self._start("tool", serialized, input_str if about.get("inputs") is None else about["inputs"], about)

    def on_chain_end(self, outputs: Any, **about: Any) -> None:
        self._end(about, output=plain(outputs))

    def on_retriever_end(self, documents: Any, **about: Any) -> None:
        self._end(about, output=plain(documents))

    def on_tool_end(self, output: Any, **about: Any) -> None:
        self._end(about, output=str(output.text) if isinstance(output, BaseMessage) else plain(output))

    def on_llm_end(self, response: LLMResult, **about: Any) -> None:
        generation = response.generations[0][0]
        if isinstance(message := getattr(generation, "message", None), AIMessage):
            self._end(about, output=plain(message), usage=usage_of(message))
        else:
            self._end(about, output=generation.text)

    def on_chain_error(self, error: BaseException, **about: Any) -> None:
        self._end(about, error=describe(error))

    on_llm_error = on_retriever_error = on_tool_error = on_chain_error

    def _start(
        self, kind: Literal["chain", "llm", "retriever", "tool"], serialized: Any, given: Any, about: Any
    ) -> None:
        serialized = serialized or {}
        name = about.get("name") or serialized.get("name") or serialized.get("id", [kind])[-1]
        model = (about.get("metadata") or {}).get("ls_model_name") if kind == "llm" else None
        parent = self._open.get(about.get("parent_run_id"))
        step = Step(name, kind, time.time(), 0, plain(given), model=model)
        self._open[about["run_id"]] = step, parent[0].steps if parent else self.steps

    def _end(self, about: dict[str, Any], **outcome: Any) -> None:
        if opened := self._open.pop(about["run_id"], None):
            step, siblings = opened
            siblings.append(replace(step, ended=time.time(), **outcome))
