"""Mirrors a run as a Weave evaluation and a guard's decisions as traces, and scores an app's own traces."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from weave.trace.urls import project_weave_root_url, redirect_call
from weave.wandb_interface.project_creator import ensure_project_exists

from evalfw.plugin import Experiment, Outage, Resources, Step, Trace, TrackerSettings, batches, call, stable_id
from evalfw_weave.calls import IMPERATIVE, LONGEST_DISPLAY_NAME, CallWriter, Json, decision_calls
from evalfw_weave.feedback import FeedbackWriter
from evalfw_weave.objects import MOST_REQUEST_BYTES, Publisher
from evalfw_weave.service import Service, as_data

_CALLS_IN_A_REQUEST = 1000


class WeaveTracker:
    def __init__(self, settings: TrackerSettings, resources: Resources) -> None:
        if (service := Service.connect()) is None:
            raise Outage("there is no key; set WANDB_API_KEY.")
        self._service = service
        self._project = settings.project
        self._project_id = ""

    async def start(self, experiment: Experiment) -> str:
        self._project_id = await call(self._ensure_project)
        self._refs = refs = await Publisher(self._service, self._project_id).publish(experiment)
        self._writer = writer = CallWriter(refs, experiment.id, experiment.started)
        if not await call(self._stored, [writer.root_id]):
            root = {
                "project_id": self._project_id,
                "id": writer.root_id,
                "trace_id": writer.trace_id,
                "op_name": refs.ops["evaluate"],
                "display_name": experiment.name[:LONGEST_DISPLAY_NAME],
                "started_at": datetime.fromtimestamp(experiment.started, UTC),
                "attributes": IMPERATIVE | {"evalfw": as_data(dict(experiment.metadata))},
                "inputs": {"self": refs.evaluation, "model": refs.model},
            }
            await call(self._service.post, f"/v2/{self._project_id}/call/start", {"start": root})
        self._started = experiment.started
        entity, project = self._project_id.split("/")
        return redirect_call(entity, project, writer.root_id)

    async def send(self, traces: Sequence[Trace], resent: bool) -> None:
        await call(lambda: self._complete([each for trace in traces for each in self._writer.calls(trace)], resent))

    async def finish(self, summary: Mapping[str, Any], ended: float) -> None:
        await call(self._finish, _output(summary), ended)

    async def start_scoring(self, project_id: str) -> str:
        self._feedback = FeedbackWriter(self._service, project_id)
        entity, project = project_id.split("/")
        return project_weave_root_url(entity, project)

    async def score(self, traces: Sequence[Trace]) -> None:
        await call(self._feedback.write, traces)

    def log(self, traces: Sequence[Trace], resent: bool) -> None:
        self._project_id = self._project_id or self._ensure_project()
        self._complete([each for trace in traces for each in decision_calls(trace, self._project_id)], resent)

    def _ensure_project(self) -> str:
        entity, project = self._service.project_id(self._project).split("/")
        return f"{entity}/{ensure_project_exists(entity, project)['project_name']}"

    def _complete(self, calls: list[Json], resent: bool) -> None:
        stored = self._stored([each["id"] for each in calls]) if resent else {}
        missing = (each for each in calls if each["id"] not in stored)
        for batch in batches(missing, _CALLS_IN_A_REQUEST, MOST_REQUEST_BYTES):
            self._service.post(f"/v2/{self._project_id}/calls/complete", {"batch": batch})

    def _stored(self, ids: list[str]) -> dict[str, Json]:
        query = {"project_id": self._project_id, "columns": ["id", "ended_at"]}
        pages = (
            query | {"filter": {"call_ids": page}} for page in batches(ids, _CALLS_IN_A_REQUEST, MOST_REQUEST_BYTES)
        )
        return {found["id"]: found for page in pages for found in self._service.read_lines("/calls/stream_query", page)}

    def _finish(self, output: Json, ended: float) -> None:
        refs = self._refs
        root_id = self._writer.root_id
        summarize = self._writer.call(
            Step("", "chain", ended, ended), stable_id(root_id, "summarize", at=ended), root_id
        )
        summarize |= {"op_name": refs.ops["summarize"], "inputs": {"self": refs.evaluation}, "attributes": IMPERATIVE}
        self._complete([summarize | {"output": output}], resent=True)
        if not self._stored([root_id]).get(root_id, {}).get("ended_at"):
            times = {"started_at": datetime.fromtimestamp(self._started, UTC), "ended_at": summarize["ended_at"]}
            end = {"project_id": self._project_id, "id": root_id, **times, "output": output, "summary": {}}
            self._service.post(f"/v2/{self._project_id}/call/end", {"end": end})


def _output(summary: Mapping[str, Any]) -> Json:
    """Each judge's figures in the shape that Weave's comparison view reads, and our whole summary beside them."""
    output: Json = {}
    for name, judge in summary["judges"].items():
        if "mean" in judge:
            low, high = judge["scale"]
            mean = judge["mean"]["value"]
            passed = {"true_count": judge["passed"], "true_fraction": judge["pass_rate"]["value"]}
            output[name] = {
                "score": {"mean": mean},
                "normalised": {"mean": (mean - low) / (high - low)},
                "passed": passed,
            }
    return output | {"output": as_data(dict(summary))}
