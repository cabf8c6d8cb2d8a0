"""Lets a guard's steps be written once, as async code, for sync and async callers alike."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from evalfw.plugin import blocking, finish


@dataclass(frozen=True)
class Call:
    """How a guarded app was called."""

    config: RunnableConfig
    options: Mapping[str, Any]
    """The keyword arguments, which are the app's."""
    is_sync: bool
    is_streamed: bool

    def either[T](
        self, sync: Callable[..., T], asynchronous: Callable[..., Awaitable[T]]
    ) -> Callable[..., Awaitable[T]]:
        return blocking(sync) if self.is_sync else asynchronous

    async def invoke(self, app: Runnable[Any, Any], given: Any) -> Any:
        return await self.either(app.invoke, app.ainvoke)(given, self.config, **self.options)

    async def chunks(self, app: Runnable[Any, Any], given: Any) -> AsyncGenerator[Any]:
        """The app's stream, or its result alone where no stream was asked for."""
        if not self.is_streamed:
            yield await self.invoke(app, given)
        elif self.is_sync:
            for chunk in app.stream(given, self.config, **self.options):
                yield chunk
        else:
            async for chunk in app.astream(given, self.config, **self.options):
                yield chunk


def without_a_loop[T](stream: AsyncGenerator[T]) -> Iterator[T]:
    """The items of a stream that awaits only `blocking` functions."""
    try:
        while True:
            yield finish(stream.asend(None))
    except StopAsyncIteration:
        return
    finally:
        finish(stream.aclose())
