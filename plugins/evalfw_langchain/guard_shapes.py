"""Finds the text in what a Runnable takes and gives, and puts another text in its place."""

from collections.abc import Set
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

import evalfw
from evalfw.plugin import USUAL_NAMES, Output, Unreadable, as_text, is_message, json_value, simplified, steps_of
from evalfw_langchain.results import with_steps
from evalfw_langchain.steps import StepRecorder
from evalfw_langchain.types import plain

_AGAIN = "That answer was rejected:\n{feedback}\nAnswer again, and put this right."


class Question:
    def __init__(self, given: Any, needs: Set[str]) -> None:
        self._given = given
        only_key = tuple(given) if isinstance(given, dict) and len(given) == 1 else ()
        self._key = _key_of(given, only_key or USUAL_NAMES["input"])
        value = given[self._key] if self._key else given
        self._value = value.to_messages() if isinstance(value, PromptValue) else value
        others = ({"context", *needs} - {"input", "output"}) & given.keys() if isinstance(given, dict) else ()
        self.fields = {name: _checked(given[name]) for name in others} | {"input": _checked(self._value)}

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
    """As a callback it sees the app's retrievers and tools, which give the context, as they do in a run."""

    def __init__(self, guard: evalfw.Guard, question: Question, direct_tools: Set[str]) -> None:
        super().__init__()
        self._guard = guard
        self._given = question.fields["input"]
        self._direct_tools = direct_tools

    @property
    def ignore_llm(self) -> bool:
        return True

    ignore_chat_model = ignore_llm

    def renew(self, result: Any) -> Any:
        """Takes the app's latest result, and gives what there is to judge in it."""
        self._result, self._path = result, []
        try:
            reading = with_steps(self._guard.read(result, self._given, self._direct_tools), self)
        except Unreadable, ValueError:
            self.text = result
            return result  # The guard finds the same fault, and treats it as a judge's error.
        finally:
            self.steps = []
        output, needs = reading.output, self._guard.needs
        self.text, self._path = output.value, steps_of(reading.places.get("answer", ""))
        # Whatever a check is given is kept, so it gets only what its judges look at.
        return Output(
            output.value,
            output.context if "context" in needs else None,
            tool_calls=output.tool_calls if "tool_calls" in needs else None,
        )

    def released(self, decision: evalfw.Decision) -> Any:
        """A result whose text is replaced keeps nothing else. Nor does one whose unjudged parts are private."""
        text = decision.unwrap()
        if decision.action == "allow" and not self._guard.finds_private(_checked(self._result)):
            return self._result
        return _only(text, self._path, self._result)


def _only(text: Any, path: list[str], result: Any) -> Any:
    """The result's shape, with nothing in it but this text at the end of the path."""
    if isinstance(result, BaseMessage):
        return _restored(result, text) if isinstance(text, dict) else AIMessage(text)
    if isinstance(result, dict) and is_message(result):
        return text if isinstance(text, dict) else {"role": "assistant", "content": text}
    if not path:
        return text
    step, *rest = path
    if isinstance(result, list | tuple) and step.lstrip("-").isdecimal():
        asks_for_tools = is_message(text) and "tool_calls" in text
        return [_only(text, rest, result[-1 if asks_for_tools else int(step)])]
    return {step: _only(text, rest, result.get(step) if isinstance(result, dict) else getattr(result, step, None))}


def _checked(value: Any) -> Any:
    """What cannot be copied as JSON is left as it is, for the guard to refuse."""
    try:
        return simplified(json_value(value, takes_str=False))
    except ValueError:
        return value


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
