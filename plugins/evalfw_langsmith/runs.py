"""A case as LangSmith's runs and feedback."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

from langsmith.utils import get_env_var

from evalfw.plugin import Score, Step, Trace, as_dict, stable_id

Json = dict[str, Any]
_LARGEST_SCORE = 99_999.9999
_OUR_TAG = "written-by-evalfw"
LEAD_S = 3600
"""How far in the future a time may be, since a cluster's clocks may be ahead of ours."""


def feedback_score(value: float | None) -> Json:
    """One score that is out of bounds would sink its whole batch."""
    if value is None:
        return {"score": None}
    return {"value": value} if abs(value) > _LARGEST_SCORE else {"score": round(value, 4)}


def hidden_parts() -> list[str]:
    """The parts of a run that the user keeps from LangSmith."""
    parts = {"inputs": "HIDE_INPUTS", "outputs": "HIDE_OUTPUTS", "extra": "HIDE_METADATA"}
    return [part for part, switch in parts.items() if get_env_var(switch) == "true"]


def hides_text(hidden: list[str]) -> bool:
    """Whether a judge's words must be kept from LangSmith too, since they quote the input and the output."""
    return "inputs" in hidden or "outputs" in hidden


def is_ours(root: Json) -> bool:
    """Version 0.1.0 set no tag, and is known by its metadata."""
    return _OUR_TAG in (root.get("tags") or ()) or {"case", "target_seconds"} <= (root.get("metadata") or {}).keys()


def _without_text(score: Score) -> Score:
    """A judge's prompt, reasoning and errors quote both the input and the output."""

    def blank(step: Step) -> Step:
        return replace(step, input=None, output=None, error=step.error and "hidden", steps=list(map(blank, step.steps)))

    return replace(score, reasoning=None, step=blank(score.step))


class RunWriter:
    """`shift` is added to every time, for a run that is older than the day which LangSmith allows."""

    def __init__(self, project_id: str, shift: float) -> None:
        self._project_id = project_id
        self._shift = shift
        self._latest = time.time() + LEAD_S
        self._hidden = hidden_parts()

    def root_id(self, trace: Trace) -> str:
        return self._id(trace, trace.target, 0)

    def parts(self, trace: Trace, example_id: str | None) -> list[tuple[str, Any]]:
        """The named parts of a multipart request."""
        case, target = trace.case, trace.target
        root = Step(case.id, "chain", target.started, trace.ended, target.input, target.output, target.error)
        numbers = count()
        root_run = self._run(root, self._id(trace, root, next(numbers)), None)
        root_run |= {"reference_example_id": example_id, "tags": [_OUR_TAG]}
        about = {
            "case": case.id,
            "repeat": case.repeat,
            "label": case.label,
            "target_seconds": target.ended - target.started,
        }
        if "extra" not in self._hidden:
            root_run["extra"]["metadata"] |= {key: value for key, value in about.items() if value is not None}

        def tree(step: Step, parent: Json) -> Iterator[Json]:
            run = self._run(step, self._id(trace, step, next(numbers)), parent)
            yield run
            for inner in step.steps:
                yield from tree(inner, run)

        runs = [root_run, *tree(target, root_run)]
        feedback: list[Json] = []
        scores = map(_without_text, trace.scores) if hides_text(self._hidden) else trace.scores
        for score in scores:
            judges_runs = list(tree(score.step, root_run))
            runs += judges_runs
            feedback += self._feedback(score, root_run, judges_runs[0]["id"])
        parts = []
        for run in runs:
            apart = [
                (f"post.{run['id']}.{key}", run.pop(key))
                for key in ("inputs", "outputs", "extra", "error")
                if key in run
            ]
            parts += [(f"post.{run['id']}", run), *apart]
        return parts + [(f"feedback.{each['id']}", each) for each in feedback]

    def _id(self, trace: Trace, step: Step, number: int) -> str:
        return stable_id(self._project_id, trace.position, trace.case.repeat, number, at=step.started + self._shift)

    def _shifted(self, moment: float) -> datetime:
        """A case may be judged days after its target ran, and the target's shift would put that in the future."""
        return datetime.fromtimestamp(min(moment + self._shift, self._latest), UTC)

    def _run(self, step: Step, run_id: str, parent: Json | None) -> Json:
        started = self._shifted(step.started)
        order = f"{started:%Y%m%dT%H%M%S%f}Z{run_id}"
        metadata: Json = {"ls_model_name": step.model} if step.model else {}
        if usage := step.usage:
            metadata["usage_metadata"] = {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "input_token_details": {"cache_read": usage.cache_read_tokens},
            }
        if self._shift:
            metadata["true_start_time"] = datetime.fromtimestamp(step.started, UTC)
        run = {
            "id": run_id,
            "name": step.name,
            "run_type": step.kind,
            "session_id": self._project_id,
            "trace_id": parent["trace_id"] if parent else run_id,
            "parent_run_id": parent and parent["id"],
            "dotted_order": f"{parent['dotted_order']}.{order}" if parent else order,
            "start_time": started,
            "end_time": self._shifted(step.ended),
            "inputs": as_dict(step.input, "input"),
            "outputs": as_dict(step.output, "output"),
            "extra": {"metadata": metadata},
        }
        return run | {part: {} for part in self._hidden} | ({"error": step.error} if step.error else {})

    def _feedback(self, score: Score, root: Json, judge_run_id: str) -> list[Json]:
        if score.score is None:
            entries = {score.judge: {"comment": score.step.error, "extra": {"error": True}}}
        else:
            entries = {
                score.judge: feedback_score(score.score) | {"comment": score.reasoning},
                f"{score.judge}_normalised": feedback_score(score.normalised),
                f"{score.judge}_passed": {"score": score.passed},
            }
        common = {
            "run_id": root["id"],
            "trace_id": root["id"],
            "session_id": self._project_id,
            "start_time": root["start_time"],
            "feedback_source": {"type": "model", "metadata": {"__run": {"run_id": judge_run_id}}},
        }
        return [{"id": stable_id(root["id"], key), "key": key, **common, **entry} for key, entry in entries.items()]
