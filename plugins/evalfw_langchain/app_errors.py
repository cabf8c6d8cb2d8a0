"""Keeps text out of an app's error, which goes both to the caller and to the checkpointer."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

import evalfw
from evalfw_langchain.guard_shapes import WITHHELD
from evalfw_langchain.message_texts import all_texts


async def must_withhold(error: Exception, guard: evalfw.Guard, aside: Callable[[Any], Awaitable[Any]]) -> bool:
    """Whether the error quotes a reply that fails, or has a private match. `aside` gives what may be kept of a text."""
    if isinstance(error, GraphBubbleUp | evalfw.Blocked):  # An outer graph's pause, or an inner guard's own verdict.
        return False
    reply = _reply_in(error)
    if reply is not None:
        written = [str(reply.text), *(each["args"] for each in reply.tool_calls)]
        if await aside(written) != written:
            return True
    quoted = [str(error), str(error.__cause__ or ""), reply, getattr(error, "llm_output", None)]
    return guard.finds_private(list(all_texts(quoted)))


def withheld(error: Exception) -> Exception:
    """An error that quotes nothing, of the same class if that can be built. Raise it outside the `except` block."""
    if _reply_in(error) is not None:
        from langchain.agents.structured_output import MultipleStructuredOutputsError, StructuredOutputValidationError

        if isinstance(error, StructuredOutputValidationError):
            return StructuredOutputValidationError(error.tool_name, ValueError(WITHHELD), AIMessage(WITHHELD))
        if isinstance(error, MultipleStructuredOutputsError):
            return MultipleStructuredOutputsError(error.tool_names, AIMessage(WITHHELD))
    message = f"The text of this {type(error).__name__} is {WITHHELD}, as it did not pass the guard."
    try:
        return type(error)(message)
    except Exception:
        return RuntimeError(message)


def _reply_in(error: Exception) -> AIMessage | None:
    """An agent's error holds the structured response that did not fit its schema."""
    reply = getattr(error, "ai_message", None)
    return reply if isinstance(reply, AIMessage) else None
