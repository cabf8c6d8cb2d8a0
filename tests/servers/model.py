"""A scripted stand-in for a model, speaking OpenAI's chat format and Anthropic's messages."""

import asyncio
import json
import time
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def instructions(self):
        return self.body.get("system") or self.body["messages"][0]["content"]


@dataclass
class Say:
    text: str
    stop: str = "complete"
    delay_s: float = 0
    reply_tokens: int = 100


@dataclass
class Refuse:
    status: int
    message: str = "Simulated failure."
    headers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)
    """Further members of the error."""


DROP = object()
_FINISH_REASONS = {"cut_off": "length", "filtered": "content_filter"}


def verdict(score, reasoning="Because."):
    return json.dumps({"reasoning": reasoning, "score": score}, ensure_ascii=False)


class ModelServer:
    """`script` gives, for each request, a text, a `Say`, a `Refuse` or `DROP`."""

    def __init__(self):
        self.script = lambda asked: verdict(1)
        self.requests = []
        self.paths = []
        self.url = None
        self.open = self.most_open = 0

    def always(self, answer):
        self.script = lambda asked: answer

    def in_turn(self, *answers):
        """The last answer is repeated."""
        self.script = lambda asked: answers[min(len(self.requests), len(answers)) - 1]

    async def handle(self, request):
        self.paths.append(request.path)
        asked = Asked(request.path, request.headers, await request.json(), time.monotonic())
        self.requests.append(asked)
        answer = self.script(asked)
        if answer is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(answer, Refuse):
            body = {"type": "error", "error": {"type": "error", "message": answer.message, **answer.more}}
            return web.json_response(body, status=answer.status, headers=answer.headers)
        if isinstance(answer, dict):
            return web.json_response(answer)
        answer = Say(answer) if isinstance(answer, str) else answer
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            await asyncio.sleep(answer.delay_s)
        finally:
            self.open -= 1
        return web.json_response((_message if request.path.endswith("/messages") else _completion)(asked.body, answer))


def _completion(body, answer):
    message = {"role": "assistant", "refusal" if answer.stop == "refused" else "content": answer.text}
    if body.get("tool_choice"):
        function = {"name": body["tools"][0]["function"]["name"], "arguments": answer.text}
        message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": f"{body['model']}-2026",
        "choices": [{"index": 0, "message": message, "finish_reason": _FINISH_REASONS.get(answer.stop, "stop")}],
        "usage": {
            "prompt_tokens": 1000,
            "completion_tokens": answer.reply_tokens,
            "total_tokens": 1000 + answer.reply_tokens,
        },
    }


def _message(body, answer):
    block = {"type": "text", "text": answer.text}
    if body.get("tool_choice"):
        block = {"type": "tool_use", "id": "1", "name": body["tools"][0]["name"], "input": json.loads(answer.text)}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": f"{body['model']}-2026",
        "content": [block],
        "stop_reason": {"complete": "end_turn", "cut_off": "max_tokens", "refused": "refusal"}[answer.stop],
        "usage": {"input_tokens": 1000, "output_tokens": answer.reply_tokens},
    }
