"""The traces of a LangSmith project, as a dataset."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from langsmith.utils import LangSmithError, LangSmithNotFoundError
from pydantic_core import from_json, to_json
from requests import HTTPError, RequestException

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
from evalfw_langsmith.client import connect
from evalfw_langsmith.runs import Json, is_ours

_LONGEST_WINDOW = timedelta(days=401)
_PAGE = 1000
_CLOCK_SKEW = timedelta(minutes=5)
"""A trace's steps may have been timed on other machines than its root."""
_UNFINISHED = ("PENDING", "INTERRUPTED", "CANCELLED")
_OF_EVERY_RUN = ["ID", "NAME", "STATUS", "START_TIME", "END_TIME"]
_CONTENT = [*_OF_EVERY_RUN, "INPUTS", "OUTPUTS", "ERROR"]


class LangSmithTraces:
    class Settings(TraceSettings):
        filter: str | None = None
        """In LangSmith's own query language."""

    service = "langsmith"

    def __init__(self, settings: Settings, resources: Resources) -> None:
        if (client := connect()) is None:
            raise ConfigError("dataset=langsmith_traces needs a key: set the environment variable LANGSMITH_API_KEY.")
        self._client = client
        self._settings = settings

    def project_id(self) -> str:
        with _explaining_faults():
            try:
                self._project_id = str(self._client.read_project(project_name=self._settings.project).id)
            except LangSmithNotFoundError:
                raise ConfigError(f"dataset.project: LangSmith has no project {self._settings.project!r}.") from None
        return self._project_id

    def listing(self, window: Window) -> Iterator[ListedTrace]:
        if window.until - window.since > _LONGEST_WINDOW:
            raise ConfigError(f"dataset.since: LangSmith searches at most {_LONGEST_WINDOW.days} days at a time.")
        chosen = {"filter": self._settings.filter} if self._settings.filter else {}
        for run in self._runs(window, [*_OF_EVERY_RUN, "TAGS", "METADATA"], is_root=True, **chosen):
            is_finished = bool(run.get("end_time")) and run.get("status") not in _UNFINISHED
            yield ListedTrace(
                run["id"], run.get("name") or "", seconds_of(run["start_time"]), is_finished, is_ours(run)
            )

    def traces(self, ids: Sequence[str], window: Window, with_steps: bool) -> list[RootTrace]:
        traces = [
            RootTrace(run["id"], _step(run, "chain"), run.get("thread_id"), _metadata(run), run.get("tags") or ())
            for run in self._runs(window, [*_CONTENT, "THREAD_ID", "TAGS", "METADATA"], ids=list(ids))
        ]
        if traces and with_steps:
            self._add_steps({trace.id: trace.root for trace in traces}, window)
        return traces

    def _add_steps(self, roots: dict[str, Step], window: Window) -> None:
        settings = self._settings
        kinds = ['eq(run_type, "tool")', 'eq(run_type, "retriever")']
        kinds += [f"eq(name, {json.dumps(name)})" for name in (*settings.retrievers, *settings.tools)]
        wanted = f"and(in(trace_id, {json.dumps(list(roots))}), or({', '.join(kinds)}))"
        ended = datetime.fromtimestamp(max(root.ended for root in roots.values()), UTC)
        span = Window(window.since - _CLOCK_SKEW, max(ended, window.until) + _CLOCK_SKEW)
        selects = [*_CONTENT, "RUN_TYPE", "TRACE_ID", "PARENT_RUN_IDS"]
        runs = {run["id"]: run for run in self._runs(span, selects, is_root=False, filter=wanted)}
        for run in sorted(runs.values(), key=lambda run: (seconds_of(run["start_time"]), run["id"])):
            if runs.keys().isdisjoint(run.get("parent_run_ids") or ()):
                is_tool = run["name"] in settings.tools or run["run_type"].lower() == "tool"
                is_tool = is_tool and run["name"] not in settings.retrievers
                roots[run["trace_id"]].steps.append(_step(run, "tool" if is_tool else "retriever"))

    def _runs(self, window: Window, selects: list[str], **conditions: Any) -> Iterator[Json]:
        """Unless it is told otherwise, LangSmith searches one day and gives only ids.

        The SDK's own pager stops at an empty page, even if that has a cursor.
        """
        query: Json = conditions | {"project_ids": [self._project_id], "selects": selects, "page_size": _PAGE}
        query |= {"min_start_time": window.since, "max_start_time": window.until}
        while True:
            with _explaining_faults(query.get("filter") if query.get("is_root") else None):
                reply = self._client.request_with_retries("POST", "/api/v2/runs/query", data=to_json(query))
                page = from_json(reply.content)
                items = page["items"] or []
            yield from items
            if not (cursor := page.get("next_cursor")):
                return
            if cursor == query.get("cursor"):
                raise Outage("Cannot read the traces from LangSmith: it gives the same page again and again.")
            query["cursor"] = cursor


@contextmanager
def _explaining_faults(users_filter: str | None = None) -> Iterator[None]:
    try:
        yield
    except LangSmithNotFoundError:
        raise Outage("Cannot read the traces from LangSmith: that needs version 0.16 of its server.") from None
    except (LangSmithError, RequestException, ValueError, KeyError, TypeError) as error:
        if users_filter and _status_behind(error) in (400, 422):
            raise ConfigError(redact(f"dataset.filter: LangSmith refused {users_filter!r}. {error}")) from None
        raise Outage(redact(f"Cannot read the traces from LangSmith: {describe(error)}")) from None


def _status_behind(error: BaseException | None) -> int | None:
    """The SDK's errors keep the reply only in their chain of causes."""
    while error:
        if isinstance(error, HTTPError) and error.response is not None:
            return error.response.status_code
        error = error.__context__
    return None


def _step(run: Json, kind: Literal["chain", "retriever", "tool"]) -> Step:
    started = seconds_of(run["start_time"])
    ended = seconds_of(run["end_time"]) if run.get("end_time") else started
    return Step(run.get("name") or "", kind, started, ended, run.get("inputs") or {}, run.get("outputs"), _error(run))


def _error(run: Json) -> str | None:
    """Without its traceback, which the SDK puts after the message."""
    if not (error := (run.get("error") or "").strip()):
        return "the run failed" if run.get("status") == "ERROR" else None
    message: str = error.partition("Traceback (most recent call last)")[0].strip() or error.splitlines()[-1]
    return message


def _metadata(run: Json) -> Json:
    """The SDK adds its own environment variables."""
    metadata = run.get("metadata") or {}
    return {key: value for key, value in metadata.items() if not key.startswith(("LANGSMITH_", "LANGCHAIN_"))}
