"""Tries one request until it has a reply, and tells a bad row from an outage.

When a request has used up its retries, either its text or the provider is at fault. If no other request is being
answered, a probe settles which: a request that is known to be good. While probes fail, all else waits, and the
provider's faults count against no row.
"""

import asyncio
import random
import time
from dataclasses import replace

from evalfw.core.errors import Outage
from evalfw.core.faults import (
    BadRequest,
    Rejected,
    SendAgain,
    Shortage,
    Throttled,
    Unavailable,
    Unreachable,
    Unreadable,
)
from evalfw.core.protocols import Reply, Request
from evalfw.engine.scheduling.endpoint import LONGEST_WAIT_S, Attempts, Endpoint

_FIRST_BACKOFF_S = 0.25
_MOST_DOUBLINGS = 7
_LONGEST_PAUSE_BETWEEN_PROBES_S = 4
_FAULTS_IN_A_ROW = 5
_WRONG_ADDRESS_S = 3
"""An address that has never taken a connection is likelier to be wrong than to be down."""
_PROBE_PROMPT = "This only tests the connection. Reply in the usual form, with any verdict."


class Retrier:
    def __init__(self, endpoint: Endpoint) -> None:
        self.known_good: Request | None = None
        self._endpoint = endpoint
        self._probing = asyncio.Lock()
        self._recovered = 0.0
        self._faults_in_a_row = self._answers_at_last_fault = 0

    async def reply_to(self, request: Request, attempts: Attempts) -> Reply:
        """Raises the request's own `ModelError`, or an `Outage`."""
        endpoint = self._endpoint
        faults = 0
        request = endpoint.prefixes.planned(request)
        failing_since = previous_fault = time.monotonic()
        while True:
            try:
                reply = await self._attempt(request, attempts, waits_its_turn=True)
            except BadRequest:
                if not endpoint.answers.count and self._is_one_fault_too_many():
                    await self._was_down(request, attempts, failing_since, previous_fault)
                raise
            except Unavailable as error:
                faults += 1
                now = time.monotonic()
                if faults == 1:
                    failing_since = now
                await self._wait_as_told(error)
                is_last = faults > endpoint.settings.retries
                is_in_doubt = self._is_one_fault_too_many() or (is_last and endpoint.settings.retries > 0)
                if is_in_doubt and await self._was_down(request, attempts, failing_since, previous_fault):
                    faults = 0
                elif is_last:
                    raise
                else:
                    await asyncio.sleep(_jittered(_backoff_s(faults)))
                previous_fault = now
            else:
                self.known_good = request
                return reply

    async def _attempt(self, request: Request, attempts: Attempts, waits_its_turn: bool) -> Reply:
        """A rate limit or a refused feature is no fault of the request, so it uses up no retry."""
        attempt = self._endpoint.attempt if waits_its_turn else self._endpoint.attempt_at_once
        shortages = 0
        while True:
            try:
                reply = await attempt(request, attempts)
            except SendAgain:
                continue
            except Shortage as error:
                shortages += 1
                await asyncio.sleep(max(error.wait_s, _jittered(_backoff_s(shortages))))
                continue
            except Throttled as error:
                await asyncio.sleep(error.wait_s)
                continue
            if reply.stop == "broken_off":
                raise Unavailable("the provider broke off its reply")
            return reply

    async def _wait_as_told(self, error: Unavailable) -> None:
        if error.wait_s > LONGEST_WAIT_S:
            raise Outage(f"it asks for a wait of over {LONGEST_WAIT_S} s. {error}")
        if error.wait_s:
            self._endpoint.limiter.pause(error.wait_s)
            await asyncio.sleep(error.wait_s)

    def _is_one_fault_too_many(self) -> bool:
        """Counts a fault. A few in a row, with no answer between them, may be the provider's or the settings'."""
        if self._answers_at_last_fault != self._endpoint.answers.count:
            self._answers_at_last_fault = self._endpoint.answers.count
            self._faults_in_a_row = 0
        self._faults_in_a_row += 1
        return self._faults_in_a_row >= _FAULTS_IN_A_ROW

    async def _was_down(
        self, request: Request, attempts: Attempts, failing_since: float, previous_fault: float
    ) -> bool:
        """Returns once the provider answers, and says whether there was a time when it did not."""
        endpoint = self._endpoint
        if endpoint.limiter.is_live:  # A guard's deadline leaves no time to find out.
            return False
        async with self._probing:
            if self._recovered > failing_since:
                return True
            if endpoint.answers.any_sent_after(previous_fault):
                return False
            probe = self.known_good or replace(request, prompt=_PROBE_PROMPT)
            with endpoint.limiter.closed():
                try:
                    failed_probes = await self._probe_until_answered(probe, attempts, failing_since)
                except Outage as outage:
                    endpoint.give_up(outage)  # Before the limiter opens, and lets the others go.
                    raise
            if failed_probes:
                self._recovered = time.monotonic()
            return failed_probes > 0

    async def _probe_until_answered(self, probe: Request, attempts: Attempts, failing_since: float) -> int:
        endpoint = self._endpoint
        failed = 0
        where = f"(at {endpoint.model.endpoint}; model.base_url sets another address)"
        while True:
            try:
                await self._attempt(probe, attempts, waits_its_turn=False)
            except Rejected, Unreadable:
                pass  # That is an answer too.
            except BadRequest as error:
                raise Outage(f"{error} {where}") from None
            except Unavailable as error:
                down_s = time.monotonic() - failing_since
                patience_s = endpoint.settings.outage_s
                if not endpoint.settings.retries:
                    patience_s = 0
                elif isinstance(error, Unreachable) and not endpoint.answers.count:
                    patience_s = min(patience_s, _WRONG_ADDRESS_S)
                if down_s >= patience_s:
                    raise Outage(f"it has been down for {down_s:.0f} s. {error} {where}") from None
                failed += 1
                await self._wait_as_told(error)
                await asyncio.sleep(min(_backoff_s(failed), _LONGEST_PAUSE_BETWEEN_PROBES_S, patience_s - down_s))
                continue
            return failed


def _backoff_s(faults: int) -> float:
    return _FIRST_BACKOFF_S * 2.0 ** min(faults - 1, _MOST_DOUBLINGS)


def _jittered(seconds: float) -> float:
    """So that requests which failed together are not all sent again at once."""
    return seconds * random.uniform(0.5, 1.5)
