"""Keeps text that has yet to be judged from those who watch an app run."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, UsageMetadataCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, var_child_runnable_config
from langchain_core.tracers import LangChainTracer

from evalfw_langchain.steps import StepRecorder

_NOT_STREAMS = (LangChainTracer, UsageMetadataCallbackHandler, StepRecorder)
"""These trace the app or count its tokens, and pass nothing on to its caller."""


@contextmanager
def unwatched(config: RunnableConfig, *added: BaseCallbackHandler) -> Iterator[RunnableConfig]:
    """Callbacks, and so `astream_events` and LangGraph's streams, would get each token before it was judged.

    A call inside the block is hidden whether it is handed the config or inherits one, which a graph does in any case.
    """
    watchers = config.get("callbacks")
    kept = watchers.copy() if isinstance(watchers, BaseCallbackManager) else get_callback_manager_for_config(config)
    kept.set_handlers([*added, *(each for each in kept.inheritable_handlers if isinstance(each, _NOT_STREAMS))])
    hidden = config | {"callbacks": kept}
    token = var_child_runnable_config.set(hidden)
    try:
        yield hidden
    finally:
        var_child_runnable_config.reset(token)
