"""Finds the text in what a Runnable takes and gives, and puts another text in its place."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langgraph.types import Command

import evalfw
from evalfw.plugin import USUAL_NAMES, Output, Unreadable, as_text, is_message, json_value, simplified, steps_of
from evalfw_langchain.message_texts import request_text, with_text
from evalfw_langchain.results import with_steps
from evalfw_langchain.steps import StepRecorder
from evalfw_langchain.types import plain

INTERRUPTS = "__interrupt__"
WITHHELD = "[withheld]"
"""Stands in a conversation for a message that cannot simply be left out."""
_AGAIN = "That answer was rejected:\n{feedback}\nAnswer again, and put this right."


def with_feedback(messages: Sequence[Any], rejected: Any, feedback: str) -> list[Any]:
    request = HumanMessage(_AGAIN.format(feedback=feedback))
    return [*convert_to_messages(messages), AIMessage(as_text(rejected)), request]


def other_fields(state: Any, needs: Set[str]) -> dict[str, Any]:
    """What judges look at in a state, beside the input and the output."""
    if not isinstance(state, dict):
        return {}
    names = ({"context", *needs} - {"input", "output"}) & state.keys()
    return {name: checked(state[name]) for name in names}


def judged_output(output: Output, needs: Set[str]) -> Output:
    """Whatever a check is given is kept, so it gets only what its judges look at."""
    return Output(
        output.value,
        output.context if "context" in needs else None,
        tool_calls=output.tool_calls if needs & {"tool_calls", "transcript"} else None,
    )


class Question:
    def __init__(self, given: Any, needs: Set[str]) -> None:
        self._given = given
        self.resumes = given is None or isinstance(given, Command)
        """Whether it carries on a graph's paused turn."""
        if isinstance(given, Command):
            given = given.update if given.resume is None else given.resume
        self._asked = given
        only_key = tuple(given) if isinstance(given, dict) and len(given) == 1 else ()
        self._key = _key_of(given, only_key or USUAL_NAMES["input"])
        value = given[self._key] if self._key else given
        self._value = value.to_messages() if isinstance(value, PromptValue) else value
        self.fields = other_fields(given, needs) | {"input": checked(self._value)}

    @property
    def whole_input(self) -> Any:
        """With the text of the user's attached documents, which the model reads too."""
        return checked(_with_documents_as_text(self._value))

    def redacted(self, masked: Any) -> Any:
        asked = self._with(_restored(self._value, masked))
        if not isinstance(self._given, Command):
            return asked
        return replace(self._given, update=asked) if self._given.resume is None else replace(self._given, resume=asked)

    def again(self, rejected: Any, feedback: str) -> Any:
        """The question with the judges' reasoning added, so that any prompt passes it on to the model."""
        request = _AGAIN.format(feedback=feedback)
        if isinstance(self._value, list):
            return self._with(with_feedback(self._value, rejected, feedback))
        if isinstance(self._value, str):
            return self._with(f"{self._value}\n\nYour last answer was:\n{as_text(rejected)}\n\n{request}")
        return self._given | {"feedback": feedback} if isinstance(self._given, dict) else self._given

    def _with(self, value: Any) -> Any:
        return self._asked | {self._key: value} if self._key else value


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
        self._result = result
        self._path = []
        try:
            reading = with_steps(self._guard.read(result, self._given, self._direct_tools), self)
        except Unreadable, ValueError:
            self.text = result
            return result  # The guard finds the same fault, and treats it as a judge's error.
        finally:
            self.steps = []
        self.text = reading.output.value
        self._path = steps_of(reading.places.get("answer", ""))
        return judged_output(reading.output, self._guard.sees)

    @property
    def is_paused(self) -> bool:
        """Whether the app has stopped to ask a question, or before a tool."""
        if isinstance(self._result, dict) and INTERRUPTS in self._result:
            return True
        calls = self.text["tool_calls"] if _asks_for_tools(self.text) else ()
        # Arguments that could not be parsed are text, and no tool waits to run with them.
        return any(not isinstance(call.get("args"), str) for call in calls)

    def only(self, text: Any) -> Any:
        """The latest result's shape, with this text as its answer and nothing else."""
        return _only(text, self._path, self._result)


def _only(text: Any, path: list[str], result: Any) -> Any:
    """The result's shape, with nothing in it but this text at the end of the path."""
    if isinstance(result, BaseMessage):
        return _rebuilt(result, text) if isinstance(text, dict) else AIMessage(text)
    if isinstance(result, dict) and is_message(result):
        return text if isinstance(text, dict) else {"role": "assistant", "content": text}
    if not path:
        return text
    step, *rest = path
    if isinstance(result, list | tuple) and step.lstrip("-").isdecimal():
        return [_only(text, rest, result[-1 if _asks_for_tools(text) else int(step)])]
    return {step: _only(text, rest, result.get(step) if isinstance(result, dict) else getattr(result, step, None))}


def _asks_for_tools(text: Any) -> bool:
    return isinstance(text, dict) and is_message(text) and "tool_calls" in text


def checked(value: Any) -> Any:
    """What cannot be copied as JSON is left as it is, for the guard to refuse."""
    try:
        return simplified(json_value(value, takes_str=False))
    except ValueError:
        return value


def _key_of(value: Any, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in value), None) if isinstance(value, dict) else None


def _with_documents_as_text(value: Any) -> Any:
    if isinstance(value, HumanMessage):
        text = request_text(value)
        return value if text == value.text else with_text(value, text)
    return list(map(_with_documents_as_text, value)) if isinstance(value, list) else value


def _restored(original: Any, masked: Any) -> Any:
    """The redacted form of an input, with messages as messages again."""
    if plain(_with_documents_as_text(original)) == masked:
        return original
    if isinstance(original, BaseMessage):
        return _rebuilt(original, masked)
    if isinstance(original, list):
        return list(map(_restored, original, masked, strict=False))
    return masked


def _rebuilt(original: BaseMessage, judged: dict[str, Any]) -> BaseMessage:
    """The message with only what was judged of it, since its thinking and its raw reply hold other text."""
    content = judged.get("content", "")
    if not isinstance(original, AIMessage):
        return original.model_copy(update={"content": content, "additional_kwargs": {}, "response_metadata": {}})
    # The calls that could not be parsed are judged after the others.
    calls = judged.get("tool_calls", [])
    valid = zip(original.tool_calls, calls, strict=False)
    invalid = zip(original.invalid_tool_calls, calls[len(original.tool_calls) :], strict=False)
    return AIMessage(
        content,
        tool_calls=[old | new for old, new in valid],
        invalid_tool_calls=[
            {"id": old["id"], "name": new["name"], "args": as_text(new["args"])} for old, new in invalid
        ],
        id=original.id,
        name=original.name,
        usage_metadata=original.usage_metadata,
    )
