"""Mirrors a run as a LangSmith experiment and a guard's decisions as traces, and scores an app's own traces."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from langsmith.schemas import Dataset, TracerSession
from langsmith.utils import LangSmithConflictError, LangSmithNotFoundError
from pydantic_core import to_json

from evalfw.plugin import Experiment, Outage, Resources, Trace, TrackerSettings, as_dict, batches, call, stable_id
from evalfw_langsmith.client import connect
from evalfw_langsmith.feedback import RUNS_IN_A_QUERY, FeedbackWriter
from evalfw_langsmith.runs import LEAD_S, RunWriter, feedback_score, hidden_parts, hides_text

_MOST_REQUEST_BYTES = 15_000_000  # The limit is 20 MB, and the parts' headers add some.
_OLDEST_S = 23 * 3600
_EXAMPLES_IN_A_REQUEST = 500
_CASES_IN_A_REQUEST = 100


class LangSmithTracker:
    def __init__(self, settings: TrackerSettings, resources: Resources) -> None:
        if (client := connect()) is None:
            raise Outage("there is no key; set LANGSMITH_API_KEY.")
        self._client = client
        self._prefix = settings.project

    async def start(self, experiment: Experiment) -> str:
        self._experiment = experiment
        self._dataset_id = experiment.dataset.details.get("langsmith_dataset") or await self._publish_dataset()
        project: TracerSession = await call(self._find_or_create_project)
        self._project_id = str(project.id)
        workspace = (project.url or "").partition("/projects/p/")[0]
        return f"{workspace}/datasets/{self._dataset_id}/compare?selectedSessions={project.id}"

    async def send(self, traces: Sequence[Trace], resent: bool) -> None:
        shifts: list[float] = self._experiment.state.setdefault("shifts", [0.0])
        if resent and not (traces := await call(self._missing, traces, shifts)):
            return
        by_shift: dict[float, list[Trace]] = {}
        for trace in traces:
            by_shift.setdefault(self._shift_for(trace, shifts), []).append(trace)
        for shift, shifted in by_shift.items():
            await call(self._ingest, shifted, RunWriter(self._project_id, shift), self._example_id)

    def _shift_for(self, trace: Trace, shifts: list[float]) -> float:
        """LangSmith takes only times within a day of now, and a resumed run has both old cases and new ones."""
        now = time.time()
        for shift in shifts:
            if now - _OLDEST_S <= trace.target.started + shift <= now + LEAD_S:
                return shift
        shifts.append(round(now - _OLDEST_S / 2 - trace.target.started))
        self._experiment.save_state()
        return shifts[-1]

    async def finish(self, summary: Mapping[str, Any], ended: float) -> None:
        await call(self._finish, summary)

    async def start_scoring(self, project_id: str) -> str:
        self._feedback = FeedbackWriter(self._client, project_id)
        project: TracerSession = await call(self._client.read_project, project_id=project_id)
        return project.url or ""

    async def score(self, traces: Sequence[Trace]) -> None:
        await call(self._feedback.write, traces)

    def log(self, traces: Sequence[Trace], resent: bool) -> None:
        """A resend comes within seconds, while LangSmith still knows the ids and refuses them."""
        self._ingest(traces, RunWriter(self._tracing_project_id, 0), lambda trace: None)

    @cached_property
    def _tracing_project_id(self) -> str:
        with suppress(LangSmithConflictError):
            return str(self._client.create_project(self._prefix).id)
        return str(self._client.read_project(project_name=self._prefix).id)

    async def _publish_dataset(self) -> str:
        experiment = self._experiment
        name = f"{self._prefix} {experiment.dataset.name} {experiment.dataset_digest[:10]}"
        hidden = [part for part in hidden_parts() if part != "extra"]
        if hidden:  # A later run that hides nothing must not be given these blank examples.
            name += f" with hidden {' and '.join(hidden)}"
        dataset: Dataset = await call(self._find_or_create_dataset, name)
        if (dataset.example_count or 0) < experiment.size:
            present = await call(lambda: {str(each.id) for each in self._client.list_examples(dataset_id=dataset.id)})
            examples = (
                _example(example_id, row, hidden)
                for _, row in experiment.dataset.rows
                if (example_id := stable_id(str(dataset.id), row["id"])) not in present
            )
            for batch in batches(examples, _EXAMPLES_IN_A_REQUEST, _MOST_REQUEST_BYTES):
                await call(self._client.create_examples, dataset_id=dataset.id, examples=batch)
        return str(dataset.id)

    def _find_or_create_dataset(self, name: str) -> Any:
        with suppress(LangSmithNotFoundError):
            return self._client.read_dataset(dataset_name=name)
        return self._client.create_dataset(name, description="Written by evalfw. Its name has a hash of its rows.")

    def _find_or_create_project(self) -> Any:
        experiment = self._experiment
        name = f"{self._prefix} {experiment.name}"
        with suppress(LangSmithConflictError):
            return self._client.create_project(
                name,
                reference_dataset_id=self._dataset_id,
                metadata=self._metadata(),
                num_examples=experiment.size,
                num_repetitions=experiment.repeats,
                evaluator_keys=list(experiment.judges),
            )
        return self._client.read_project(project_name=name)

    def _metadata(self) -> dict[str, Any]:
        details = self._experiment.dataset.details
        config = self._experiment.metadata["config"]
        source = {"dataset_version": details.get("version"), "dataset_splits": config["dataset"].get("splits")}
        return {**self._experiment.metadata, **(source if "langsmith_dataset" in details else {})}

    def _missing(self, traces: Sequence[Trace], shifts: list[float]) -> list[Trace]:
        """A case's runs and feedback go in one request, so its feedback shows that it arrived."""
        ids = {
            RunWriter(self._project_id, shift).root_id(trace): n for shift in shifts for n, trace in enumerate(traces)
        }
        pages = (
            self._client.list_feedback(run_ids=page) for page in batches(ids, RUNS_IN_A_QUERY, _MOST_REQUEST_BYTES)
        )
        arrived = {ids[str(feedback.run_id)] for page in pages for feedback in page}
        return [trace for n, trace in enumerate(traces) if n not in arrived]

    def _ingest(self, traces: Sequence[Trace], writer: RunWriter, example_id: Callable[[Trace], str | None]) -> None:
        cases = (writer.parts(trace, example_id(trace)) for trace in traces)
        for batch in batches(cases, _CASES_IN_A_REQUEST, _MOST_REQUEST_BYTES):
            boundary = secrets.token_hex()
            body = _multipart((part for parts in batch for part in parts), boundary)
            self._post("/runs/multipart", body, f"multipart/form-data; boundary={boundary}")

    def _post(self, path: str, body: bytes, content_type: str) -> None:
        """The SDK's `multipart_ingest` logs a refusal and returns as if all were well. This raises."""
        with suppress(LangSmithConflictError):  # It has these ids already.
            self._client.request_with_retries("POST", path, data=body, headers={"Content-Type": content_type})

    def _example_id(self, trace: Trace) -> str:
        if "langsmith_dataset" in self._experiment.dataset.details:
            return str(trace.case.extra["langsmith_example"])
        return stable_id(self._dataset_id, trace.case.id)

    def _finish(self, summary: Mapping[str, Any]) -> None:
        for name, judge in summary["judges"].items():
            for measure in judge.keys() & {"mean", "pass_rate"}:
                key = f"{name}_{measure}"
                estimate = judge[measure]
                feedback = feedback_score(estimate["value"]) | {
                    "id": stable_id(self._project_id, key),
                    "key": key,
                    "comment": "95% interval: {low:.4f} to {high:.4f}".format(**estimate),
                    "session_id": self._project_id,
                    "feedback_source": {"type": "model"},
                }
                self._post("/feedback", to_json(feedback), "application/json")
        if hides_text(hidden_parts()):  # The summary quotes the worst cases, and errors.
            summary = _figures_in(summary)
        metadata = self._metadata() | {"summary": summary}
        self._client.update_project(self._project_id, metadata=metadata, end_time=datetime.now(UTC))


def _example(example_id: str, row: Mapping[str, Any], hidden: list[str]) -> dict[str, Any]:
    has_reference = "reference" in row and "outputs" not in hidden
    return {
        "id": example_id,
        "inputs": {} if "inputs" in hidden else as_dict(row["input"], "input"),
        "reference_outputs": {"reference": row["reference"]} if has_reference else None,
        "metadata": {"id": row["id"]},
    }


def _figures_in(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The numbers at any depth, without any text or list."""
    figures: dict[str, Any] = {}
    for key, value in summary.items():
        if isinstance(value, Mapping):
            figures[key] = _figures_in(value)
        elif isinstance(value, int | float):
            figures[key] = value
    return figures


def _multipart(parts: Iterable[tuple[str, Any]], boundary: str) -> bytes:
    body = bytearray()
    for name, value in parts:
        content = to_json(value, inf_nan_mode="null")
        body += f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n'.encode()
        body += b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(content), content)
    return bytes(body) + f"--{boundary}--\r\n".encode()
