"""Finds what there is to judge in an agent's state and in its model's reply, and puts other text in its place."""

from base64 import b32encode
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from evalfw.plugin import Output, as_text, digest, json_value, tool_uses, transcript_of
from evalfw_langchain.guard_shapes import WITHHELD, judged_output, other_fields
from evalfw_langchain.message_texts import all_texts


def latest_requests(messages: Sequence[BaseMessage]) -> range:
    """Where the user's last message is, with those of theirs that come right before it."""
    end = max((number + 1 for number, each in enumerate(messages) if isinstance(each, HumanMessage)), default=0)
    replies = (number + 1 for number, each in enumerate(messages[:end]) if isinstance(each, AIMessage | ToolMessage))
    return range(max(replies, default=0), end)


def text_mark(messages: Sequence[BaseMessage], text: str) -> str:
    """Stands for this text as a reply to the latest request. The same text may be a bad answer to another."""
    return _mark([[messages[number].id for number in latest_requests(messages)], text])


def structured_mark(response: Any) -> str:
    """It names no request, since a structured response stays in the state through a turn that sets none."""
    return _mark(json_value(response))


def _mark(value: Any) -> str:
    """Mostly letters, so that no rule takes it for a card's number."""
    return b32encode(bytes.fromhex(digest(value))).decode().rstrip("=")


def check_fields(
    state: Mapping[str, Any],
    needs: Set[str],
    value: Any,
    *,
    planned: list[dict[str, Any]] | None = None,
    own_call: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The fields of a check of what the agent has written: its `planned` calls, an answer, or `own_call`'s result."""
    messages = state["messages"]
    start = latest_requests(messages).stop
    made = [use.json() for use in tool_uses(transcript_of(json_value(messages[start:]))) if use.result]
    if own_call:
        made.append(own_call)
    fields = other_fields(state, needs)
    # An agent that looked nothing up has an empty context, in which a judge finds no support for any claim.
    context = None if fields.get("context") else [call["result"] for call in made if call["result"].strip()]
    output = judged_output(Output(value, context, tool_calls=planned or made), needs)
    return fields | {"input": _conversation(messages[:start]), "output": output}


def _conversation(messages: Sequence[BaseMessage]) -> Any:
    """A request such as "Yes, do that" means nothing without what was said before it."""
    said = [
        {"role": "user" if isinstance(each, HumanMessage) else "assistant", "content": str(each.text)}
        for each in messages
        if isinstance(each, HumanMessage | AIMessage) and each.text.strip()
    ]
    return said[0]["content"] if len(said) == 1 else said


@dataclass(frozen=True)
class Reply:
    """One reply of the model, in the parts that are judged apart."""

    message: AIMessage
    text: str
    """Empty where it only spells out the structured response."""
    calls: list[ToolCall]
    """Those that are about to run."""
    structured: Any
    schema_calls: list[ToolCall]
    """Those by which the model gave a structured response, or failed to."""
    receipts: list[BaseMessage]
    """The agent's own replies to those, which quote them."""

    @classmethod
    def of(cls, response: ModelResponse[Any]) -> Reply:
        message, *receipts = response.result
        if not isinstance(message, AIMessage) or not all(isinstance(each, ToolMessage) for each in receipts):
            raise TypeError("GuardMiddleware can judge one AIMessage at a time, and other middleware gave it more.")
        answered = {getattr(each, "tool_call_id", None) for each in receipts}
        schema_calls = [call for call in message.tool_calls if call["id"] in answered]
        calls = [call for call in message.tool_calls if call["id"] not in answered]
        is_json = response.structured_response is not None and not schema_calls
        text = "" if is_json else str(message.text)
        return cls(message, text, calls, response.structured_response, schema_calls, receipts)

    @property
    def is_answer(self) -> bool:
        return self.structured is not None or not self.message.tool_calls

    @property
    def answer(self) -> Any:
        return self.text if self.structured is None else self.structured

    @property
    def unjudged(self) -> list[str]:
        """Where text may be that no judge is shown, such as the model's thinking, or keys that a schema ignores."""
        return list(all_texts(self.message.model_copy(update={"tool_calls": self.schema_calls})))

    def with_answer(self, answer: Any) -> Reply:
        return replace(self, text=answer) if self.structured is None else replace(self, structured=answer)

    def rewritten(self) -> ModelResponse[Any]:
        """Built from the parts alone, since a provider's raw reply holds the original text too."""
        text, schema_calls, receipts = self.text, self.schema_calls, self.receipts
        if self.structured is not None and schema_calls:
            schema_calls = [_with_args(schema_calls[0], json_value(self.structured))]
            receipts = [receipts[0].model_copy(update={"content": f"Returning structured response: {self.structured}"})]
        elif self.structured is not None:
            text = as_text(json_value(self.structured))
        message = AIMessage(
            text,
            tool_calls=[*self.calls, *schema_calls],
            name=self.message.name,
            usage_metadata=self.message.usage_metadata,
        )
        return ModelResponse([message, *receipts], self.structured)

    def with_arguments(self, judged_calls: list[dict[str, Any]]) -> Reply:
        pairs = zip(self.calls, judged_calls, strict=True)
        return replace(self, calls=[_with_args(call, judged["args"]) for call, judged in pairs])

    def without_misfits(self) -> Reply:
        """Without what the model wrote in a structured response that did not fit the schema."""
        error = f"Error: that did not fit the schema, and is {WITHHELD}. Please try again."
        return replace(
            self,
            schema_calls=[_with_args(call, {}) for call in self.schema_calls],
            receipts=[each.model_copy(update={"content": error}) for each in self.receipts],
        )

    def replaced_by(self, fallback: str) -> ModelResponse[Any]:
        return Reply(self.message, fallback, [], None, [], []).rewritten()


def _with_args(call: ToolCall, args: Any) -> ToolCall:
    return ToolCall(name=call["name"], args=args if isinstance(args, dict) else {}, id=call["id"], type="tool_call")
