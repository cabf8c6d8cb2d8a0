"""The one thread on which local models compute."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from evalfw.plugin import PerProcess, waited

# Each model uses every core by itself. The thread is waited for at exit, so that no model is torn down in mid-batch.
_WORKER = PerProcess(lambda: ThreadPoolExecutor(1, "evalfw-local"))


async def in_turn[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """A search's latency leaves out its wait for the thread, which a local judge may hold for seconds."""

    def timed() -> tuple[T, float]:
        began = time.monotonic()
        return function(*args, **kwargs), time.monotonic() - began

    asked = time.monotonic()
    result, own_s = await asyncio.wrap_future(_WORKER.get().submit(timed))
    waited(time.monotonic() - asked - own_s)
    return result
