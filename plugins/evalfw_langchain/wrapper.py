"""A Runnable that stands in front of an app, and hands on whatever arguments it is called with."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from evalfw_langchain.calls import Call, without_a_loop


class Wrapper(Runnable[Any, Any]):
    def __init__(self, app: Runnable[Any, Any]) -> None:
        self.app = app

    @abstractmethod
    def chunks(self, given: Any, call: Call) -> AsyncGenerator[Any]:
        """What the caller gets. That is exactly one item unless the call is streamed."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        def run(given: Any, run_manager: Any, config: RunnableConfig) -> Any:
            [result] = without_a_loop(self.chunks(given, Call(config, options, is_sync=True, is_streamed=False)))
            return result

        return self._call_with_config(run, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        async def run(given: Any, run_manager: Any, config: RunnableConfig) -> Any:
            call = Call(config, options, is_sync=False, is_streamed=False)
            [result] = [each async for each in self.chunks(given, call)]
            return result

        return await self._acall_with_config(run, input, config)

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        def run(_inputs: Iterator[Any], run_manager: Any, config: RunnableConfig) -> Iterator[Any]:
            return without_a_loop(self.chunks(input, Call(config, options, is_sync=True, is_streamed=True)))

        return self._transform_stream_with_config(iter([input]), run, config)

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        async def given() -> AsyncIterator[Any]:
            yield input

        def run(_inputs: AsyncIterator[Any], run_manager: Any, config: RunnableConfig) -> AsyncIterator[Any]:
            return self.chunks(input, Call(config, options, is_sync=False, is_streamed=True))

        return self._atransform_stream_with_config(given(), run, config)
