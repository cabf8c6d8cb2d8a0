"""The OpenAI chat wire format, which vLLM, Ollama, DeepSeek, OpenRouter and many others also speak."""

from collections.abc import AsyncIterator, Mapping, Set
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import aiohttp
from pydantic import Field
from pydantic_core import from_json, to_json
from yarl import URL

from evalfw.core.errors import ConfigError, Outage, describe
from evalfw.core.faults import (
    MOST_REPLY_BYTES,
    PREFIX_MARKS,
    REPLY_LIMIT,
    SYSTEM_ROLE,
    Rejected,
    SendAgain,
    Unavailable,
    Unreachable,
    Unsupported,
    classify,
)
from evalfw.core.http import open_session, read_body
from evalfw.core.protocols import Reply, Request, Resources
from evalfw.core.secrets import read_secret, secret_headers
from evalfw.core.settings import ModelSettings
from evalfw.pieces.models import ollama, openai_batches
from evalfw.pieces.models.completions import BAD_GATEWAY, MALFORMED, chat_completion_reply
from evalfw.pieces.models.prefix_marks import prefix_marker


class OpenAIModel:
    class Settings(ModelSettings):
        base_url: str
        headers_env: dict[str, str] = Field(default_factory=dict)
        query_env: dict[str, str] = Field(default_factory=dict)
        ca_bundle: str | None = None

    small = False
    limits_replies = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        base = URL(settings.base_url)
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base.with_path(f"{path}/chat/completions").with_query(base.query)
        self.endpoint = str(self._url)
        self._settings = settings
        if settings.provider in openai_batches.PROVIDERS:
            self.batch_api = openai_batches.OpenAIBatches(settings, self._body, self._request_beside)
        self._key = resources.key
        self._is_ollama = settings.provider == "ollama"
        self._marker = prefix_marker(settings)
        self.prefix_cache = self._marker.cache

    async def __aenter__(self) -> Self:
        settings = self._settings
        headers = secret_headers(settings.headers_env, f"{self._key}.headers_env")
        if key := settings.api_key_env and read_secret(settings.api_key_env):
            headers["Authorization"] = f"Bearer {key}"
        elif settings.api_key_env and self._url.scheme == "https":  # A server on plain http is the user's own.
            raise ConfigError(
                f"{settings.label} needs a key: set the environment variable {settings.api_key_env}. "
                f"For a server that takes none, set {self._key}.api_key_env=null. model=local needs no key."
            )
        self._query = secret_headers(settings.query_env, f"{self._key}.query_env") or None
        self._session = open_session(self.endpoint, headers, settings.ca_bundle)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def complete(self, request: Request, unsupported: Set[str]) -> Reply:
        if self._is_ollama:  # It may serve a model under the name of one of OpenAI's.
            unsupported = unsupported | {PREFIX_MARKS}
        body, features = self._body(request, unsupported)
        if self._is_ollama and ollama.NATIVE_API not in unsupported:
            return await self._ask_ollama(ollama.native_body(body, request), features)
        completion = await self._post(self._url, body, features)
        try:
            reply = chat_completion_reply(completion, self._settings.name)
        except MALFORMED:
            raise self._fault(_status_in(completion), to_json(completion), {}, features) from None
        if self._is_ollama or completion.get("system_fingerprint") == ollama.FINGERPRINT:
            self._refuse_if_cut(request, reply, can_ask_again=ollama.NATIVE_API not in unsupported)
        return reply

    async def _ask_ollama(self, body: dict[str, Any], features: set[str]) -> Reply:
        root = self._url.path.removesuffix("/chat/completions").removesuffix("/v1")
        url = self._url.with_path(f"{root}/api/chat").with_query(self._url.query)
        try:
            answer = await self._post(url, body, features | {ollama.NATIVE_API})
        except Rejected as error:
            raise Rejected(f"{error}; raise model.params.num_ctx") from None
        try:
            return ollama.native_reply(answer)
        except LookupError, TypeError, AttributeError:
            raise Unsupported(ollama.NATIVE_API) from None

    def _refuse_if_cut(self, request: Request, reply: Reply, can_ask_again: bool) -> None:
        self._is_ollama = True
        sent_bytes = len(request.instructions.encode()) + len(request.prompt.encode())
        if can_ask_again and sent_bytes > ollama.SMALLEST_WINDOW // 2:
            raise SendAgain("only its own API says whether it read all of the prompt")
        if reply.usage and ollama.looks_cut(reply.usage.input_tokens, sent_bytes):
            raise Rejected(f"Ollama read only {reply.usage.input_tokens:,} tokens; raise OLLAMA_CONTEXT_LENGTH")

    async def _post(self, url: URL, body: dict[str, Any], features: set[str]) -> Any:
        """The JSON of a reply with status 200."""
        sending = self._session.post(url, data=to_json(body), params=self._query, allow_redirects=False)
        try:
            async with sending as response:
                content = await read_body(response, MOST_REPLY_BYTES)
        except aiohttp.ClientError as error:
            raise _network_fault(error) from None
        if response.status == 200:
            with suppress(ValueError):
                return from_json(content)
        if ollama.NATIVE_API in features and response.status in (404, 405) and b"model" not in content:
            raise Unsupported(ollama.NATIVE_API)
        status = BAD_GATEWAY if response.status == 200 else response.status
        raise self._fault(status, content, response.headers, features)

    @asynccontextmanager
    async def _request_beside(
        self, method: str, path: str, query: Mapping[str, str], **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """To another path of the same API, such as `batches`."""
        url = self._url.with_path(self._url.path.removesuffix("chat/completions") + path).with_query(self._url.query)
        params = {**(self._query or {}), **query}
        try:
            async with self._session.request(method, url, params=params, allow_redirects=False, **options) as response:
                yield response
        except aiohttp.ClientError as error:
            raise _network_fault(error) from None

    def _fault(self, status: int, content: bytes, headers: Mapping[str, str], features: set[str]) -> Exception:
        return classify(status, content.decode(errors="replace"), headers, features, self._settings.api_key_env)

    def _body(self, request: Request, unsupported: Set[str]) -> tuple[dict[str, Any], set[str]]:
        """The request, and the optional features that it uses."""
        params = {"temperature": 0, **self._settings.params}
        if request.max_tokens:
            params["max_completion_tokens" if "max_completion_tokens" in params else "max_tokens"] = request.max_tokens
        body = {name: value for name, value in params.items() if value is not None and name not in unsupported}
        features = {"temperature", "max_tokens", "enable_thinking"} & body.keys()
        if request.max_tokens:
            features.add(REPLY_LIMIT)
        if "max_tokens" in unsupported and params.get("max_tokens"):  # Reasoning models know it by another name.
            body["max_completion_tokens"] = params["max_tokens"]
        body["model"] = self._settings.name
        if SYSTEM_ROLE in unsupported:
            body["messages"] = [{"role": "user", "content": f"{request.instructions}\n\n{request.prompt}"}]
        else:
            marks = self._marker.marks(request, unsupported)
            features |= {SYSTEM_ROLE, *marks.features}
            body |= marks.params
            body["messages"] = [
                {"role": "system", "content": marks.system},
                {"role": "user", "content": request.prompt},
            ]
        if "json_schema" not in unsupported:
            features.add("json_schema")
            schema = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_mode" not in unsupported:
            features.add("json_mode")
            body["response_format"] = {"type": "json_object"}
        return body, features


def _network_fault(error: aiohttp.ClientError) -> Exception:
    if isinstance(error, aiohttp.ClientSSLError):
        return Outage(f"{error}. For a private CA, set model.ca_bundle or SSL_CERT_FILE.")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Unreachable(describe(error))
    return Unavailable(describe(error))


def _status_in(completion: Any) -> int:
    """OpenRouter and other gateways report a late error in the body of a 200."""
    try:
        return int(completion["error"]["code"])
    except ValueError, LookupError, TypeError:
        return BAD_GATEWAY
