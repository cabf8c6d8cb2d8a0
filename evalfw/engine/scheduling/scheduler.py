"""Stands in front of every model: answers from the cache, or tries until a reply is a verdict."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

from pydantic_core import to_json

from evalfw.core.errors import Outage
from evalfw.core.faults import ModelError, Rejected, Unreadable
from evalfw.core.masking import current_masker, redact
from evalfw.core.protocols import Reply, Request
from evalfw.core.records import Call, Failure, Verdict
from evalfw.core.text import digest, well_formed
from evalfw.core.traits import ModelTraits
from evalfw.engine.scheduling.endpoint import Attempts, Endpoint
from evalfw.engine.scheduling.forecast import DryRun, guess_tokens
from evalfw.engine.scheduling.retries import Retrier

type Reader = Callable[[str], Verdict]
type Answerer = Callable[[str, Request, Reader], Awaitable[Verdict | Failure]]

_instructions_digest = lru_cache(maxsize=1024)(digest)


class Cache(Protocol):
    def cached_reply(self, key: str) -> Reply | None: ...
    def cache_reply(self, key: str, reply: Reply) -> None: ...


class Scheduler:
    def __init__(self, endpoint: Endpoint, cache: Cache | None) -> None:
        self.endpoint = endpoint
        self.settings = settings = endpoint.settings
        self.small = endpoint.model.small
        self.batch_api = ModelTraits.of(endpoint.model).batch_api
        self.answers_from_batches: Answerer | None = None
        """In a run that uses batches, it is asked first."""
        self._dry_run: DryRun | None = None
        self.retrier = Retrier(endpoint)
        self._cache = cache
        self.identity = digest([settings.type, endpoint.model.endpoint, settings.name, sorted(settings.params.items())])
        self._in_flight: dict[str, asyncio.Event] = {}

    @contextmanager
    def sending_nothing(self) -> Iterator[DryRun]:
        """Meanwhile, requests are only counted."""
        self._dry_run = DryRun()
        try:
            yield self._dry_run
        finally:
            self._dry_run = None

    async def ask(self, request: Request, read: Reader) -> Verdict | Failure:
        request = _masked(request)
        key = self._key(request)
        if self._dry_run:
            return self._count(request, key, self._dry_run)
        if self.answers_from_batches:
            return await self.answers_from_batches(key, request, read)
        return await self.ask_live(key, request, read, Attempts())

    async def ask_live(self, key: str, request: Request, read: Reader, attempts: Attempts) -> Verdict | Failure:
        if self._cache is None:
            return await self._call(request, read, attempts)
        while twin := self._in_flight.get(key):
            await twin.wait()
        if (cached := self._cache.cached_reply(key)) and (verdict := self.from_cache(cached, request, read)):
            return verdict
        done = self._in_flight[key] = asyncio.Event()
        try:
            result = await self._call(request, read, attempts)
            if isinstance(result, Verdict) and attempts.last_reply:
                self._cache.cache_reply(key, attempts.last_reply)
            return result
        finally:
            del self._in_flight[key]
            done.set()

    def from_cache(self, cached: Reply, request: Request, read: Reader) -> Verdict | None:
        self.retrier.known_good = request
        price_usd = self.endpoint.prices.cost_of(cached)
        call = Call(cached.model, request.instructions, request.prompt, cached.text, price_usd=price_usd)
        try:
            return with_call(read(cached.text), call)
        except ValueError:
            return None  # This judge reads replies more strictly than the one that cached this reply.

    def _key(self, request: Request) -> str:
        instructions = _instructions_digest(request.instructions)
        asked = to_json((self.identity, instructions, request.prompt, request.schema, request.choices, request.repeat))
        return hashlib.blake2b(asked, digest_size=16).hexdigest()

    def _count(self, request: Request, key: str, dry_run: DryRun) -> Failure:
        if self._cache and (cached := self._cache.cached_reply(key)):
            dry_run.hits += 1
            dry_run.cached[key] = cached
            if cached.usage:
                self.endpoint.forecaster.learn(guess_tokens(request), cached.usage)
        elif self._cache and key in dry_run.wanted:
            dry_run.hits += 1
        else:
            dry_run.wanted.add(key)
            dry_run.calls += 1
            dry_run.calls_with[request.instructions] += 1
            dry_run.guessed_tokens += guess_tokens(request)
        return Failure("This is a dry run.")

    async def _call(self, request: Request, read: Reader, attempts: Attempts) -> Verdict | Failure:
        try:
            verdict = await self._ask_until_readable(request, read, attempts)
        except Outage as outage:
            return Failure(self.endpoint.give_up(outage), self.record(request, attempts), fatal=True)
        except ModelError as error:
            return Failure(redact(str(error)), self.record(request, attempts))
        return with_call(verdict, self.record(request, attempts))

    async def _ask_until_readable(self, request: Request, read: Reader, attempts: Attempts) -> Verdict:
        for _ in range(self.settings.retries + 1):
            try:
                attempts.last_reply = await self.retrier.reply_to(request, attempts)
            except Unreadable as error:
                attempts.last_reply = Reply(error.text, self.settings.name)
                problem = str(error)
                continue
            try:
                return read_reply(attempts.last_reply, read)
            except ValueError as error:
                problem = str(error)
        raise Rejected(problem)

    def record(self, request: Request, attempts: Attempts) -> Call:
        reply = attempts.last_reply
        return Call(
            model=reply.model if reply else self.settings.name,
            instructions=request.instructions,
            prompt=request.prompt,
            reply=well_formed(reply.text) if reply else "",
            attempts=attempts.made,
            usage=attempts.usage,
            cost_usd=attempts.cost_usd,
            seconds=attempts.seconds,
            charged_usd=attempts.charged_usd,
            price_usd=self.endpoint.prices.cost_of(reply) if reply else None,
            prefix_saving_usd=attempts.prefix_saving_usd,
        )


def _masked(request: Request) -> Request:
    """No model is sent this machine's secrets."""
    prompt = current_masker().mask(request.prompt)
    return request if prompt is request.prompt else replace(request, prompt=prompt)


def with_call(verdict: Verdict, call: Call) -> Verdict:
    return Verdict(verdict.score, verdict.reasoning, verdict.grade, call, verdict.parts)


def read_reply(reply: Reply, read: Reader) -> Verdict:
    if reply.stop == "cut_off":
        raise ValueError("the reply was cut off at the token limit; raise model.params.max_tokens")
    if reply.stop == "filtered":
        raise Rejected("the provider's content filter withheld the reply")
    if reply.stop == "refused":
        raise ValueError("the model refused to judge this")
    return read(reply.text)
