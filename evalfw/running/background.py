"""The one event loop on which sync callers' work is done."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from evalfw.calling import new_event_loop

T = TypeVar("T")
_starting = threading.Lock()


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    future = submit(coroutine)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, the calls must not go on unseen.


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = new_event_loop()
    threading.Thread(target=loop.run_forever, name="evalfw", daemon=True).start()
    return loop
