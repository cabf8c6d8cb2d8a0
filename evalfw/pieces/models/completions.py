"""Reads a chat completion in OpenAI's format."""

from collections.abc import Mapping
from typing import Any

from evalfw.core.protocols import Reply, Stop
from evalfw.core.records import Usage

MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a reply of another shape raises."""
BAD_GATEWAY = 502
"""The status that stands for an unreadable reply, which is worth another attempt."""

_STOPS: dict[str | None, Stop] = {
    "length": "cut_off",
    "content_filter": "filtered",
    "error": "broken_off",
    "insufficient_system_resource": "broken_off",
}


def chat_completion_reply(completion: dict[str, Any], asked_model: str) -> Reply:
    choice = completion["choices"][0]
    message = choice.get("message") or {}
    counts = completion.get("usage") or {}
    stop = "refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason"), "complete")
    if stop == "complete" and not message:
        raise LookupError("message")
    text = message.get("refusal") or message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    return Reply(
        text=text,
        model=completion.get("model") or asked_model,
        usage=completion_usage(counts),
        stop=stop,
        billed_usd=billed_in(counts),
        service_tier=completion.get("service_tier"),
    )


def completion_usage(counts: Mapping[str, Any]) -> Usage | None:
    """From the `usage` of a chat completion. Some providers count reasoning only in the total."""
    if not (read := counts.get("prompt_tokens")):
        return None
    details = counts.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=read,
        output_tokens=max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - read),
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )


def billed_in(counts: Mapping[str, Any]) -> float | None:
    """OpenRouter says what it charged and, where the user brought a provider's key, what that provider did."""
    if not isinstance(cost := counts.get("cost"), int | float):
        return None
    if counts.get("is_byok"):
        cost += (counts.get("cost_details") or {}).get("upstream_inference_cost") or 0
    return float(cost)
