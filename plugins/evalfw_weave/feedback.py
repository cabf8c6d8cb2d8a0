"""Puts scores onto an app's own calls, as the feedback that Weave's scorers leave."""

from collections.abc import Iterator, Sequence

from evalfw.plugin import Trace, batches, stable_id
from evalfw_weave.calls import Json, score_output
from evalfw_weave.objects import MOST_REQUEST_BYTES, Publisher
from evalfw_weave.service import Service, object_name

_IN_A_REQUEST = 200
_ID = {"$getField": "id"}


class FeedbackWriter:
    def __init__(self, service: Service, project_id: str) -> None:
        self._service = service
        self._project_id = project_id
        self._scorers: dict[str, str] = {}

    def write(self, traces: Sequence[Trace]) -> None:
        """Weave keeps both of two entries with one id, so it is first asked what it has."""
        wanted = (entry for trace in traces for entry in self._entries(trace))
        for entries in batches(wanted, _IN_A_REQUEST, MOST_REQUEST_BYTES):
            stored = self._verdicts([entry["id"] for entry in entries])
            due = [entry for entry in entries if stored.get(entry["id"]) != _verdict(entry)]
            if outdated := [entry["id"] for entry in due if entry["id"] in stored]:
                self._delete(outdated)
            if due:
                self._service.post("/feedback/batch/create", {"batch": due})

    def _entries(self, trace: Trace) -> Iterator[Json]:
        for score in trace.scores:
            if score.judge not in self._scorers:
                self._scorers[score.judge] = Publisher(self._service, self._project_id).scorer(score.judge)
            yield {
                "id": stable_id(trace.case.id, score.judge),
                "project_id": self._project_id,
                "weave_ref": f"weave:///{self._project_id}/call/{trace.case.id}",
                "feedback_type": f"wandb.runnable.{object_name(score.judge)}",
                "runnable_ref": self._scorers[score.judge],
                "payload": {"output": score_output(score)},
            }

    def _verdicts(self, ids: list[str]) -> dict[str, tuple[float, bool]]:
        among = {"$in": [_ID, [{"$literal": each} for each in ids]]}
        query = {"project_id": self._project_id, "query": {"$expr": among}, "fields": ["id", "payload"]}
        return {entry["id"]: _verdict(entry) for entry in self._service.read("/feedback/query", query)["result"]}

    def _delete(self, ids: list[str]) -> None:
        """A purge takes no `$in`."""
        any_of = {"$or": [{"$eq": [_ID, {"$literal": each}]} for each in ids]}
        self._service.post("/feedback/purge", {"project_id": self._project_id, "query": {"$expr": any_of}})


def _verdict(entry: Json) -> tuple[float, bool]:
    output = entry["payload"]["output"]
    return output["score"], output["passed"]
