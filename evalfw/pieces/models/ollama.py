"""Ollama's own chat API. Its OpenAI-compatible one silently cuts the start off a long prompt, rubric and all."""

from typing import Any

from evalfw.core.protocols import Reply, Request
from evalfw.core.records import Usage

NATIVE_API = "requests at /api/chat"
FINGERPRINT = "fp_ollama"
SMALLEST_WINDOW = 2048
_USUAL_REPLY_LIMIT = 8192
"""With none, a model that never closes its JSON could write for ten windows."""
_NOT_OPTIONS = ("think", "keep_alive")


def native_body(openai_body: dict[str, Any], request: Request) -> dict[str, Any]:
    options = dict(openai_body)
    body = {name: options.pop(name) for name in ("model", "messages", *_NOT_OPTIONS) if name in options}
    response_format = options.pop("response_format", None)
    if response_format:
        body["format"] = request.schema if response_format["type"] == "json_schema" else "json"
    if effort := options.pop("reasoning_effort", None):
        body["think"] = False if effort == "none" else effort
    limit = options.pop("max_tokens", None) or options.pop("max_completion_tokens", None)
    options = {"num_predict": limit or _USUAL_REPLY_LIMIT} | options.pop("options", {}) | options
    return body | {"options": options, "stream": False, "truncate": False, "shift": False}


def native_reply(answer: dict[str, Any]) -> Reply:
    usage = Usage(answer.get("prompt_eval_count", 0), answer.get("eval_count", 0))
    is_cut_off = answer.get("done_reason") == "length"
    return Reply(answer["message"]["content"], answer["model"], usage, "cut_off" if is_cut_off else "complete")


def looks_cut(read_tokens: int, sent_bytes: int) -> bool:
    """For an Ollama behind a gateway, where its own API cannot be reached.

    Depending on its version, it leaves a prompt as long as its window, or two or three tokens over half of that.
    """
    if read_tokens < SMALLEST_WINDOW // 2:
        return False
    windows = (read_tokens, 2 * (read_tokens - 2), 2 * (read_tokens - 3))
    fills_a_window = any(size.bit_count() == 1 and SMALLEST_WINDOW <= size < sent_bytes for size in windows)
    return fills_a_window or read_tokens < sent_bytes / 7
