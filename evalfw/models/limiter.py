"""Decides when the next request to an endpoint may go."""

import asyncio
import time

_DEFAULT_PAUSE_S = 1.0
_FIRST_ANSWER_S = 2.0


class Limiter:
    """A window of open requests, which halves when the endpoint pushes back and then grows again.

    The first request goes alone, so that a bad key or a refused feature costs one call and not a window's worth.
    """

    def __init__(self, ceiling: int, requests_per_minute: float | None) -> None:
        self._ceiling = ceiling
        self._gap_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._window = float(ceiling)
        self._open = 0
        self._not_before = 0.0
        self._paused_until = 0.0
        self._alone_until: float | None = None
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()

    async def __aenter__(self) -> None:
        async with self._turn:  # Only the request at the head of the queue watches the clock.
            while (wait_s := self._wait_s()) != 0:
                self._changed.clear()
                timer = wait_s and asyncio.get_running_loop().call_later(wait_s, self._changed.set)
                await self._changed.wait()
                if timer:
                    timer.cancel()
            now = time.monotonic()
            self._open += 1
            self._not_before = now + self._gap_s
            if self._alone_until is None:
                self._alone_until = now + _FIRST_ANSWER_S

    async def __aexit__(self, *_: object) -> None:
        self._open -= 1
        self._changed.set()

    def answered(self) -> None:
        self._alone_until = 0.0
        self._window = min(self._ceiling, self._window + 1 / self._window)

    def throttled(self, retry_after_s: float | None) -> None:
        now = time.monotonic()
        if now >= self._paused_until:  # The refusals of one burst are one signal.
            self._window = max(1.0, self._window / 2)
        pause_s = _DEFAULT_PAUSE_S if retry_after_s is None else max(retry_after_s, 0.05)
        self._paused_until = max(self._paused_until, now + pause_s)

    def _wait_s(self) -> float | None:
        """How long until a request may go; None if that depends on another one ending."""
        if self._open >= int(self._window):
            return None
        alone_until = self._alone_until if self._open and self._alone_until else 0.0
        return max(0.0, max(self._not_before, self._paused_until, alone_until) - time.monotonic())
