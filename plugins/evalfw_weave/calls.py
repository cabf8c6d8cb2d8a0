"""A case as Weave's calls, in the tree that its EvaluationLogger makes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

from evalfw.plugin import Score, Step, Trace, as_dict, stable_id
from evalfw_weave.objects import Refs
from evalfw_weave.service import as_data

Json = dict[str, Any]
IMPERATIVE = {"_weave_eval_meta": {"imperative": True}}
GUARD_OP = "guard"
LONGEST_DISPLAY_NAME = 128
_BETWEEN_JUDGES_S = 2e-6
"""Weave keeps times to the microsecond."""
_SCORING = {"_weave_eval_meta": {"imperative": True, "score": True}}


class CallWriter:
    def __init__(self, refs: Refs, run_id: str, started: float) -> None:
        self._refs = refs
        self.root_id = stable_id(refs.project_id, run_id, at=started)
        self.trace_id = stable_id(refs.project_id, run_id, "trace", at=started)

    def calls(self, trace: Trace) -> Iterator[Json]:
        refs = self._refs
        target = trace.target
        numbers = count()
        row = refs.rows[trace.position] if refs.rows else trace.case.extra["weave_row"]
        example = f"{refs.dataset}/attr/rows/id/{row}"
        output = as_data(target.output)

        def new_id(step: Step) -> str:
            return stable_id(self.root_id, trace.position, trace.case.repeat, next(numbers), at=step.started)

        def tree(step: Step, parent_id: str, **fields: Any) -> Iterator[Json]:
            made = self.call(step, new_id(step), parent_id) | fields
            yield made
            for inner in step.steps:
                yield from tree(inner, made["id"])

        scores = {score.judge: score_output(score) for score in trace.scores}
        steps = [target, *(score.step for score in trace.scores)]
        whole = Step(trace.case.id, "chain", target.started, trace.ended, steps=steps)
        case = self.call(whole, new_id(whole), self.root_id)
        yield case | {
            "op_name": refs.ops["predict_and_score"],
            "attributes": IMPERATIVE | {"repeat": trace.case.repeat, "label": as_data(trace.case.label)},
            "inputs": {"self": refs.evaluation, "model": refs.model, "example": example},
            "output": {"output": output, "scores": scores, "model_latency": target.ended - target.started},
        }
        predict = {"op_name": refs.ops["predict"], "inputs": {"self": refs.model, "inputs": example}}
        yield from tree(target, case["id"], **predict, attributes=IMPERATIVE)
        # Weave links a score to the earliest call whose name holds the judge's, so `rel` must start before `rel_v2`.
        # The judges of a case do start together.
        earliest = min((score.step.started for score in trace.scores), default=0)
        for rank, score in enumerate(sorted(trace.scores, key=lambda score: len(score.judge))):
            started = earliest + rank * _BETWEEN_JUDGES_S
            step = replace(score.step, started=started, ended=max(score.step.ended, started))
            inputs = {"self": refs.scorers[score.judge], "inputs": example, "output": output}
            inputs |= as_data(as_dict(step.input, "prompt"))
            scoring = {"op_name": refs.scorer_ops[score.judge], "inputs": inputs, "output": scores[score.judge]}
            yield from tree(step, case["id"], **scoring, attributes=_SCORING)

    def call(self, step: Step, call_id: str, parent_id: str | None) -> Json:
        return _call(step, self._refs.project_id, self.trace_id, call_id, parent_id)


def decision_calls(trace: Trace, project_id: str) -> Iterator[Json]:
    """A guard's decision as a trace of its own, with a call for each judge."""
    whole = replace(trace.target, steps=[score.step for score in trace.scores])
    trace_id, root_id, *ids = (stable_id(trace.case.id, n, at=whole.started) for n in range(len(whole.steps) + 2))
    yield _call(whole, project_id, trace_id, root_id, None) | {"op_name": GUARD_OP}
    for score, call_id in zip(trace.scores, ids, strict=True):
        yield _call(score.step, project_id, trace_id, call_id, root_id) | {"output": score_output(score)}


def _call(step: Step, project_id: str, trace_id: str, call_id: str, parent_id: str | None) -> Json:
    return {
        "project_id": project_id,
        "id": call_id,
        "trace_id": trace_id,
        "parent_id": parent_id,
        "op_name": step.kind,
        "display_name": step.name[:LONGEST_DISPLAY_NAME] or None,
        "started_at": datetime.fromtimestamp(step.started, UTC),
        "ended_at": datetime.fromtimestamp(step.ended, UTC),
        "attributes": {},
        "inputs": as_dict(as_data(step.input), "input"),
        "output": as_data(step.output),
        "exception": step.error,
        "summary": summary_of(step.walk()),
    }


def summary_of(steps: Iterable[Step]) -> Json:
    """Weave expects each call to sum up those below it."""
    usage: dict[str, dict[str, int]] = {}
    statuses = {"success": 0, "error": 0}
    for step in steps:
        statuses["error" if step.error else "success"] += 1
        if used := step.usage:
            counts = {"requests": 1, "prompt_tokens": used.input_tokens, "completion_tokens": used.output_tokens}
            counts["total_tokens"] = used.input_tokens + used.output_tokens
            before = usage.get(model := step.model or "unknown", {})
            usage[model] = {key: number + before.get(key, 0) for key, number in counts.items()}
    return {"status_counts": statuses} | ({"usage": usage} if usage else {})


def score_output(score: Score) -> Json:
    if score.score is None:
        return {"error": as_data(score.step.error)}
    return {
        "score": score.score,
        "normalised": score.normalised,
        "passed": score.passed,
        "reasoning": as_data(score.reasoning),
    }
