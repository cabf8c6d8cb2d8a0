"""The traces of a Weave project, as a dataset."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import batched
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import BeforeValidator
from weave.vendor.weave_server_sdk import APIStatusError

from evalfw.plugin import (
    ConfigError,
    ListedTrace,
    Outage,
    Resources,
    RootTrace,
    Step,
    TraceSettings,
    Window,
    describe,
    redact,
    seconds_of,
)
from evalfw_weave.calls import GUARD_OP, Json
from evalfw_weave.service import Service
from evalfw_weave.values import plain_values

type StepKind = Literal["retriever", "tool"]

_PAGE = 1000
_KINDS: dict[str, StepKind] = {"search": "retriever", "tool": "tool"}
_LANGCHAIN_KINDS: dict[str, StepKind] = {"Retriever": "retriever", "Tool": "tool"}
_OUTLINE = ["id", "trace_id", "parent_id", "op_name", "started_at", "ended_at", "attributes"]
_CONTENT = [*_OUTLINE, "inputs", "output", "exception", "thread_id"]
_WEAVES_ATTRIBUTES = ("weave", "python", "integration", "lc_id", "lc_name", "parent_run_id", "tags")


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


class WeaveTraces:
    class Settings(TraceSettings):
        filter: Annotated[dict[str, Any] | None, BeforeValidator(_parsed)] = None
        """The value that each of some fields must have, or a query in Weave's own language."""

    service = "weave"

    def __init__(self, settings: Settings, resources: Resources) -> None:
        if (connection := Service.connect()) is None:
            raise ConfigError("dataset=weave_traces needs a key: set the environment variable WANDB_API_KEY.")
        self._connection = connection
        self._settings = settings

    def project_id(self) -> str:
        with self._explaining_faults():
            self._project_id = self._connection.project_id(self._settings.project)
        return self._project_id

    def listing(self, window: Window) -> Iterator[ListedTrace]:
        conditions = [*_within(window), *_conditions(self._settings.filter or {})]
        with self._explaining_faults(self._settings.filter):
            for call in self._calls({"trace_roots_only": True}, _OUTLINE, conditions):
                started = seconds_of(call["started_at"])
                is_finished = bool(call.get("ended_at"))
                yield ListedTrace(call["id"], _name(call), started, is_finished, _is_ours(call))

    def traces(self, ids: Sequence[str], window: Window, with_steps: bool) -> list[RootTrace]:
        with self._explaining_faults():
            calls = self._content(ids, _within(window))
            traces = {call["id"]: _root_trace(call) for call in calls}
            if calls and with_steps:
                self._add_steps(traces, [call["trace_id"] for call in calls])
        return list(traces.values())

    def _add_steps(self, traces: dict[str, RootTrace], trace_ids: list[str]) -> None:
        """The outline of every call comes first, so that the prompts of models are not downloaded."""
        outline = {call["id"]: call for call in self._calls({"trace_ids": trace_ids}, _OUTLINE)}
        kinds = {each: kind for each, call in outline.items() if each not in traces and (kind := self._kind(call))}
        root_of = {}
        for call_id in kinds:
            above = outline[call_id].get("parent_id")
            while above in outline and above not in kinds and above not in traces:
                above = outline[above].get("parent_id")
            if above in traces:
                root_of[call_id] = above
        for ids in batched(root_of, _PAGE // 2, strict=False):
            for call in self._content(ids):
                traces[root_of[call["id"]]].root.steps.append(_step(call, kinds[call["id"]]))

    def _kind(self, call: Json) -> StepKind | None:
        if (name := _name(call)) in self._settings.retrievers:
            return "retriever"
        return "tool" if name in self._settings.tools else _marked_kind(call)

    def _content(self, ids: Sequence[str], conditions: Sequence[Json] = ()) -> list[Json]:
        calls = list(self._calls({"call_ids": list(ids)}, _CONTENT, conditions, most=len(ids)))
        for call in calls:
            call["inputs"] = {key: value for key, value in (call.get("inputs") or {}).items() if key != "self"}
        values = plain_values(
            [[call["inputs"], call.get("output")] for call in calls], self._connection, self._project_id
        )
        return [
            call | {"inputs": inputs, "output": output} for call, (inputs, output) in zip(calls, values, strict=True)
        ]

    def _calls(
        self, chosen: Json, columns: list[str], conditions: Sequence[Json] = (), most: int | None = None
    ) -> Iterator[Json]:
        """Oldest first, so that a call which arrives meanwhile can repeat one across pages, but not hide one."""
        query = {"project_id": self._project_id, "filter": chosen, "columns": columns, "latest_only": True}
        order = [{"field": field, "direction": "asc"} for field in ("started_at", "id")]
        where = {"query": {"$expr": {"$and": list(conditions)}}} if conditions else {}
        request = query | where | {"sort_by": order, "limit": _PAGE}
        offset = 0
        while offset != most:
            page = self._connection.read_lines("/calls/stream_query", request | {"offset": offset})
            if not page:
                return
            yield from page
            offset += len(page)

    @contextmanager
    def _explaining_faults(self, users_filter: Json | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            status = error.status_code if isinstance(error, APIStatusError) else None
            if users_filter and status in (400, 422):
                raise ConfigError(redact(f"dataset.filter: Weave refused it. {error}")) from None
            if status in (403, 404):
                project = self._settings.project
                raise ConfigError(
                    f"dataset.project: Weave has no project {project!r} that this key may read."
                ) from None
            raise Outage(redact(f"Cannot read the traces from Weave: {describe(error)}")) from None


def _within(window: Window) -> list[Json]:
    def from_(moment: datetime) -> Json:
        return {"$gte": [{"$getField": "started_at"}, {"$literal": moment.timestamp()}]}

    return [from_(window.since), {"$not": [from_(window.until)]}]


def _conditions(wanted: Json, path: str = "") -> Iterator[Json]:
    for key, value in wanted.items():
        if key.startswith("$"):
            yield value if key == "$expr" else {key: value}
        elif isinstance(value, dict):
            yield from _conditions(value, f"{path}{key}.")
        else:
            choices = value if isinstance(value, list) else [value]
            yield {"$or": [{"$eq": [{"$getField": path + key}, {"$literal": each}]} for each in choices]}


def _is_ours(call: Json) -> bool:
    """A guard's decision, or the evaluation that mirrors a run."""
    return call["op_name"] == GUARD_OP or "evalfw" in _attributes(call)


def _root_trace(call: Json) -> RootTrace:
    attributes = _attributes(call)
    metadata = {key: value for key, value in attributes.items() if key not in _WEAVES_ATTRIBUTES}
    tags = attributes.get("tags") or []
    if run := _langchain_run(call):
        metadata |= run.get("extra", {}).get("metadata", {})
        tags = run.get("tags") or tags
    tags = tags if isinstance(tags, list) else [tags]
    return RootTrace(call["id"], _step(call, "chain"), call.get("thread_id"), metadata, tags)


def _step(call: Json, kind: Literal["chain"] | StepKind) -> Step:
    started = seconds_of(call["started_at"])
    ended = seconds_of(call["ended_at"]) if call.get("ended_at") else started
    output = run.get("outputs") if (run := _langchain_run(call)) else call["output"]
    return Step(_name(call), kind, started, ended, call["inputs"], output, _error(call))


def _marked_kind(call: Json) -> StepKind | None:
    """Weave's tracer for LangChain leaves a call's attributes, its kind among them, on the calls that follow it."""
    attributes = _attributes(call)
    if "lc_id" in attributes:
        return _LANGCHAIN_KINDS.get(_langchain_type(call))
    return _KINDS.get(attributes.get("weave", {}).get("kind"))


def _langchain_type(call: Json) -> str:
    """Such as `Tool`, for the op `langchain.Tool.weather`. It is empty for a call that is not LangChain's."""
    op = _op(call)
    return op.split(".")[1] if op.startswith("langchain.") and "lc_id" in _attributes(call) else ""


def _langchain_run(call: Json) -> Json | None:
    """That tracer keeps the whole of LangChain's record as a call's output."""
    output = call["output"]
    return output if _langchain_type(call) and isinstance(output, dict) else None


def _error(call: Json) -> str | None:
    """Weave's SDK writes an exception as JSON, with its traceback."""
    exception: str | None = call.get("exception")
    with suppress(ValueError, TypeError, KeyError):
        return "{type}: {message}".format(**json.loads(exception or ""))
    return exception or None


def _name(call: Json) -> str:
    """It is the same for every call of a function, which a display name is not."""
    return str(_attributes(call).get("lc_name")) if _langchain_type(call) else _op(call)


def _op(call: Json) -> str:
    op: str = call["op_name"]
    return unquote(op.rpartition("/")[2].partition(":")[0]) if op.startswith("weave:///") else op


def _attributes(call: Json) -> Json:
    return call.get("attributes") or {}
