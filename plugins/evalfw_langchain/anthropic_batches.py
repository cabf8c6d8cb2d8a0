"""Anthropic's batch API, through its SDK. LangChain builds each request and reads each reply, as for a live call."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence, Set
from contextlib import aclosing, contextmanager
from functools import cached_property
from typing import Any

import anthropic
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse, MessageBatchResult
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableParallel, RunnableSequence

from evalfw.plugin import BatchResult, BatchStatus, NoRoom, NotFound, NotRun, Reply, Request, Unavailable, classify
from evalfw_langchain.chat_models import request_options

_CLOCKS_MAY_DIFFER_S = 3600
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
"""A result names its error, where a live call would have had a status."""

type CallBuilder = Callable[[Request, Set[str]], tuple[Runnable[Any, Any], list[BaseMessage], set[str]]]


class AnthropicBatches:
    """A batch has no metadata, so each `custom_id` is the request's key and then the batch's token."""

    def __init__(
        self,
        model: BaseChatModel,
        key_env: str | None,
        call_of: CallBuilder,
        reply_of: Callable[[ChatResult], Reply],
        fault_of: Callable[[Exception, set[str]], Exception],
    ) -> None:
        assert isinstance(model, ChatAnthropic)
        self._model = model
        self._key_env = key_env
        self._call_of = call_of
        self._reply_of = reply_of
        self._fault_of = fault_of
        self._betas: set[str] = set()

    @cached_property
    def _client(self) -> anthropic.AsyncClient:
        """The live calls' client limits the size of a reply. A retry of `create` could make a second batch."""
        http_client = anthropic.DefaultAioHttpClient(timeout=None)
        return self._model._async_client.with_options(http_client=http_client, max_retries=0)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.close()

    async def check(self) -> None:
        with self._faults():
            page = await self._client.messages.batches.list(limit=1)
        if not isinstance(getattr(page, "data", None), list):
            raise NotFound("it gave no list of batches")

    def encode(self, token: str, key: str, request: Request, unsupported: Set[str]) -> bytes:
        runnable, messages, _ = self._call_of(request, unsupported)
        model, options = _model_and_options(runnable)
        params = model._get_request_payload(messages, **options)
        # These two are arguments of the SDK, and not members of the request.
        params |= params.pop("extra_body", None) or {}
        self._betas.update(params.pop("betas", None) or ())
        params.pop("service_tier", None)
        return json.dumps({"custom_id": f"{key}-{token}", "params": params}, ensure_ascii=False).encode()

    async def submit(self, token: str, requests: Sequence[bytes]) -> str:
        headers = {"anthropic-beta": ",".join(sorted(self._betas))} if self._betas else None
        with self._faults():
            batches = self._client.messages.batches
            return (await batches.create(requests=list(map(json.loads, requests)), extra_headers=headers)).id

    async def find(self, token: str, sent: float, size: int) -> BatchStatus | None:
        """Any batch of that time and size may be ours. Only its results tell, and they come at its end."""
        is_undecided = False
        with self._faults():
            async for batch in self._client.messages.batches.list(limit=100):  # The newest come first.
                later_s = batch.created_at.timestamp() - sent
                if later_s < -_CLOCKS_MAY_DIFFER_S:
                    break
                if later_s > _CLOCKS_MAY_DIFFER_S or _size_of(batch) != size or batch.archived_at:
                    continue
                if batch.processing_status != "ended":
                    is_undecided = True
                elif await self._has_token(batch.id, token):
                    return _status_of(batch)
        return BatchStatus(None) if is_undecided else None

    async def status(self, batch_id: str) -> BatchStatus:
        with self._faults():
            batch = await self._client.messages.batches.retrieve(batch_id)
        return _status_of(batch)

    async def cancel(self, batch_id: str) -> None:
        with self._faults():
            await self._client.messages.batches.cancel(batch_id)

    async def results(self, batch_id: str) -> AsyncIterator[BatchResult]:
        with self._faults():
            if (await self._client.messages.batches.retrieve(batch_id)).archived_at:
                raise NotFound("its results are no longer kept")
            async with aclosing(self._lines(batch_id)) as lines:
                async for line in lines:
                    yield BatchResult(line.custom_id.partition("-")[0], self._outcome(line.result))

    async def discard(self, token: str, batch_id: str | None) -> None:
        if batch_id:
            with self._faults():
                await self._client.messages.batches.delete(batch_id)

    async def _has_token(self, batch_id: str, token: str) -> bool:
        async with aclosing(self._lines(batch_id)) as lines:
            async for line in lines:
                return line.custom_id.endswith(f"-{token}")
        return False

    async def _lines(self, batch_id: str) -> AsyncGenerator[MessageBatchIndividualResponse]:
        lines = await self._client.messages.batches.results(batch_id)
        try:
            async for line in lines:
                yield line
        finally:
            await lines.close()

    def _outcome(self, result: MessageBatchResult) -> Reply | Exception:
        if result.type == "succeeded":
            return self._reply_of(self._model._format_output(result.message))
        if result.type == "errored":
            status = _STATUSES.get(result.error.error.type, 500)
            return classify(status, result.error.to_json(warnings=False), {}, set(), self._key_env)
        return NotRun(f"its batch {'expired' if result.type == 'expired' else 'was cancelled'} first")

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except NotFound:
            raise
        except Exception as error:
            status = getattr(error, "status_code", None)
            if status in (404, 405, 501):
                raise NotFound(f"HTTP {status}") from error
            if status == 413:
                raise NoRoom(str(error)) from error
            if status and status >= 500:  # The step may have been done, even if its headers advise against a retry.
                raise Unavailable(str(error)) from error
            raise self._fault_of(error, set()) from error


def _status_of(batch: MessageBatch) -> BatchStatus:
    counts = batch.request_counts
    has_ended = batch.processing_status == "ended"
    return BatchStatus(batch.id, has_ended, answered=counts.succeeded, is_cancelled=counts.canceled > 0)


def _size_of(batch: MessageBatch) -> int:
    counts = batch.request_counts
    return counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired


def _model_and_options(runnable: Runnable[Any, Any]) -> tuple[ChatAnthropic, dict[str, Any]]:
    """The chat model inside a structured output, and what was bound to it."""
    options: dict[str, Any] = {}
    while not isinstance(runnable, ChatAnthropic):
        if isinstance(runnable, RunnableBinding):
            options = {**runnable.kwargs, **options}
            runnable = runnable.bound
        elif isinstance(runnable, RunnableSequence):
            runnable = runnable.first
        else:
            assert isinstance(runnable, RunnableParallel)
            runnable = runnable.steps__["raw"]
    return runnable, request_options(options)
