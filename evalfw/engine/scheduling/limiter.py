"""Decides when the next request to an endpoint may go."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalfw.core.settings import Limits

_FIRST_ANSWER_S = 2.0
_FIRST_ANSWER_STEPS = 20
_BRIEF_WAIT_S = 2.0
_SMALLEST_WINDOW = 0.01
_WINDOW_KEPT_AFTER_REFUSAL = 0.85
_REFUSALS_BEFORE_PAUSE = 3
_LATENCIES_AVERAGED = 10


class Limiter:
    """Finds an endpoint's limit from its refusals alone, whether that limit is on requests, tokens or open requests.

    The window is how many requests may be open. Once the endpoint has pushed back, requests are also spread evenly,
    a window's worth in the time that one takes, so a window under 1 still means something. A refusal shrinks the
    window and an answer grows it, in a proportion that settles at a few refusals in a hundred.

    Until there is a first answer, requests go one by one: a bad key or a refused feature then costs one call.

    Live requests come at their own pace and have deadlines. They do not go one by one, and refusals leave their window
    alone: it would take many minutes to grow back after an outage.
    """

    def __init__(self, *, is_live: bool) -> None:
        self.is_live = is_live
        self.has_answered = False
        self._ceiling = self._window = self._requests_per_minute = self._tokens_per_minute = math.inf
        self._open = self._queued = 0
        self._closers = 0
        """How many are inside `closed`."""
        self._latency_s = 0.0
        self._streak = 0
        """Answers in a row or, below zero, refusals."""
        self._last_sent = self._paced_until = self._paused_until = 0.0
        self._alone: asyncio.Task[None] | None = None
        """Runs for as long as a request is left alone to bring the first answer."""
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()

    def restrict(self, concurrency: int, stated: Limits) -> None:
        """Where those who share an endpoint state different limits, the strictest holds."""
        self._window = self._ceiling = min(self._ceiling, concurrency, stated.concurrency or math.inf)
        self._requests_per_minute = min(self._requests_per_minute, stated.requests_per_minute or math.inf)
        self._tokens_per_minute = min(self._tokens_per_minute, stated.tokens_per_minute or math.inf)

    async def acquire(self, has_given_up: Callable[[], bool]) -> None:
        """One who has given up is let through at once, and must send nothing."""
        if self.has_answered and not self._queued and self._wait_s() == 0:
            self._open += 1
            return
        self._queued += 1
        try:
            await self._wait_in_queue(has_given_up)
        finally:
            self._queued -= 1

    async def _wait_in_queue(self, has_given_up: Callable[[], bool]) -> None:
        async with self._turn:  # Only the request at the head of the queue watches the clock.
            while not has_given_up() and (wait_s := self._wait_s()) != 0:
                self._changed.clear()
                timer = wait_s and asyncio.get_running_loop().call_later(wait_s, self.wake)
                await self._changed.wait()
                if timer:
                    timer.cancel()
            if not (self._open or self.has_answered or self.is_live):
                self._alone = asyncio.create_task(self._wait_for_first_answer())
            self._open += 1

    def sending(self, tokens: int) -> None:
        self._last_sent = time.perf_counter()
        self._paced_until = self._last_sent + 60 * max(1 / self._requests_per_minute, tokens / self._tokens_per_minute)

    def wake(self) -> None:
        self._changed.set()

    def release(self) -> None:
        self._open -= 1
        if self._alone:
            self._alone.cancel()
            self._alone = None
        self.wake()

    def answered(self, latency_s: float) -> None:
        if self.has_answered:
            self._latency_s += (latency_s - self._latency_s) / _LATENCIES_AVERAGED
        else:
            self._latency_s = latency_s
        self.has_answered = True
        self._streak = max(0, self._streak) + 1
        # The longer nothing is refused, the likelier that the limit has lifted.
        growth = min(0.03, self._window / 200) * (1 + (self._streak / 30) ** 2)
        self._window = min(self._ceiling, self._window + min(growth, self._window / 4, 1))

    def throttled(self, wait_s: float) -> None:
        """The refused request itself waits in any case. The others wait with it where nothing is getting through."""
        self._streak = min(0, self._streak) - 1
        if self.has_answered and not self.is_live and time.perf_counter() >= self._paused_until:
            still_open = min(self._window, self._open) - 1
            self._window = max(_SMALLEST_WINDOW, self._window * _WINDOW_KEPT_AFTER_REFUSAL, still_open)
        is_shut_out = self._streak <= -_REFUSALS_BEFORE_PAUSE and self._open == 1
        if not self.has_answered or wait_s > _BRIEF_WAIT_S or is_shut_out:
            self.pause(wait_s)

    def overloaded(self, answers: int, period_s: float) -> None:
        """A request took longer than it may. Only half as many stay open as were answered in that time."""
        if self.has_answered and not self.is_live:
            self._window = min(self._window, max(1, answers / 2))
            self._latency_s = min(self._latency_s, period_s / 2)

    @contextmanager
    def closed(self) -> Iterator[None]:
        """No request goes meanwhile."""
        self._closers += 1
        try:
            yield
        finally:
            self._closers -= 1
            self.wake()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.perf_counter() + seconds)

    async def _wait_for_first_answer(self) -> None:
        """In steps, so that the seconds for which an SDK blocks the loop to load its code count as only one."""
        for _ in range(_FIRST_ANSWER_STEPS):
            await asyncio.sleep(_FIRST_ANSWER_S / _FIRST_ANSWER_STEPS)
        self._alone = None
        self.wake()

    def _wait_s(self) -> float | None:
        """How long until a request may go; None if that depends on another one ending."""
        if self._closers or self._alone or self._open >= self._window:
            return None
        not_before = max(self._paced_until, self._paused_until)
        if self._window < self._ceiling:
            not_before = max(not_before, self._last_sent + self._latency_s / (self._window * 1.05))
        return max(0.0, not_before - time.perf_counter())
