"""Runs from Python, with the same words as on the command line."""

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from evalfw.config.compose import Composer
from evalfw.reporting.result import Result
from evalfw.running.execute import execute
from evalfw.running.progress import Progress

T = TypeVar("T")
_SWEEP_FLAGS = ("-m", "--multirun")
_starting = threading.Lock()


async def arun(*overrides: str) -> Result:
    """Run one job, or with `-m` a sweep. Bad config or input raises `ConfigError`; the rest is in `exit_code`."""
    sweeping = any(word in _SWEEP_FLAGS for word in overrides)
    plans = Composer().plans([word for word in overrides if word not in _SWEEP_FLAGS], sweeping)
    return await execute(plans, Progress(), sweeping=sweeping)


def run(*overrides: str) -> Result:
    """`arun` for sync code. It also works where a loop is already running, as in a notebook."""
    return wait_for(arun(*overrides))


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _background_loop()
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, the calls must not go on unseen.


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="evalfw", daemon=True).start()
    return loop
