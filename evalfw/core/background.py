"""The event loops on which sync callers' work is done."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any

from evalfw.core.calling import PerProcess
from evalfw.core.errors import EvalError
from evalfw.core.isolation import EngineLoop, run_in_thread


class BackgroundLoop:
    def __init__(self, name: str) -> None:
        self._name = name
        self._loop = PerProcess(self._start)

    def submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop.get())

    def wait_for[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread().name == self._name:
            coroutine.close()
            raise EvalError(
                "An async function that evalfw calls would wait for itself, as it made a blocking call to evalfw. "
                "Await arun, ascore or acheck."
            )
        future = self.submit(coroutine)
        try:
            while os.name == "nt" and not wait([future], timeout=0.2).done:
                pass  # There, Ctrl-C cannot end a wait that has no timeout.
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, the calls must not go on unseen.

    async def result_of[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """`wait_for`, from any event loop."""
        return await asyncio.wrap_future(self.submit(coroutine))

    def _start(self) -> asyncio.AbstractEventLoop:
        loop = EngineLoop()
        run_in_thread(loop, self._name)
        return loop


wait_for = BackgroundLoop("evalfw-runs").wait_for
JUDGING = BackgroundLoop("evalfw-judging")
"""For guards and standalone judges. It is not the runs' loop, on which an app under test builds and calls its guard."""
