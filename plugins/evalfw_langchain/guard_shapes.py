"""Finds the text in what a Runnable takes and gives, and puts another text in its place."""

from collections.abc import Set
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

import evalfw
from evalfw.plugin import USUAL_NAMES, as_text
from evalfw_langchain.steps import StepRecorder, plain

_AGAIN = "That answer was rejected:\n{feedback}\nAnswer again, and put this right."


class Question:
    def __init__(self, given: Any, needs: Set[str]) -> None:
        self._given = given
        only_key = tuple(given) if isinstance(given, dict) and len(given) == 1 else ()
        self._key = _key_of(given, only_key or USUAL_NAMES["input"])
        value = given[self._key] if self._key else given
        self._value = value.to_messages() if isinstance(value, PromptValue) else value
        others = ({"context", *needs} - {"input", "output"}) & given.keys() if isinstance(given, dict) else ()
        self.fields = {name: plain(given[name]) for name in others} | {"input": plain(self._value)}

    def redacted(self, masked: Any) -> Any:
        return self._with(_restored(self._value, masked))

    def again(self, rejected: Any, feedback: str) -> Any:
        """The question with the judges' reasoning added, so that any prompt passes it on to the model."""
        request = _AGAIN.format(feedback=feedback)
        if isinstance(self._value, list):
            return self._with([*convert_to_messages(self._value), AIMessage(as_text(rejected)), HumanMessage(request)])
        if isinstance(self._value, str):
            return self._with(f"{self._value}\n\nYour last answer was:\n{as_text(rejected)}\n\n{request}")
        return self._given | {"feedback": feedback} if isinstance(self._given, dict) else self._given

    def _with(self, value: Any) -> Any:
        return self._given | {self._key: value} if self._key else value


class Answer(StepRecorder):
    """As a callback it sees the app's retrievers, whose passages are the context, as they are in a run."""

    def __init__(self, guard: evalfw.Guard) -> None:
        super().__init__()
        self._guard = guard
        self._context: list[Any] = []
        self.fields: dict[str, Any] = {}

    @property
    def ignore_llm(self) -> bool:
        return True

    ignore_chat_model = ignore_llm

    def renew(self, result: Any) -> Any:
        """Takes the app's latest result, and gives what there is to judge in it."""
        self._result = result
        retrieved, self.steps = self.passages() if "context" in self._guard.needs else None, []
        if (context := plain(result["context"]) if _key_of(result, ("context",)) else retrieved) is not None:
            # In place: the guard reads its fields again for each attempt, which has its own retrieval.
            self._context[:] = context if isinstance(context, list) else [context]
            self.fields["context"] = self._context
        self._key = _key_of(result, (*USUAL_NAMES["output"], "messages"))
        value = result[self._key] if self._key else result
        self._is_last_message = self._key == "messages" and isinstance(value, list) and bool(value)
        self._value = convert_to_messages(value)[-1] if self._is_last_message else value
        if isinstance(self._value, BaseMessage):
            shown = plain(self._value)
            self.text = shown if "tool_calls" in shown else shown["content"]
        else:
            self.text = plain(self._value) if isinstance(self._value, dict | list) else self._value
        self.fields["output"] = self.text
        return self.text

    def released(self, decision: evalfw.Decision) -> Any:
        """A result whose text is replaced keeps nothing else. Nor does one whose unjudged parts are private."""
        text = decision.unwrap()
        if decision.action == "allow" and not self._guard.finds_private(plain(self._result)):
            return self._result
        if isinstance(self._value, BaseMessage):
            text = _restored(self._value, text) if isinstance(text, dict) else AIMessage(text)
        return {self._key: [text] if self._is_last_message else text} if self._key else text


def _key_of(value: Any, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in value), None) if isinstance(value, dict) else None


def _restored(original: Any, masked: Any) -> Any:
    """The redacted form of `plain(original)`, with messages as messages again."""
    if plain(original) == masked:
        return original
    if isinstance(original, BaseMessage):
        changed = {"content": masked["content"], "additional_kwargs": {}, "response_metadata": {}}
        if calls := masked.get("tool_calls"):
            pairs = zip(getattr(original, "tool_calls", ()), calls, strict=True)
            changed["tool_calls"] = [old | new for old, new in pairs]
        return original.model_copy(update=changed)
    if isinstance(original, list):
        return list(map(_restored, original, masked, strict=False))
    return masked
