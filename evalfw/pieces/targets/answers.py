"""Finds the answer, the context and any hits in what an app gave back."""

import re
from typing import Any

from evalfw.core.masking import excerpt
from evalfw.core.records import Hit, Output
from evalfw.core.settings import TargetSettings
from evalfw.core.text import as_text, digest, is_conversation
from evalfw.core.values import json_value

APP_GIVES = frozenset({"output", "context", "tool_calls"})
USUAL_ANSWERS = ("answer", "output", "response", "result", "generation")
USUAL_CONTEXTS = ("context", "contexts", "documents", "source_documents")


class AppSettings(TargetSettings):
    """Each is a path such as `choices.0.text`, or `.` for the whole. Left out, the usual keys are tried."""

    answer: str | None = None
    context: str | None = None
    hits: str | None = None
    """Where the app is a search: its list of results, best first."""


def to_output(result: Any, settings: AppSettings) -> Output:
    if isinstance(result, Output):
        return result
    result = json_value(result)
    if result is None:
        return Output()
    if settings.hits:
        if not isinstance(hits := follow(result, settings.hits, "target.hits"), list):
            raise TypeError(f"target.hits should lead to a list, not to {excerpt(as_text(hits), 80)}")
        return Output(hits=[to_hit(hit) for hit in hits])
    keys = result if isinstance(result, dict) else {}
    answer = (
        follow(result, settings.answer, "target.answer") if settings.answer else _first(keys, USUAL_ANSWERS, result)
    )
    context = (
        follow(result, settings.context, "target.context") if settings.context else _first(keys, USUAL_CONTEXTS, None)
    )
    if context is not None:
        context = [passage(item) for item in (context if isinstance(context, list) else [context])]
    tool_calls = keys.get("tool_calls")
    if answer is result and is_conversation(messages := keys.get("messages", result)):
        answer = messages[-1].get("content")
        tool_calls = [called for message in messages for called in message.get("tool_calls") or ()]
    elif answer is result and "role" in keys:
        answer = keys.get("content")
    return Output(answer, context, tool_calls=tool_calls if isinstance(tool_calls, list) else None)


def to_hit(found: Any) -> Hit:
    """The search's own score is kept from the judge: it would sway it, and void the cache at every change."""
    fields = dict(found) if isinstance(found, dict) else {"text": found}
    score = fields.pop("score") if isinstance(fields.get("score"), int | float) else None
    return Hit(as_text(fields.pop("id", None)) or digest(fields)[:12], fields, score)


def follow(value: Any, path: str, key: str) -> Any:
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except LookupError, TypeError, ValueError:
            found = excerpt(as_text(value), 200)
            raise LookupError(f"{key} is {path}, but there is no {step!r} in {found}") from None
    return value


def _first(keys: dict[str, Any], usual: tuple[str, ...], otherwise: Any) -> Any:
    return next((keys[name] for name in usual if name in keys), otherwise)


def passage(item: Any) -> Any:
    return item.get("page_content", item) if isinstance(item, dict) else item
