"""Decides whether a provider should cache a request's instructions, and lets one call put them there for the rest."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from evalfw.core.prefix_cache import PrefixCache
from evalfw.core.protocols import Request
from evalfw.core.records import NO_USAGE, Usage
from evalfw.engine.scheduling.forecast import Forecaster, guess_text_tokens

LONGEST_WARM_UP_S = 10.0
"""A prefix is cached once a reply begins, so a call that takes longer has most likely done its part, or hangs."""
_PREFIXES_KEPT = 1024


@dataclass
class _Prefix:
    """Times are on the monotonic clock."""

    last_asked: float | None = None
    warm_until: float = -math.inf
    warming: asyncio.Event | None = None
    """Is set when the call that is warming the cache ends, in whatever way."""

    @property
    def is_warm(self) -> bool:
        return time.monotonic() < self.warm_until


class Prefixes:
    """What one model's prefix cache is likely to hold."""

    def __init__(self, cache: PrefixCache | None, *, is_live: bool) -> None:
        self.cache = cache
        self.expects_several_cases = False
        self._is_live = is_live
        self._prefix_of = lru_cache(_PREFIXES_KEPT)(lambda _instructions: _Prefix())

    def planned(self, request: Request) -> Request:
        """A write that nobody reads is a loss. We expect a reader if the last request came soon enough to be one."""
        if not (self.cache and self.cache.charges_for_writes and self.cache.may_hold(request)):
            return request
        prefix, now = self._prefix_of(request.instructions), time.monotonic()
        if prefix.last_asked is None:
            will_be_read = self.expects_several_cases
        else:
            will_be_read = now - prefix.last_asked < self.cache.lifetime_s
        prefix.last_asked = now
        return request if will_be_read else replace(request, is_one_off=True)

    def warmed_for(self, request: Request) -> AbstractAsyncContextManager[None]:
        """Surrounds an attempt. While the cache is cold, one goes ahead; if that one fails, another takes its place."""
        if self._is_live or request.is_one_off or not (self.cache and self.cache.may_hold(request)):
            return nullcontext()
        return self._warmed(self._prefix_of(request.instructions), self.cache.lifetime_s)

    @asynccontextmanager
    async def _warmed(self, prefix: _Prefix, lifetime_s: float) -> AsyncIterator[None]:
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WARM_UP_S):
                while prefix.warming and not prefix.is_warm:
                    await prefix.warming.wait()
        warming = None
        if not (prefix.warming or prefix.is_warm):
            warming = prefix.warming = asyncio.Event()
        try:
            yield
            prefix.warm_until = time.monotonic() + lifetime_s
        finally:
            if warming:
                prefix.warming = None
                warming.set()

    def likely_use(self, calls_with: Mapping[str, int], forecaster: Forecaster, scale: int = 1) -> Usage:
        """The cache reads and writes of `scale` times these numbers of calls with each of these instructions."""
        total = NO_USAGE
        if self.cache is None:
            return total
        for instructions, calls in calls_with.items():
            tokens = forecaster.likely(guess_text_tokens(instructions)).input_tokens
            reads = calls * scale - 1
            if reads and tokens >= self.cache.min_tokens:
                written = tokens if self.cache.charges_for_writes else 0
                total += Usage(cache_read_tokens=reads * tokens, cache_write_tokens=written)
        return total
