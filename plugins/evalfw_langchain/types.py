"""Teaches evalfw LangChain's classes."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import PromptValue

from evalfw.plugin import json_value, register_type, simplified


def plain(value: Any) -> Any:
    """LangChain's objects as the JSON that people would write for them. None for what is too large to keep."""
    try:
        return simplified(json_value(value))
    except ValueError:
        return None


def _of_document(document: Document) -> dict[str, Any]:
    return {"id": document.id, "page_content": document.page_content, "metadata": document.metadata}


def _of_message(message: BaseMessage) -> dict[str, Any]:
    """A tool's artifact is for the app alone, and may be any object of any size."""
    return {name: value for name, value in vars(message).items() if name != "artifact"}


register_type(BaseMessage, _of_message)
register_type(Document, _of_document)
register_type(PromptValue, lambda prompt: prompt.to_messages())  # type: ignore[type-abstract]
