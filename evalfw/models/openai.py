"""The OpenAI chat wire format, which vLLM, Ollama, DeepSeek, OpenRouter and many others also speak."""

from collections.abc import Set
from typing import Any, Literal, Self

import aiohttp
from pydantic import Field
from pydantic_core import from_json, to_json
from yarl import URL

from evalfw.errors import ConfigError, Outage, describe
from evalfw.http import open_session
from evalfw.models.faults import Rejected, Unavailable, classify
from evalfw.models.forecast import guess_tokens
from evalfw.protocols import Reply, Request, Resources
from evalfw.records import Usage
from evalfw.secrets import read_secret, secret_headers
from evalfw.settings import ModelSettings

_SHORTEST_CUT = 1024


class OpenAIModel:
    class Settings(ModelSettings):
        base_url: str
        headers_env: dict[str, str] = Field(default_factory=dict)
        ca_bundle: str | None = None

    small = False

    def __init__(self, settings: Settings, resources: Resources) -> None:
        base = URL(settings.base_url)
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base.with_path(f"{path}/chat/completions").with_query(base.query)
        self.endpoint = str(self._url)
        self._settings = settings
        self._key = resources.key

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
        self._session = open_session(self.endpoint, headers, settings.ca_bundle)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def complete(self, request: Request, unsupported: Set[str]) -> Reply:
        body, features = self._body(request, unsupported)
        try:
            async with self._session.post(self._url, data=to_json(body), allow_redirects=False) as response:
                content = await response.read()
        except aiohttp.ClientSSLError as error:
            raise Outage(f"{error}. For a private CA, set model.ca_bundle or SSL_CERT_FILE.") from None
        except aiohttp.ClientError as error:
            raise Unavailable(describe(error)) from None
        status = response.status
        if status == 200:
            try:
                return self._whole(request, _reply(from_json(content), self._settings.name))
            except ValueError, LookupError, TypeError, AttributeError:
                status = _status_in(content)
        text = content.decode(errors="replace")
        raise classify(status, text, response.headers, features, self._settings.api_key_env)

    def _whole(self, request: Request, reply: Reply) -> Reply:
        """Ollama cuts the start off a prompt that is too long, which is where the rubric is, and does not say so."""
        if self._settings.provider == "ollama" and reply.usage:
            read, sent = reply.usage.input_tokens, guess_tokens(request)
            if read >= _SHORTEST_CUT and (read < 0.6 * sent or read.bit_count() == 1):
                raise Rejected(f"Ollama read only {read:,} of about {sent:,} tokens; raise OLLAMA_CONTEXT_LENGTH")
        return reply

    def _body(self, request: Request, unsupported: Set[str]) -> tuple[dict[str, Any], set[str]]:
        """The request, and the optional features that it uses."""
        params = {"temperature": 0, **self._settings.params}
        body = {name: value for name, value in params.items() if value is not None and name not in unsupported}
        features = {"temperature", "max_tokens"} & body.keys()
        if "max_tokens" in unsupported:  # Reasoning models know it by another name.
            body["max_completion_tokens"] = params["max_tokens"]
        body["model"] = self._settings.name
        body["messages"] = [
            {"role": "system", "content": request.instructions},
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


def _reply(completion: dict[str, Any], asked_model: str) -> Reply:
    choice = completion["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    if finish in ("error", "insufficient_system_resource"):
        raise Unavailable(f"the provider broke off its reply: {choice.get('error') or finish}")
    if finish == "content_filter":
        raise Rejected("the provider's content filter withheld the reply")
    stop: Literal["complete", "cut_off", "refused"]
    stop = "refused" if message.get("refusal") else "cut_off" if finish == "length" else "complete"
    text = message.get("refusal") or message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    usage = None
    if (counts := completion.get("usage")) and counts.get("prompt_tokens"):
        cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
        usage = Usage(counts["prompt_tokens"], counts.get("completion_tokens") or 0, cached or 0)
    return Reply(text, completion.get("model") or asked_model, usage, stop)


def _status_in(content: bytes) -> int:
    """OpenRouter and other gateways report a late error in the body of a 200."""
    try:
        return int(from_json(content)["error"]["code"])
    except ValueError, LookupError, TypeError:
        return 502
