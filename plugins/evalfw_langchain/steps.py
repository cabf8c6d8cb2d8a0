"""Records what a LangChain app does inside."""

import time
from dataclasses import replace
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from evalfw.plugin import Step, Usage, as_text, describe, is_blank, langchain_usage, passage
from evalfw_langchain.types import plain


def usage_of(message: AIMessage) -> Usage | None:
    return langchain_usage(message.usage_metadata) if message.usage_metadata else None


class StepRecorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._open: dict[UUID, tuple[Step, list[Step]]] = {}

    def outermost(self, *kinds: str) -> list[Step]:
        """A retriever that wraps others has the last word on what was retrieved.

        Tools that run side by side start in any order, so they are put in the order in which the model asked for them.
        """
        asked = [
            call
            for step in _outermost(self.steps, ("llm",))
            if isinstance(step.output, dict)
            for call in step.output.get("tool_calls", ())
        ]
        steps = _outermost(self.steps, kinds)
        places = [number for number, step in enumerate(steps) if _call_of(step) in asked]
        in_order = sorted((steps[number] for number in places), key=lambda step: asked.index(_call_of(step)))
        for number, step in zip(places, in_order, strict=True):
            steps[number] = step
        return steps

    def retrieved(self) -> list[Any] | None:
        """The documents of its retrievers, and the results of tools that use none. None if neither kind ran."""
        if not (steps := self.outermost("retriever", "tool")):
            return None
        found: dict[str, Any] = {}
        for step in steps:
            if retrievals := _outermost([step], ("retriever",)):
                for document in (each for retrieval in retrievals for each in retrieval.output or ()):
                    found.setdefault(as_text(passage(document)), document)
            elif not is_blank(step.output):
                found.setdefault(as_text(step.output), as_text(step.output))
        return list(found.values())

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


def _outermost(steps: list[Step], kinds: tuple[str, ...]) -> list[Step]:
    found = [each for step in steps for each in ([step] if step.kind in kinds else _outermost(step.steps, kinds))]
    return sorted(found, key=lambda step: step.started)


def _call_of(step: Step) -> dict[str, Any]:
    return {"name": step.name, "args": step.input}
