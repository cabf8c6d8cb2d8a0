"""OpenAI's batch API. Requests go up as a file of JSON lines, and results come back as two more."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from io import BytesIO
from typing import Any, Protocol

import aiohttp
from pydantic_core import from_json, to_json

from evalfw.core.batches import BatchResult, BatchStatus, NoRoom, NotFound, NotRun
from evalfw.core.errors import describe
from evalfw.core.faults import MOST_REPLY_BYTES, BadRequest, Unavailable, classify
from evalfw.core.http import read_body
from evalfw.core.masking import excerpt
from evalfw.core.protocols import Reply, Request
from evalfw.core.settings import ModelSettings
from evalfw.pieces.models.completions import BAD_GATEWAY, MALFORMED, chat_completion_reply

PROVIDERS = (None, "openai")
"""A preset with no provider may point at any server, so that server is asked."""
_ENDPOINT = "/v1/chat/completions"
_TOKEN_KEY = "evalfw"
_ENDINGS = ("completed", "failed", "expired", "cancelled")
_QUEUE_IS_FULL = "token_limit_exceeded"
_CLOCKS_MAY_DIFFER_S = 86_400

type Json = dict[str, Any]
type BodyBuilder = Callable[[Request, Set[str]], tuple[Json, set[str]]]


class Connection(Protocol):
    def __call__(
        self, method: str, path: str, query: Mapping[str, str], **options: Any
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]: ...


class OpenAIBatches:
    def __init__(self, settings: ModelSettings, body_of: BodyBuilder, connection: Connection) -> None:
        self._settings = settings
        self._body_of = body_of
        self._connection = connection

    async def check(self) -> None:
        async with self._request("GET", "batches", {"limit": "1"}) as response:
            content = await read_body(response, MOST_REPLY_BYTES)
        try:
            list(from_json(content)["data"])
        except MALFORMED:
            raise NotFound("it gave no list of batches") from None

    def encode(self, token: str, key: str, request: Request, unsupported: Set[str]) -> bytes:
        body, _ = self._body_of(request, unsupported)
        body.pop("service_tier", None)  # A batch is a tier of its own.
        return to_json({"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": body}) + b"\n"

    async def submit(self, token: str, requests: Sequence[bytes]) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", BytesIO(b"".join(requests)), filename=_file_name(token))
        upload = form()
        async with self._json("POST", "files", data=upload, headers={"Content-Type": upload.content_type}) as file:
            batch = {"input_file_id": file["id"], "endpoint": _ENDPOINT, "completion_window": "24h"}
        async with self._json("POST", "batches", data=to_json(batch | {"metadata": {_TOKEN_KEY: token}})) as created:
            return str(created["id"])

    async def find(self, token: str, sent: float, size: int) -> BatchStatus | None:
        query = {"limit": "100"}
        while True:  # The newest come first.
            async with self._json("GET", "batches", query) as page:
                for batch in page["data"]:
                    if (batch.get("metadata") or {}).get(_TOKEN_KEY) == token:
                        return _status_of(batch)
                if not page.get("has_more") or page["data"][-1]["created_at"] < sent - _CLOCKS_MAY_DIFFER_S:
                    return None
                query["after"] = page["data"][-1]["id"]

    async def status(self, batch_id: str) -> BatchStatus:
        async with self._json("GET", f"batches/{batch_id}") as batch:
            return _status_of(batch)

    async def cancel(self, batch_id: str) -> None:
        async with self._request("POST", f"batches/{batch_id}/cancel"):
            pass

    async def results(self, batch_id: str) -> AsyncIterator[BatchResult]:
        async with self._json("GET", f"batches/{batch_id}") as batch:
            file_ids = _files_of(batch, "output_file_id", "error_file_id")
            if batch["status"] == "failed" and not file_ids:
                said = excerpt(to_json(batch.get("errors")).decode(), 400)
                raise NoRoom(said) if _QUEUE_IS_FULL in said else BadRequest(said)
        for file_id in file_ids:
            async with self._request("GET", f"files/{file_id}/content") as response:
                while line := await response.content.readline(max_line_length=MOST_REPLY_BYTES):
                    if result := self._result(line):
                        yield result

    async def discard(self, token: str, batch_id: str | None) -> None:
        if batch_id:
            async with self._json("GET", f"batches/{batch_id}") as batch:
                file_ids = _files_of(batch, "input_file_id", "output_file_id", "error_file_id")
        else:
            async with self._json("GET", "files", {"purpose": "batch"}) as files:
                file_ids = [file["id"] for file in files["data"] if file["filename"] == _file_name(token)]
        for file_id in file_ids:
            with suppress(NotFound):
                async with self._request("DELETE", f"files/{file_id}"):
                    pass

    def _result(self, line: bytes) -> BatchResult | None:
        """An unreadable line is left out, and shows in the count of results."""
        try:
            result = from_json(line)
            return BatchResult(result["custom_id"], self._outcome(result.get("response"), result.get("error")))
        except MALFORMED:
            return None

    def _outcome(self, response: Json | None, error: Json | None) -> Reply | Exception:
        if not response:
            said = excerpt(to_json(error).decode(), 400)
            if error and error.get("code") in ("batch_expired", "batch_cancelled"):
                return NotRun(said)
            return Unavailable(said)
        status = response["status_code"]
        if status == 200:
            with suppress(*MALFORMED):
                return chat_completion_reply(response["body"], self._settings.name)
        return self._fault(BAD_GATEWAY if status == 200 else status, to_json(response.get("body")), {})

    @asynccontextmanager
    async def _json(
        self, method: str, path: str, query: Mapping[str, str] | None = None, **options: Any
    ) -> AsyncIterator[Json]:
        """The reply is read inside the block, so that one of another shape counts as a passing fault."""
        async with self._request(method, path, query, **options) as response:
            content = await read_body(response, MOST_REPLY_BYTES)
        try:
            yield from_json(content)
        except MALFORMED as error:
            raise Unavailable(f"the reply from /{path} is unreadable: {describe(error)}") from None

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._connection(method, path, query or {}, **options) as response:
            if 200 <= response.status < 300:
                yield response
                return
            content = await read_body(response, MOST_REPLY_BYTES)
        if response.status in (404, 405, 501):
            raise NotFound(f"HTTP {response.status} from /{path}")
        if response.status == 413 or _QUEUE_IS_FULL.encode() in content:
            raise NoRoom(f"HTTP {response.status}: {excerpt(content.decode(errors='replace'), 400)}")
        # After any 5xx the step may have been done, even if its headers advise against a retry.
        raise self._fault(response.status, content, response.headers if response.status < 500 else {})

    def _fault(self, status: int, content: bytes, headers: Mapping[str, str]) -> Exception:
        return classify(status, content.decode(errors="replace"), headers, set(), self._settings.api_key_env)


def _file_name(token: str) -> str:
    return f"evalfw-{token}.jsonl"


def _files_of(batch: Json, *roles: str) -> list[str]:
    return [batch[role] for role in roles if batch.get(role)]


def _status_of(batch: Json) -> BatchStatus:
    counts = batch.get("request_counts") or {}
    return BatchStatus(
        id=batch["id"],
        has_ended=batch["status"] in _ENDINGS,
        finished=counts.get("completed", 0) + counts.get("failed", 0),
        answered=counts.get("completed", 0),
        is_cancelled=batch["status"] == "cancelled",
    )
