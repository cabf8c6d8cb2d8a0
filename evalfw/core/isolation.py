"""Runs the user's code where it cannot end a run, stall it, or spend other cases' time.

Async code runs on one event loop beside ours, since an app's clients and locks belong to the loop that first used them.
Each step that it takes there is watched. An exit becomes that call's error, and time during which one call blocks the
loop does not count against the others. A loop that is blocked past the call's time limit is left behind.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalfw.core.calling import BoundlessPool
from evalfw.core.errors import EvalError, describe

_LOOK_EVERY_S = 0.05


class TimeIsUp(EvalError):
    """Unlike a `TimeoutError`, it cannot have come from the user's own code."""


@dataclass
class Waiting:
    """How long a call of the target waited for a loop or a thread that evalfw shares among calls."""

    seconds: float = 0.0


WAITING: contextvars.ContextVar[Waiting | None] = contextvars.ContextVar("waiting", default=None)


def waited(seconds: float) -> None:
    """Leaves this time out of the latency of the target's call that is under way, if there is one."""
    if waiting := WAITING.get():
        waiting.seconds += seconds


class EngineLoop(asyncio.EventLoop):
    """A loop that evalfw made for its own work."""

    user_loop: _UserLoop | None = None

    def __init__(self) -> None:
        super().__init__()
        self.set_default_executor(BoundlessPool())


def run_in_thread(loop: asyncio.AbstractEventLoop, name: str) -> None:
    def serve() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # From a callback of the user's, which is no reason to stop.
                loop.run_forever()
                break
        loop.close()

    threading.Thread(target=serve, name=name, daemon=True).start()


async def call_user_code[T](work: Callable[[], Awaitable[T]], timeout_s: float) -> T:
    """What `work` gives or raises. It raises `TimeIsUp` once `work` has had `timeout_s` to itself."""
    try:
        return await _Call(_shared_loop(), work, timeout_s).result()
    except _LoopIsStuck:
        pass
    # It starts again on a loop of its own, where no other call can hold it up a second time.
    own = _UserLoop.start()
    try:
        return await _Call(own, work, timeout_s).result()
    finally:
        own.stop_when_idle()


def is_interruption(error: BaseException) -> bool:
    """Whether we are being stopped, as opposed to the user's code having exited or let a cancellation escape."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    is_ctrl_c = isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread()
    return is_ctrl_c or isinstance(error, GeneratorExit)


class _LoopIsStuck(Exception):
    """Another call blocks the loop, and has run out of time."""


class _Occupancy(NamedTuple):
    """It is replaced whole, so that another thread never reads half of a change."""

    earlier_s: float = 0.0
    """How long all the finished steps took."""
    call: _Call[Any] | None = None
    """Whose step is running."""
    since: float = 0.0

    @property
    def step_s(self) -> float:
        return time.monotonic() - self.since if self.call else 0.0


class _UserLoop:
    """It is the loop's task factory, and so sees every task that a call starts."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.occupancy = _Occupancy()
        self._inner_factory: Any = loop.get_task_factory()
        loop.set_task_factory(self)

    @classmethod
    def start(cls) -> _UserLoop:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(BoundlessPool())  # LangChain runs an app's sync steps there.
        user_loop = cls(loop)
        run_in_thread(loop, "evalfw-user-code")
        return user_loop

    @property
    def is_stuck(self) -> bool:
        occupancy = self.occupancy
        return occupancy.call is not None and occupancy.step_s > occupancy.call.timeout_s

    def stop_when_idle(self) -> None:
        async def stop() -> None:
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
            self.loop.stop()

        self.loop.call_soon_threadsafe(lambda: self.loop.create_task(stop()))

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, /, **options: Any) -> Any:
        if (call := _CURRENT_CALL.get(None)) and call.host is self:
            coroutine = _Watched(coroutine, call)
        if self._inner_factory:
            return self._inner_factory(loop, coroutine, **options)
        return asyncio.Task(coroutine, loop=loop, **options)


def _shared_loop() -> _UserLoop:
    running = asyncio.get_running_loop()
    if not isinstance(running, EngineLoop):  # The caller of `arun` may have bound the app's clients to its own loop.
        factory = running.get_task_factory()
        return factory if isinstance(factory, _UserLoop) else _UserLoop(running)
    if running.user_loop is None or running.user_loop.is_stuck:
        running.user_loop = _UserLoop.start()
    return running.user_loop


_CURRENT_CALL: contextvars.ContextVar[_Call[Any]] = contextvars.ContextVar("call")


class _Call[T]:
    def __init__(self, host: _UserLoop, work: Callable[[], Awaitable[T]], timeout_s: float) -> None:
        self.host = host
        self.timeout_s = timeout_s
        self.own_steps_s = 0.0
        self.exit: Exception | None = None
        """Set if any of its tasks tried to end the program."""
        self._work = work
        self._task: asyncio.Task[T] | None = None
        self._is_given_up = False
        self._took_s = 0.0
        self._ran_s = 0.0
        self._ended: Future[asyncio.Task[T]] = Future()
        self._started = time.monotonic()
        self._all_steps_before_s = host.occupancy.earlier_s + host.occupancy.step_s

    async def result(self) -> T:
        ended = asyncio.wrap_future(self._ended)
        self.host.loop.call_soon_threadsafe(self._start)
        try:
            while not self._ended.done() and (left_s := self.timeout_s - self._elapsed_s()) > 0:
                if self.host.is_stuck and self.host.occupancy.call is not self:
                    raise _LoopIsStuck
                await asyncio.wait([ended], timeout=min(left_s, _LOOK_EVERY_S) + 0.001)
        finally:
            if not self._ended.done():
                self._give_up()
            waited(time.monotonic() - self._started - self._ran_s)
        if self.exit:
            raise self.exit
        if self._is_given_up or self._took_s > self.timeout_s:
            raise TimeIsUp(f"no result within {self.timeout_s:g} s")
        return self._ended.result().result()

    def _elapsed_s(self) -> float:
        """Without the time in which other calls held the loop."""
        own_s = self.own_steps_s
        occupancy = self.host.occupancy
        others_s = occupancy.earlier_s - self._all_steps_before_s - own_s
        if occupancy.call is not self:
            others_s += occupancy.step_s
        return time.monotonic() - self._started - others_s

    def _give_up(self) -> None:
        self._is_given_up = True
        self.host.loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())

    def _start(self) -> None:
        if not self._is_given_up:
            _CURRENT_CALL.set(self)
            self._task = self.host.loop.create_task(self._run())
            self._task.add_done_callback(self._end)

    async def _run(self) -> T:
        WAITING.set(None)  # The waits of a call inside this one, such as a guard's, are part of this one's time.
        began = time.monotonic()
        try:
            return await self._work()
        finally:
            self._ran_s = time.monotonic() - began

    def _end(self, task: asyncio.Task[T]) -> None:
        self._took_s = self._elapsed_s()
        if not task.cancelled():
            task.exception()  # No one may be left to ask for it, and asyncio would log that.
        self._ended.set_result(task)


class _Watched(Coroutine[Any, Any, Any]):
    """A coroutine of one call. A step lasts from one `await` that waits to the next."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any], call: _Call[Any]) -> None:
        self._coroutine = coroutine
        self._call = call

    def send(self, value: Any) -> Any:
        return self._step(self._coroutine.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._coroutine.throw, *error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any]:
        return self._coroutine.__await__()

    def __getattr__(self, name: str) -> Any:
        """anyio and debuggers look at a coroutine's frame."""
        return getattr(self._coroutine, name)

    def _step(self, advance: Callable[..., Any], *arguments: Any) -> Any:
        call = self._call
        host = self._call.host
        before = host.occupancy
        if before.call is None:  # An eager task takes its first step inside its parent's.
            host.occupancy = _Occupancy(before.earlier_s, call, time.monotonic())
        try:
            return advance(*arguments)
        except (SystemExit, KeyboardInterrupt) as error:
            if is_interruption(error):
                raise
            call.exit = RuntimeError(describe(error))
            raise call.exit from error
        finally:
            if before.call is None:
                step_s = host.occupancy.step_s
                host.occupancy = _Occupancy(before.earlier_s + step_s)
                call.own_steps_s += step_s
