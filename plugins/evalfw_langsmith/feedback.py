"""Puts scores onto an app's own traces, as feedback."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched

from langsmith import Client
from langsmith.schemas import Feedback
from langsmith.utils import LangSmithConflictError
from pydantic_core import to_json

from evalfw.plugin import Trace, stable_id
from evalfw_langsmith.runs import Json, feedback_score, hidden_parts, hides_text

RUNS_IN_A_QUERY = 50
_REQUESTS_AT_ONCE = 8


class FeedbackWriter:
    def __init__(self, client: Client, project_id: str) -> None:
        self._client = client
        self._project_id = project_id
        self._hides_text = hides_text(hidden_parts())

    def write(self, traces: Sequence[Trace]) -> None:
        """LangSmith is asked what it has, since the last run may have been on another machine."""
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            for some in batched(traces, RUNS_IN_A_QUERY, strict=False):
                entries = [entry for trace in some for entry in self._entries(trace)]
                keys = sorted({entry["key"] for entry in entries})
                found = self._client.list_feedback(run_ids=[trace.case.id for trace in some], feedback_key=keys)
                stored = {str(feedback.id): feedback for feedback in found}
                list(threads.map(self._put, entries, [stored.get(entry["id"]) for entry in entries]))

    def _entries(self, trace: Trace) -> Iterator[Json]:
        common = {
            "run_id": trace.case.id,
            "trace_id": trace.case.id,
            "session_id": self._project_id,
            "start_time": trace.case.extra["time"],
            "feedback_source": {"type": "model"},
            "extend_trace_retention": False,  # Feedback would otherwise move the trace to a dearer tier.
        }
        for score in trace.scores:
            comment = None if self._hides_text else score.reasoning
            by_key: dict[str, Json] = {
                score.judge: feedback_score(score.score) | {"comment": comment},
                f"{score.judge}_passed": {"score": bool(score.passed)},
            }
            for key, entry in by_key.items():
                yield {"id": stable_id(trace.case.id, key), "key": key, **common, **entry}

    def _put(self, entry: Json, stored: Feedback | None) -> None:
        verdict = {name: entry.get(name) for name in ("score", "value", "comment")}
        if stored is None:
            with suppress(LangSmithConflictError):  # Another run has just written it.
                self._client.request_with_retries("POST", "/feedback", data=to_json(entry))
        elif (stored.score, stored.value) != (verdict["score"], verdict["value"]):
            self._client.request_with_retries("PATCH", f"/feedback/{entry['id']}", data=to_json(verdict))
