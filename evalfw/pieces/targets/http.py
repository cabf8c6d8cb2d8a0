"""A target behind an HTTP endpoint."""

import asyncio
from typing import Any, Literal, Self

import aiohttp
from pydantic import Field
from pydantic_core import to_json

from evalfw.core.errors import Outage
from evalfw.core.faults import retry_after_s
from evalfw.core.http import open_session, read_body
from evalfw.core.masking import excerpt
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.secrets import secret_headers
from evalfw.core.text import as_text
from evalfw.core.values import MOST_OUTPUT_BYTES
from evalfw.pieces.targets.app import APP_GIVES, AppResults, AppSettings
from evalfw.pieces.targets.replies import chunks_in, is_stream, result_in
from evalfw.pieces.targets.templates import columns_in, fill, input_for


class HttpTarget:
    class Settings(AppSettings):
        url: str
        method: Literal["POST", "GET"] = "POST"
        body: dict[str, Any] = Field(default_factory=lambda: {"input": "{input}"})
        """With GET, these are the query's parameters."""
        headers: dict[str, str] = Field(default_factory=dict)
        headers_env: dict[str, str] = Field(default_factory=dict)
        query_env: dict[str, str] = Field(default_factory=dict)
        api_key_env: str | None = None
        ca_bundle: str | None = None

    gives = APP_GIVES

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._results = AppResults(settings, resources)
        self.reads = columns_in(settings.body, "target.body")
        self._headers = settings.headers | secret_headers(settings.headers_env, "target.headers_env")
        self._query = secret_headers(settings.query_env, "target.query_env")
        if settings.api_key_env:
            [key] = secret_headers({"api_key_env": settings.api_key_env}, "target").values()
            self._headers["Authorization"] = f"Bearer {key}"

    async def __aenter__(self) -> Self:
        self._session = open_session(self._settings.url, self._headers, self._settings.ca_bundle)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def run(self, case: Case) -> Output:
        body = fill(self._settings.body, case, input_for(case, self.reads))
        status, content_type, text = await self._answer_to(body)
        if status == 401:
            raise Outage(f"The target at {self._settings.url} refused access. Check target.api_key_env or headers_env.")
        if status >= 300:
            raise RuntimeError(f"HTTP {status}: {excerpt(text, 400)}")
        if is_stream(content_type):
            return self._results.read_chunks(chunks_in(text, content_type), case.input)
        return self._results.read(result_in(text, content_type), case.input)

    async def _answer_to(self, body: dict[str, Any]) -> tuple[int, str, str]:
        """The status, the type and the text of the first reply that does not ask us to wait."""
        settings = self._settings
        sent: dict[str, Any] = {"data": to_json(body), "params": self._query}
        if settings.method == "GET":
            sent = {"params": {name: as_text(value) for name, value in body.items()} | self._query}
        while True:
            try:
                async with self._session.request(settings.method, settings.url, allow_redirects=False, **sent) as reply:
                    content = await read_body(reply, MOST_OUTPUT_BYTES)
            except aiohttp.ClientConnectorError as error:
                raise Outage(f"The target at {settings.url} cannot be reached: {error}") from None
            wait_s = retry_after_s(reply.headers)
            is_busy = reply.status == 429 or (reply.status == 503 and wait_s is not None)
            if not is_busy:
                return reply.status, reply.content_type, content.decode(reply.charset or "utf-8", errors="replace")
            await asyncio.sleep(max(0.05, wait_s or 1))
