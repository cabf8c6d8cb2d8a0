"""Runs a graph so that its result can be judged, and gives its caller the shape that they asked for."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessageChunk
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from langgraph.types import GraphOutput, Interrupt

from evalfw.plugin import as_text
from evalfw_langchain.calls import Call
from evalfw_langchain.guard_shapes import INTERRUPTS


def is_shaped(options: Mapping[str, Any]) -> bool:
    """Whether these keyword arguments change what a graph gives."""
    return any(options.get(name) for name in ("stream_mode", "subgraphs", "version", "output_keys"))


class Part(NamedTuple):
    """One item of a stream."""

    namespace: tuple[str, ...]
    mode: str
    data: Any
    interrupts: tuple[Interrupt, ...] = ()


class GraphStream:
    """One call of a graph. It is always streamed with its whole state, whatever part of that the caller wants."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], options: Mapping[str, Any], is_streamed: bool) -> None:
        mode = options.get("stream_mode") or (graph.stream_mode if is_streamed else "values")
        self._modes = [mode] if isinstance(mode, str) else list(mode)
        self._names_modes = isinstance(mode, list)
        self._names_graphs = bool(options.get("subgraphs"))
        self._is_v2 = options.get("version") == "v2"
        self._keys = options.get("output_keys")
        self._result_keys = graph.output_channels
        self._is_streamed = is_streamed
        if self._keys is None and not is_streamed:
            self._keys = graph.output_channels

    async def parts(self, app: Runnable[Any, Any], given: Any, call: Call) -> AsyncIterator[Part]:
        options = {**call.options, "stream_mode": list({*self._modes, "values", "updates"}), "output_keys": None}
        async for chunk in replace(call, options=options, is_streamed=True).chunks(app, given):
            if self._is_v2:
                yield Part(chunk["ns"], chunk["type"], chunk["data"], chunk.get("interrupts", ()))
            else:
                yield Part(*chunk) if self._names_graphs else Part((), *chunk)

    def result(self, parts: list[Part]) -> Any:
        """What a plain `invoke` would have given."""
        return _with_interrupts(_picked(_last_state(parts), self._result_keys), _interrupts(parts))

    def given(self, parts: list[Part]) -> list[Any]:
        """The chunks of a stream, or the one thing that `invoke` returns."""
        if self._is_streamed:
            return list(self._chunks(parts))
        if self._modes != ["values"] or self._names_modes:
            return [list(self._chunks(parts))]
        state = _picked(_last_state(parts), self._keys)
        interrupts = _interrupts(parts)
        return [GraphOutput(state, tuple(interrupts)) if self._is_v2 else _with_interrupts(state, interrupts)]

    def replaced(self, parts: list[Part], result: Any, text: Any) -> list[Part]:
        """A stream that has only this result, as if the node that last spoke had given it."""
        own = [part for part in parts if not part.namespace]
        interrupts = _interrupts(own)
        if interrupts and not (isinstance(result, dict) and "messages" in result):  # The text is the graph's question.
            asked: tuple[Interrupt, ...] = (Interrupt(text, id=interrupts[0].id),)
            state = {} if self._is_v2 else {INTERRUPTS: asked}
            return [Part((), "updates", {INTERRUPTS: asked}), Part((), "values", state, asked)]
        nodes = [node for part in own if part.mode == "updates" for node, update in part.data.items() if update]
        node = next((each for each in reversed(nodes) if not each.startswith("__")), "guard")
        spoken = [part.data[1] for part in own if part.mode == "messages"]
        about = spoken[-1] if spoken else {"langgraph_node": node}
        message = Part((), "messages", (AIMessage(as_text(text)), about))
        if isinstance(result, dict) and INTERRUPTS in result:
            asked = tuple(result[INTERRUPTS])
            state = {key: result[key] for key in result if key != INTERRUPTS}
            updates = [Part((), "updates", {node: state}), Part((), "updates", {INTERRUPTS: asked})]
            return [message, *updates, Part((), "values", state if self._is_v2 else result, asked)]
        return [
            message,
            Part((), "updates", {node: result}),
            Part((), "values", result),
        ]

    def _chunks(self, parts: Iterable[Part]) -> Iterator[Any]:
        for namespace, mode, data, interrupts in parts:
            if mode not in self._modes:
                continue
            if self._keys is not None and not namespace:
                data = self._narrowed(mode, data)
            if self._is_v2:
                more = {"interrupts": interrupts} if mode == "values" else {}
                yield {"type": mode, "ns": namespace, "data": data, **more}
            elif self._names_graphs:
                yield (namespace, mode, data) if self._names_modes else (namespace, data)
            else:
                yield (mode, data) if self._names_modes else data

    def _narrowed(self, mode: str, data: Any) -> Any:
        if mode == "values":
            return _picked(data, self._keys)
        if mode == "updates":
            return {
                node: _picked(update, self._keys) if isinstance(update, dict) else update
                for node, update in data.items()
            }
        return data


def written_in(result: Any, parts: list[Part]) -> list[Any]:
    """All that the graph wrote on its way. The other modes repeat it, among ids that a rule might match by chance."""
    written = [_without_ids(result)]
    messages: dict[str | None, Any] = {}
    for part in parts:
        if part.mode in ("updates", "custom"):
            written.append(_without_ids(part.data))
        elif part.mode == "tools":
            written += [part.data.get(key) for key in ("input", "delta", "output", "message")]
        elif part.mode == "messages":
            message, _ = part.data
            so_far = messages.get(message.id)  # A match may run across tokens.
            is_continued = isinstance(so_far, BaseMessageChunk) and isinstance(message, BaseMessageChunk)
            messages[message.id] = so_far + message if is_continued else message
    return [*written, *messages.values()]


def _without_ids(state: Any) -> Any:
    if not (isinstance(state, dict) and INTERRUPTS in state):
        return state
    return state | {INTERRUPTS: [getattr(each, "value", each) for each in state[INTERRUPTS]]}


def _last_state(parts: list[Part]) -> Any:
    return next((part.data for part in reversed(parts) if part.mode == "values" and not part.namespace), None)


def _interrupts(parts: list[Part]) -> list[Interrupt]:
    updates = [part.data for part in parts if part.mode == "updates" and not part.namespace]
    return [interrupt for update in updates for interrupt in update.get(INTERRUPTS, ())]


def _with_interrupts(state: Any, interrupts: list[Interrupt]) -> Any:
    if not interrupts:
        return state
    return (state if isinstance(state, dict) else {}) | {INTERRUPTS: interrupts}


def _picked(state: Any, keys: Any) -> Any:
    if not isinstance(keys, str):
        if not isinstance(state, dict):
            return state
        return {key: value for key, value in state.items() if key in keys or key == INTERRUPTS}
    if keys.startswith("__"):  # The graph's state is one value, which its streams give bare.
        return state
    return state.get(keys) if isinstance(state, dict) else getattr(state, keys, state)
