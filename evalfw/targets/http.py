"""A target behind a JSON endpoint."""

import asyncio
from typing import Any, Literal, Self

import aiohttp
from pydantic import Field
from pydantic_core import from_json, to_json

from evalfw.errors import Outage
from evalfw.http import open_session
from evalfw.models.faults import retry_after_s
from evalfw.protocols import Resources
from evalfw.records import Case, Output
from evalfw.secrets import secret_headers
from evalfw.targets.answers import APP_GIVES, AppSettings, to_output
from evalfw.targets.templates import columns_in, fill
from evalfw.text import as_text


class HttpTarget:
    class Settings(AppSettings):
        url: str
        method: Literal["POST", "GET"] = "POST"
        body: dict[str, Any] = Field(default_factory=lambda: {"input": "{input}"})
        """With GET, these are the query's parameters."""
        headers: dict[str, str] = Field(default_factory=dict)
        headers_env: dict[str, str] = Field(default_factory=dict)
        api_key_env: str | None = None
        ca_bundle: str | None = None

    gives = APP_GIVES

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self.reads = columns_in(settings.body, "target.body")
        self._headers = settings.headers | secret_headers(settings.headers_env, "target.headers_env")
        if settings.api_key_env:
            [key] = secret_headers({"api_key_env": settings.api_key_env}, "target").values()
            self._headers["Authorization"] = f"Bearer {key}"

    async def __aenter__(self) -> Self:
        self._session = open_session(self._settings.url, self._headers, self._settings.ca_bundle)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def run(self, case: Case) -> Output:
        settings, body = self._settings, fill(self._settings.body, case)
        sent: dict[str, Any] = {"data": to_json(body)}
        if settings.method == "GET":
            sent = {"params": {name: as_text(value) for name, value in body.items()}}
        while True:
            try:
                async with self._session.request(settings.method, settings.url, allow_redirects=False, **sent) as reply:
                    text = await reply.text(errors="replace")
            except aiohttp.ClientConnectorError as error:
                raise Outage(f"The target at {settings.url} cannot be reached: {error}") from None
            if reply.status != 429:  # We sent too much at once, which is no fault of the answer.
                break
            await asyncio.sleep(max(0.05, retry_after_s(reply.headers) or 1))
        if reply.status == 401:
            raise Outage(f"The target at {settings.url} refused access. Check target.api_key_env or headers_env.")
        if reply.status >= 300:
            raise RuntimeError(f"HTTP {reply.status}: {text:.400}")
        try:
            result = from_json(text)
        except ValueError:
            raise ValueError(f"the reply is not JSON: {text:.200}") from None
        return to_output(result, settings)
