"""The model adapter for every LangChain chat model, through its structured output."""

import json
import socket
from collections.abc import Iterator, Set
from typing import Any, Self

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence
from langsmith import tracing_context

from evalfw.plugin import (
    REPLY_LIMIT,
    SYSTEM_ROLE,
    Outage,
    Reply,
    Request,
    Resources,
    Stop,
    TooLarge,
    Unavailable,
    Unreachable,
    Unsupported,
    billed_in,
    chat_completion_reply,
    classify,
    describe,
    digest,
    prefix_marker,
)
from evalfw_langchain.chat_models import CUSTOM, LangChainSettings, address_of, chat_model, request_options, require_key
from evalfw_langchain.client import bounded_client
from evalfw_langchain.steps import usage_of

_WITH_AIOHTTP_CLIENT = ("openai", "anthropic")
_STOPS: dict[Stop, set[str]] = {
    "filtered": {
        *("content_filter", "content_filtered", "guardrail_intervened"),
        *("safety", "prohibited_content", "blocklist", "spii", "recitation"),
    },
    "refused": {"refusal", "schema_enforcement_failed"},
    "cut_off": {"length", "max_tokens", "max_output_tokens", "incomplete", "model_context_window_exceeded"},
}
# Retrying is the scheduler's work. To Google's client, 0 means its own default, and 1 means one attempt.
_NO_RETRIES = {"openai": 0, "azure_openai": 0, "anthropic": 0, "google_genai": 1}
_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


class LangChainModel:
    Settings = LangChainSettings
    small = False

    def __init__(self, settings: LangChainSettings, resources: Resources) -> None:
        self._settings = settings
        self._structured: dict[tuple[int, Set[str]], tuple[Runnable[Any, Any], set[str]]] = {}
        self._schemas: list[object] = []
        """Those whose ids are in `_structured`. They are kept, so that no other schema gets one of these ids."""
        self._extra: dict[str, Any] = {"cache": False}
        if settings.provider in _NO_RETRIES:
            self._extra["max_retries"] = _NO_RETRIES[settings.provider]
        self.limits_replies = settings.provider in _WITH_AIOHTTP_CLIENT
        if settings.provider in _WITH_AIOHTTP_CLIENT:
            self._extra["http_async_client"] = bounded_client(str(settings.provider))
        if settings.provider == "openai":
            self._extra["http_socket_options"] = ()  # They are for its own client, and it warns of them.
        self._plain = chat_model(settings, without={"temperature"}, **self._extra)
        self.endpoint = address_of(self._plain)
        self.batch_api = None
        if settings.provider == "anthropic":
            from evalfw_langchain.anthropic_batches import AnthropicBatches  # It loads Anthropic's SDK.

            self.batch_api = AnthropicBatches(
                self._plain,
                settings.api_key_env,
                call_of=self._call,
                reply_of=lambda result: _reply(_message_in(result), settings.name),
                fault_of=self._fault,
            )
        if settings.provider == CUSTOM:
            self.endpoint += f" {digest(repr(self._plain._identifying_params))}"
        self._profile: dict[str, Any] = dict(self._plain.profile or {})
        self._marker = prefix_marker(settings, _min_cached_tokens(self._profile))
        self.prefix_cache = self._marker.cache
        if self._profile.get("temperature") is False:
            resources.note(f"{settings.label} does not take temperature, so it was asked without it.")

    async def __aenter__(self) -> Self:
        require_key(self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        if client := self._extra.get("http_async_client"):
            await client.aclose()
        if self.batch_api:
            await self.batch_api.close()

    def _call(self, request: Request, unsupported: Set[str]) -> tuple[Runnable[Any, Any], list[BaseMessage], set[str]]:
        """What to invoke, with which messages, and the optional features that this uses."""
        key = (id(request.schema), unsupported)
        if key not in self._structured:
            self._schemas.append(request.schema)
            self._structured[key] = self._structure(dict(request.schema or {}), unsupported)
        runnable, features = self._structured[key]
        messages: list[BaseMessage] = [HumanMessage(f"{request.instructions}\n\n{request.prompt}")]
        if SYSTEM_ROLE not in unsupported:
            marks = self._marker.marks(request, unsupported)
            messages = [SystemMessage(marks.system), HumanMessage(request.prompt)]
            features = features | {SYSTEM_ROLE, *marks.features}
            if marks.params:
                runnable = runnable.bind(**marks.params)
        if request.max_tokens:
            runnable = runnable.bind(max_tokens=request.max_tokens)
            features = features | {REPLY_LIMIT}
        return runnable, messages, features

    async def complete(self, request: Request, unsupported: Set[str]) -> Reply:
        runnable, messages, features = self._call(request, unsupported)
        try:
            message = await _invoke(runnable, messages)
        except Exception as error:
            # OpenAI's SDK raises on a reply that is cut off or filtered.
            if completion := getattr(error, "completion", None):
                return chat_completion_reply(completion.model_dump(), self._settings.name)
            raise self._fault(error, features) from error
        return _reply(message, self._settings.name)

    def _structure(self, schema: dict[str, Any], unsupported: Set[str]) -> tuple[Runnable[Any, Any], set[str]]:
        """A runnable that gives the raw message, since LangChain's parsers repair broken JSON; and what it uses."""
        model: BaseChatModel = self._plain
        features: set[str] = set()
        if (
            self._settings.provider != CUSTOM
            and self._profile.get("temperature", True)
            and "temperature" not in unsupported
            and "thinking" not in self._settings.params
        ):
            model = chat_model(self._settings, temperature=0, **self._extra)
            features.add("temperature")
        options: dict[str, Any] = {}
        kind = model._llm_type
        if kind.endswith(("openai-chat", "anthropic-chat")):
            # Some of Anthropic's models take a schema although their profile says not, and a refusal is free.
            is_said_not_to = self._profile.get("structured_output") is False and "openai" in kind
            if "json_schema" in unsupported or is_said_not_to:
                options = {"method": "function_calling"}
            else:
                options = {"method": "json_schema", **({"strict": True} if "openai" in kind else {})}
                features.add("json_schema")
        schema |= {"title": "verdict", "description": "The reasoning, and then the answer."}
        try:
            parsing = model.with_structured_output(schema, **options)
        except NotImplementedError:
            return model, features  # The instructions ask for the same JSON.
        if isinstance(parsing, RunnableSequence) and not parsing.middle:
            return parsing.first, features
        return model.with_structured_output(schema, include_raw=True, **options), features

    def _fault(self, error: Exception, features: set[str]) -> Exception:
        causes = list(_causes(error))
        if too_large := next((cause for cause in causes if isinstance(cause, TooLarge)), None):
            return too_large
        response = getattr(error, "response", None)
        key_env = self._settings.api_key_env
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 300:
            body = getattr(error, "body", None)
            said = json.dumps(body, default=str) if isinstance(body, dict | list) else str(error)
            return classify(status, said, getattr(response, "headers", {}), features, key_env)
        match error:
            case exceptions.ModelRateLimitError():  # Google's has no status, and its wait is in the text.
                return classify(429, describe(error), {}, features, key_env)
            case exceptions.ModelAuthenticationError() | exceptions.ModelNotFoundError():
                return Outage(describe(error))
            case ValueError() if "temperature" in features and "temperature" in str(error):
                return Unsupported("temperature")
            case exceptions.ModelError() if not error.is_retryable:
                return classify(400, describe(error), {}, features, key_env)
        if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes):
            return Unreachable(describe(error))
        return Unavailable(describe(error))


def _min_cached_tokens(profile: dict[str, Any]) -> int | None:
    match profile:
        case {"cache": {"explicit": {"min_tokens": int(tokens)}}}:
            return tokens
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The SDKs wrap what went wrong in errors of their own."""
    while error is not None:
        yield error
        error = error.__cause__


async def _invoke(runnable: Runnable[Any, Any], messages: list[BaseMessage]) -> Any:
    """The raw message, with no callbacks: a judge's calls must not follow an ambient LANGSMITH_TRACING."""
    if isinstance(runnable, RunnableBinding) and isinstance(runnable.bound, BaseChatModel):
        # The one method that every chat model implements. What `ainvoke` wraps it in costs a quarter of the call.
        return _message_in(await runnable.bound._agenerate(messages, **request_options(runnable.kwargs)))
    with tracing_context(enabled=False):
        answer = await runnable.ainvoke(messages, {"callbacks": []})
    return answer["raw"] if isinstance(answer, dict) else answer


def _message_in(result: ChatResult) -> Any:
    [generation] = result.generations
    generation.message.response_metadata |= (result.llm_output or {}) | (generation.generation_info or {})
    return generation.message


def _reply(message: AIMessage, asked_model: str) -> Reply:
    about = message.response_metadata
    reasons = {str(about[key]).lower() for key in _STOP_KEYS if key in about}
    refusal = message.additional_kwargs.get("refusal")
    stop: Stop = "refused" if refusal else next((each for each in _STOPS if reasons & _STOPS[each]), "complete")
    if message.tool_calls:
        text = json.dumps(message.tool_calls[0]["args"], ensure_ascii=False)
    elif message.invalid_tool_calls:
        text = message.invalid_tool_calls[0]["args"] or ""
    else:
        text = refusal or str(message.text)
    return Reply(
        text=text,
        model=about.get("model_name") or about.get("model") or asked_model,
        usage=usage_of(message),
        stop=stop,
        billed_usd=billed_in(about.get("token_usage") or {}),
        service_tier=about.get("service_tier"),
    )
