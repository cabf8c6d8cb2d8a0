"""Finds the calls of models that an app's result tells of: a provider's reply, or LangChain's messages."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from typing import Any

from evalfw.core.messages import is_conversation, turns_of
from evalfw.core.records import Step, Usage
from evalfw.pieces.models.completions import billed_in, completion_usage
from evalfw.pieces.reader.conversations import own_messages
from evalfw.pieces.reader.paths import bare, keys_named

_COUNTS = ("usage_metadata", "usage", "token_usage")
_MODELS = ("model", "model_name", "model_version", "model_id")
_WRAPPERS = ("kwargs", "data", "raw", "message", "response", "meta", "metadata")
_MALFORMED = (AttributeError, LookupError, TypeError)


def calls_in(result: Any, given: Any, places: Sequence[str] = ()) -> list[Step]:
    """`places` are the further keys under which a reply may be. Documents and the input's history are not searched."""
    if is_conversation(result):
        replies = (each for each in own_messages(result, given) if any(turn.is_the_apps for turn in turns_of(each)))
        # A reply with no counts beside others that have them makes the total unknown.
        calls = [next(iter(calls_in(reply, None)), _call({}, {})) for reply in replies]
        return calls if any(call.usage for call in calls) else []
    if not isinstance(result, dict):
        return []
    if counts := _counts_in(result):
        return [_call(result, counts)]
    found = (calls_in(result[key], given, places) for key in keys_named(result, [*places, *_WRAPPERS]))
    return next(filter(None, found), [])


def calls_in_stream(chunks: Iterable[Any]) -> list[Step]:
    """Providers send running totals, and LangChain sends what each chunk adds. Another id starts another call."""
    replies: dict[str, dict[str, Any]] = {}
    counts: dict[str, list[dict[str, Any]]] = {}
    reply_id = ""
    for chunk in chunks:
        if not isinstance(chunk, dict):
            continue
        inner = (chunk[key] for key in ("message", "response") if isinstance(chunk.get(key), dict))
        reply = chunk if _counts_in(chunk) else next(inner, chunk)
        if isinstance(reply.get("id"), str):
            reply_id = reply["id"]
        replies[reply_id] = replies.get(reply_id, {}) | _filled(reply)
        if own := _counts_in(reply):
            counts.setdefault(reply_id, []).append(own)
    return [_streamed_call(replies[reply_id], parts) for reply_id, parts in counts.items()]


def langchain_usage(counts: Mapping[str, Any]) -> Usage:
    """From a message's `usage_metadata`."""
    details = counts.get("input_token_details") or {}

    def total(*endings: str) -> int:
        """On a service tier the keys have a prefix, as in `flex_cache_read`."""
        return sum(count for key, count in details.items() if key.endswith(endings) and isinstance(count, int))

    return Usage(
        input_tokens=counts["input_tokens"],
        output_tokens=max(counts["output_tokens"], (counts.get("total_tokens") or 0) - counts["input_tokens"]),
        cache_read_tokens=total("cache_read"),
        cache_write_tokens=total("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"),
        long_cache_write_tokens=total("ephemeral_1h_input_tokens"),
    )


def _streamed_call(reply: dict[str, Any], parts: list[dict[str, Any]]) -> Step:
    latest: dict[str, Any] = {}
    for counts in parts:
        latest |= _filled(counts)
    call = _call(reply, latest)
    if reply.get("type") == "AIMessageChunk":
        return replace(call, usage=Usage.total(map(_usage, parts)))
    return call


def _filled(members: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value not in (None, {})}


def _counts_in(reply: dict[str, Any]) -> dict[str, Any] | None:
    if "eval_count" in reply:  # Ollama's are among its other members.
        return reply
    return next((reply[key] for key in keys_named(reply, _COUNTS) if reply[key] and isinstance(reply[key], dict)), None)


def _call(reply: dict[str, Any], counts: dict[str, Any]) -> Step:
    """The result does not say when the call was made, so its step stands at the end and takes no time."""
    metadata = reply.get("response_metadata")
    about = reply | metadata if isinstance(metadata, dict) else reply
    model = next((about[key] for key in keys_named(about, _MODELS) if isinstance(about[key], str)), None)
    tier = about.get("service_tier")
    billed_usd = None
    now = time.time()
    with suppress(*_MALFORMED):
        billed_usd = billed_in(counts)
    return Step(
        model or "model",
        "llm",
        now,
        now,
        model=model,
        usage=_usage(counts),
        billed_usd=billed_usd,
        service_tier=tier if isinstance(tier, str) else None,
    )


def _usage(counts: dict[str, Any]) -> Usage | None:
    """Counts that make no sense are unknown. They are no reason to fail the answer."""
    with suppress(*_MALFORMED):
        usage = _by_format(counts)
        if usage and all(type(count) is int and count >= 0 for count in astuple(usage)):
            return usage
    return None


def _by_format(counts: dict[str, Any]) -> Usage | None:
    if "prompt_tokens" in counts and "completion_tokens" in counts:
        return completion_usage(counts)
    if "input_token_details" in counts:
        return langchain_usage(counts)
    if "eval_count" in counts:
        return Usage(counts["prompt_eval_count"], counts["eval_count"])
    named = {bare(key): value for key, value in counts.items() if value is not None}
    if "prompttokencount" in named:  # Gemini leaves thinking out of its count of the answer.
        read = named["prompttokencount"] + named.get("tooluseprompttokencount", 0)
        written = named.get("candidatestokencount", 0) + named.get("thoughtstokencount", 0)
        return Usage(read, written, cache_read_tokens=named.get("cachedcontenttokencount", 0))
    if "inputtokensdetails" in named:  # OpenAI's Responses.
        cached = named["inputtokensdetails"].get("cached_tokens") or 0
        return Usage(named["inputtokens"], named["outputtokens"], cache_read_tokens=cached)
    # Anthropic and Bedrock leave the cache's tokens out of their count of the input.
    cache_read = named.get("cachereadinputtokens", 0)
    cache_write = named.get("cachecreationinputtokens", named.get("cachewriteinputtokens", 0))
    long_cache_write = named.get("cachecreation", {}).get("ephemeral_1h_input_tokens") or 0
    read = named["inputtokens"] + cache_read + cache_write
    return Usage(read, named["outputtokens"], cache_read, cache_write, long_cache_write)
