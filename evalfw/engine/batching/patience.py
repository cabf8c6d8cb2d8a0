"""Waiting for a batch API: between looks at a batch, and through passing faults."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from evalfw.core.errors import Outage
from evalfw.core.faults import Throttled, Unavailable

_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 60.0


class Pauses:
    """Each is half as long again as the one before."""

    def __init__(self) -> None:
        self._next_s = _FIRST_PAUSE_S

    async def wait(self, at_least_s: float = 0.0) -> None:
        await asyncio.sleep(max(self._next_s, at_least_s))
        self._next_s = min(1.5 * self._next_s, _LONGEST_PAUSE_S)


async def patiently[T](attempt: Callable[[], Awaitable[T]], timeout_s: float | None, patience_s: float) -> T:
    """Repeats a step that is safe to repeat. Raises an `Outage` once it has failed for `patience_s`."""
    pauses = Pauses()
    failing_since = None
    while True:
        try:
            return await within(timeout_s, attempt())
        except (Unavailable, Throttled) as error:
            failing_since = failing_since or time.monotonic()
            if (down_s := time.monotonic() - failing_since) + error.wait_s >= patience_s:
                raise Outage(f"its batch API has been down for {down_s:.0f} s. {error}") from None
            await pauses.wait(error.wait_s)


async def within[T](timeout_s: float | None, step: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(timeout_s):
            return await step
    except TimeoutError:
        raise Unavailable("no reply in time (model.timeout_s)") from None
