"""Decides what a graph's checkpointer keeps of a guarded turn."""

from collections.abc import Callable
from copy import copy
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START
from langgraph.pregel import Pregel
from langgraph.types import StateUpdate
from pydantic import BaseModel

import evalfw
from evalfw_langchain.calls import Call
from evalfw_langchain.guard_shapes import WITHHELD
from evalfw_langchain.held_checkpoints import HeldCheckpointer
from evalfw_langchain.message_texts import all_texts
from evalfw_langchain.wrapper import Wrapper

type App = Runnable[Any, Any]
type Graph = Pregel[Any, Any, Any, Any]


def graph_of(app: App) -> Graph | None:
    """The graph that takes the app's input and gives its result, if there is one."""
    if isinstance(app, RunnableWithFallbacks):
        return graph_of(app.runnable)
    if isinstance(app, RunnableBindingBase):
        return graph_of(app.bound)
    if isinstance(app, Wrapper):
        return graph_of(app.app)
    return app if isinstance(app, Pregel) else None


class HeldTurn:
    """One call of an app, whose graphs' checkpoints wait for the guard's decision."""

    def __init__(self, app: App, call: Call) -> None:
        self._graph = graph_of(app)
        self._call = call
        self._savers: dict[HeldCheckpointer, Graph] = {}
        self.app = _with_graphs(app, self._holding)

    @property
    def has_checkpoints(self) -> bool:
        return any(saver.held for saver in self._savers)

    async def adds_private(self, guard: evalfw.Guard, given: Any, result: Any = None) -> bool:
        """Whether saving it would add a private match to its thread, other than one in the input."""
        for saver, graph in self._savers.items():
            added = set(all_texts([saver.values, result])) - set(all_texts(given)) if saver.held else set()
            if guard.finds_private(list(added)):
                before = await self._call.either(graph.get_state, graph.aget_state)(self._start())
                if guard.finds_private(list(added - set(all_texts(before.values)))):
                    return True
        return False

    async def save(self) -> None:
        for saver in self._savers:
            await self._call.either(saver.save, saver.asave)()

    async def save_instead(self, given: Any, result: Any) -> None:
        """Ends the turn with only its input and this result, or with neither where there is no result."""
        graph = self._graph
        if graph is None or START not in graph.nodes or not self.has_checkpoints:
            return
        get_state = self._call.either(graph.get_state, graph.aget_state)
        update_state = self._call.either(graph.bulk_update_state, graph.abulk_update_state)

        config = self._start()
        before = await get_state(config)
        values = _as_dict(given) | _as_dict(result) if result is not None else {}
        messages = _results_of_open_calls(_as_dict(before.values).get("messages", []))
        if result is not None:
            messages += _messages_of(given) + _messages_of(result)
        if messages:
            values["messages"] = messages
        # A thread that stayed paused could be resumed again, and would then run its tools a second time.
        finish = [StateUpdate(None, END)]
        if values:
            await update_state(config, [[StateUpdate(values, START)], finish])
        elif before.next:
            await update_state(config, [finish])

    def _start(self) -> RunnableConfig:
        """The turn's thread, at the checkpoint that the caller named or else at its latest."""
        written = next(each.config for saver in self._savers for each in saver.held)
        address = {"thread_id": written["configurable"]["thread_id"], "checkpoint_ns": ""}
        if checkpoint_id := self._call.config.get("configurable", {}).get("checkpoint_id"):
            address["checkpoint_id"] = checkpoint_id
        return {"configurable": address}

    def _holding(self, graph: Graph) -> Graph:
        if not isinstance(graph.checkpointer, BaseCheckpointSaver):
            return graph
        saver = HeldCheckpointer(graph.checkpointer)
        self._savers[saver] = graph
        return graph.copy({"checkpointer": saver})


def _with_graphs(app: App, changed: Callable[[Graph], Graph]) -> App:
    """A copy of the app, in which each graph that can be seen from outside is changed."""
    if isinstance(app, Pregel):
        return changed(app)
    if isinstance(app, RunnableSequence):
        return RunnableSequence(*(_with_graphs(step, changed) for step in app.steps), name=app.name)
    if isinstance(app, RunnableBindingBase):
        return app.model_copy(update={"bound": _with_graphs(app.bound, changed)})
    if isinstance(app, RunnableWithFallbacks):
        first, *others = (_with_graphs(each, changed) for each in app.runnables)
        return app.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(app, Wrapper):
        wrapper = copy(app)
        wrapper.app = _with_graphs(app.app, changed)
        return wrapper
    return app


def _as_dict(state: Any) -> dict[str, Any]:
    if isinstance(state, BaseModel):
        return dict(state)
    return state if isinstance(state, dict) else {}


def _messages_of(state: Any) -> list[Any]:
    messages = _as_dict(state).get("messages", [])
    return messages if isinstance(messages, list) else [messages]


def _results_of_open_calls(messages: list[BaseMessage]) -> list[Any]:
    """Providers refuse a conversation in which a call has no result."""
    answered = {each.tool_call_id for each in messages if isinstance(each, ToolMessage)}
    calls = [call for each in messages if isinstance(each, AIMessage) for call in each.tool_calls]
    return [ToolMessage(WITHHELD, tool_call_id=call["id"]) for call in calls if call["id"] not in answered]
