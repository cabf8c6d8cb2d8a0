"""The one thread on which local models compute."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from evalfw.plugin import PerProcess

# Each model uses every core by itself. The thread is waited for at exit, so that no model is torn down in mid-batch.
_WORKER = PerProcess(lambda: ThreadPoolExecutor(1, "evalfw-local"))


async def in_turn[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(_WORKER.get().submit(function, *args, **kwargs))
