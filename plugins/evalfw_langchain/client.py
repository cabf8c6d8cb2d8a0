"""The HTTP client that we give to OpenAI's and Anthropic's SDKs."""

from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

import httpx2

from evalfw.plugin import MOST_REPLY_BYTES, TooLarge


def bounded_client(provider: str) -> Any:
    """On aiohttp, which halves the CPU that a call takes. It also lives and dies with our event loop."""
    hooks = {"request": [_ask_for_plain_bytes], "response": [_bound]}
    return import_module(provider).DefaultAioHttpClient(timeout=None, event_hooks=hooks)


async def _ask_for_plain_bytes(request: httpx2.Request) -> None:
    request.headers["Accept-Encoding"] = "identity"


async def _bound(response: httpx2.Response) -> None:
    """Deflate shrinks by at most a thousand times, so a server that compresses unasked gets less room."""
    is_compressed = response.headers.get("Content-Encoding", "identity") != "identity"
    response.stream = _Bounded(response.stream, MOST_REPLY_BYTES // 100 if is_compressed else MOST_REPLY_BYTES)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, most_bytes: int) -> None:
        self._stream = stream
        self._room = most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._room -= len(chunk)
            if self._room < 0:
                raise TooLarge(f"the reply is larger than {MOST_REPLY_BYTES // 10**6} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
