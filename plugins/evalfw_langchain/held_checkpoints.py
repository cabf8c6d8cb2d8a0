"""A checkpointer that saves nothing until it is told to."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)


class _Put(NamedTuple):
    config: RunnableConfig
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    new_versions: ChannelVersions


class _Writes(NamedTuple):
    config: RunnableConfig
    writes: Sequence[tuple[str, Any]]
    task_id: str
    task_path: str


class HeldCheckpointer(BaseCheckpointSaver[Any]):
    """Stands in for a graph's checkpointer during one turn. A turn that is never saved leaves no trace there."""

    def __init__(self, saver: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=saver.serde)
        self._saver = saver
        self.held: list[_Put | _Writes] = []

    @property
    def values(self) -> list[Any]:
        """What would be saved: each step's writes, and the state in which each graph or subgraph was left."""
        writes = [value for each in self.held if isinstance(each, _Writes) for _, value in each.writes]
        states = {
            each.config["configurable"].get("checkpoint_ns"): list(each.checkpoint["channel_values"].values())
            for each in self.held
            if isinstance(each, _Put)
        }
        return [*writes, *states.values()]

    def save(self) -> None:
        for each in self.held:
            if isinstance(each, _Put):
                self._saver.put(*each)
            else:
                self._saver.put_writes(*_taken_by(self._saver.put_writes, each))

    async def asave(self) -> None:
        for each in self.held:
            if isinstance(each, _Put):
                await self._saver.aput(*each)
            else:
                await self._saver.aput_writes(*_taken_by(self._saver.aput_writes, each))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self.held.append(_Put(config, checkpoint, metadata, new_versions))
        return _address(config, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.held.append(_Writes(config, list(writes), task_id, task_path))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._with_held_writes(self._held_checkpoint(config) or self._saver.get_tuple(config))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._with_held_writes(self._held_checkpoint(config) or await self._saver.aget_tuple(config))

    def get_transcript(self, **where: Any) -> Any:
        return self._saver.get_transcript(**where)

    async def aget_transcript(self, **where: Any) -> Any:
        return await self._saver.aget_transcript(**where)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._saver.get_next_version(current, channel)

    def with_allowlist(self, extra_allowlist: Any) -> BaseCheckpointSaver[Any]:
        self._saver = self._saver.with_allowlist(extra_allowlist)
        return self

    def _held_checkpoint(self, config: RunnableConfig) -> CheckpointTuple | None:
        """A graph that is retried, or a subgraph that is called twice, reads what this turn has written."""
        wanted = config["configurable"].get("checkpoint_id")
        for each in reversed(self.held):
            if not isinstance(each, _Put):
                continue
            address = _address(each.config, each.checkpoint["id"])
            if address == _address(config, wanted or each.checkpoint["id"]):
                parent_id = each.config["configurable"].get("checkpoint_id")
                parent = _address(config, parent_id) if parent_id else None
                return CheckpointTuple(address, copy_checkpoint(each.checkpoint), each.metadata, parent, [])
        return None

    def _with_held_writes(self, found: CheckpointTuple | None) -> CheckpointTuple | None:
        if found is None:
            return None
        address = _address(found.config, found.checkpoint["id"])
        of_tasks = {
            each.task_id: each.writes  # A task's later writes include its earlier ones.
            for each in self.held
            if isinstance(each, _Writes)
            and _address(each.config, each.config["configurable"]["checkpoint_id"]) == address
        }
        writes = [(task_id, *write) for task_id, of_task in of_tasks.items() for write in of_task]
        return found._replace(pending_writes=[*(found.pending_writes or ()), *writes])


def _address(config: RunnableConfig, checkpoint_id: str) -> RunnableConfig:
    thread_id = config["configurable"]["thread_id"]
    namespace = config["configurable"].get("checkpoint_ns", "")
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def _taken_by(put_writes: Any, held: _Writes) -> tuple[Any, ...]:
    """Older checkpointers take no path."""
    return held if "task_path" in signature(put_writes).parameters else held[:-1]
