"""Stands in front of every model: the cache, the rate limit, deadlines, retries and validation."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from evalfw.errors import Outage
from evalfw.models.faults import BadRequest, ModelError, Rejected, Throttled, Unavailable, Unsupported
from evalfw.models.limiter import Limiter
from evalfw.models.prices import PriceList
from evalfw.protocols import Model, Reply, Request
from evalfw.records import Call, Failure, Usage, Verdict
from evalfw.secrets import redact
from evalfw.settings import ModelSettings
from evalfw.text import digest

Reader = Callable[[str], Verdict]

_FIRST_BACKOFF_S = 0.25
_LONGEST_THROTTLE_S = 300
_LOST_IN_A_ROW_IS_OUTAGE = 5


class Cache(Protocol):
    def cached_reply(self, key: str) -> Reply | None: ...
    def cache_reply(self, key: str, reply: Reply) -> None: ...


@dataclass(slots=True)
class _Attempts:
    """What has happened to one request so far."""

    made: int = 0
    unavailable: int = 0
    unreadable: int = 0
    last_reply: Reply | None = None
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = 0.0
    answers_at_first: int = 0


class Scheduler:
    def __init__(
        self, model: Model, settings: ModelSettings, limiter: Limiter, cache: Cache | None, note: Callable[[str], None]
    ) -> None:
        self.small = model.small
        self.settings = settings
        self._unsupported: set[str] = set()
        self._model = model
        self._limiter = limiter
        self._cache = cache
        self._note = note
        self._prices = PriceList(settings)
        self._identity = digest([settings.type, model.endpoint, settings.name, sorted(settings.params.items())])
        self._in_flight: dict[str, asyncio.Event] = {}
        self._answers = 0
        self._lost_in_a_row = 0
        self._throttled_since: float | None = None
        self._outage: str | None = None

    async def ask(self, request: Request, read: Reader) -> Verdict | Failure:
        if self._cache is None:
            return await self._call(request, read, _Attempts())
        key = digest([self._identity, request])
        while twin := self._in_flight.get(key):
            await twin.wait()
        if cached := self._cache.cached_reply(key):
            with suppress(ValueError):
                return replace(read(cached.text), call=self._record(request, _Attempts(last_reply=cached)))
        done = self._in_flight[key] = asyncio.Event()
        try:
            result = await self._call(request, read, attempts := _Attempts())
            if isinstance(result, Verdict) and attempts.last_reply:
                self._cache.cache_reply(key, attempts.last_reply)
            return result
        finally:
            del self._in_flight[key]
            done.set()

    async def _call(self, request: Request, read: Reader, attempts: _Attempts) -> Verdict | Failure:
        try:
            verdict = await self._retry(request, read, attempts)
        except Outage as outage:
            self._outage = self._outage or redact(f"{self.settings.label} cannot be used: {outage}")
            return Failure(self._outage, self._record(request, attempts), fatal=True)
        except ModelError as error:
            return Failure(redact(str(error)), self._record(request, attempts))
        return Verdict(verdict.score, verdict.reasoning, verdict.grade, self._record(request, attempts))

    async def _retry(self, request: Request, read: Reader, attempts: _Attempts) -> Verdict:
        retries = self.settings.retries
        while True:
            try:
                reply = await self._attempt(request, attempts)
            except (Unsupported, Throttled):
                continue  # Neither is this request's fault, so neither uses up its retries.
            except Unavailable as error:
                attempts.unavailable += 1
                if attempts.unavailable > retries:
                    raise self._lost(error, attempts) from None
                await asyncio.sleep(_FIRST_BACKOFF_S * 2 ** min(attempts.unavailable - 1, 7) * random.uniform(0.5, 1.5))
                continue
            except BadRequest as error:
                raise (error if self._answers else self._lost(error, attempts)) from None
            try:
                return _read(reply, read)
            except ValueError as problem:
                attempts.unreadable += 1
                if attempts.unreadable > retries:
                    raise Rejected(str(problem)) from None

    async def _attempt(self, request: Request, attempts: _Attempts) -> Reply:
        async with self._limiter:
            if self._outage:
                raise Outage(self._outage)
            if not attempts.made:
                attempts.answers_at_first = self._answers
            attempts.made += 1
            try:
                async with asyncio.timeout(self.settings.timeout_s):
                    reply = await self._model.complete(request, frozenset(self._unsupported))
            except TimeoutError:
                raise Unavailable(f"no reply within {self.settings.timeout_s:g} s (model.timeout_s)") from None
            except Unsupported as error:
                self._unsupported.add(error.feature)
                self._note(f"{self.settings.label} does not take {error.feature}, so it was asked without.")
                raise
            except Throttled as error:
                self._slow_down(error)
                raise
            self._limiter.answered()
        self._answers += 1
        self._lost_in_a_row = 0
        self._throttled_since = None
        cost_usd = self._prices.cost_usd(reply.usage)
        attempts.cost_usd = None if cost_usd is None or attempts.cost_usd is None else attempts.cost_usd + cost_usd
        attempts.usage += reply.usage or Usage()
        attempts.last_reply = reply
        return reply

    def _slow_down(self, error: Throttled) -> None:
        now = time.monotonic()
        self._throttled_since = self._throttled_since or now
        if now + (error.retry_after_s or 0) - self._throttled_since > _LONGEST_THROTTLE_S:
            raise Outage(f"its rate limit lets nothing through for over {_LONGEST_THROTTLE_S} s. {error}")
        self._limiter.throttled(error.retry_after_s)

    def _lost(self, error: ModelError, attempts: _Attempts) -> Exception:
        """A request is given up. If several are, with no answer to anything meanwhile, the endpoint is at fault."""
        self._lost_in_a_row += self._answers == attempts.answers_at_first
        return Outage(str(error)) if self._lost_in_a_row >= _LOST_IN_A_ROW_IS_OUTAGE else error

    def _record(self, request: Request, attempts: _Attempts) -> Call:
        reply = attempts.last_reply or Reply("", self.settings.name)
        return Call(
            reply.model,
            request.instructions,
            request.prompt,
            reply.text,
            attempts.made,
            attempts.usage,
            attempts.cost_usd,
        )


def _read(reply: Reply, read: Reader) -> Verdict:
    if reply.stop == "cut_off":
        raise ValueError("the reply was cut off at the token limit; raise model.params.max_tokens")
    if reply.stop == "refused":
        raise ValueError("the model refused to judge this")
    return read(reply.text)
