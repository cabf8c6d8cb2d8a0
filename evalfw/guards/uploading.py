"""A decision as trackers are given it."""

from collections.abc import Mapping
from typing import Any

from evalfw.core.protocols import Score, Trace
from evalfw.core.records import NO_USAGE, Case, Judgment, Status, Step
from evalfw.core.text import as_text
from evalfw.store.decisions import ALLOWING, DecisionRecord

_MOST_CHARACTERS = 50_000


def trace_of(kept: DecisionRecord, bounds: Mapping[str, tuple[float, float]], with_text: bool) -> Trace:
    """Reasoning and errors count as text, since they may quote it."""
    fields = {"input": kept.input, "output": kept.output, "context": kept.context, **kept.fields}
    shown = {name: _cut(value) for name, value in fields.items() if value is not None} if with_text else None
    result = {name: getattr(kept, name) for name in ("id", "side", "outcome", "action", "shadow", "attempt")}
    step = Step(kept.guard, "chain", kept.started, kept.ended, shown, result | {"allowed": kept.action in ALLOWING})
    applicable = {name: each for name, each in kept.verdicts.items() if each.status is not Status.NOT_APPLICABLE}
    scores = [_score(verdict, bounds[name], step, with_text) for name, verdict in applicable.items()]
    return Trace(int(kept.id, 16), Case(kept.id, None), step, scores)


def _score(verdict: Judgment, bounds: tuple[float, float], whole: Step, with_text: bool) -> Score:
    reasoning = _cut(verdict.reasoning) if with_text else None
    calls = list(verdict.calls())
    step = Step(
        verdict.judge,
        "llm" if calls else "chain",
        verdict.started or whole.started,
        verdict.ended or whole.ended,
        output={"score": verdict.score, "passed": verdict.passed, "reasoning": reasoning},
        error=verdict.error and (_cut(verdict.error) if with_text else "no verdict; the store has the cause"),
        model=", ".join(dict.fromkeys(call.model for call in calls)) or None,
        usage=sum((call.usage for call in calls), NO_USAGE) if calls else None,
    )
    low, high = bounds
    normalised = None if verdict.score is None else (verdict.score - low) / (high - low)
    return Score(verdict.judge, verdict.score, normalised, verdict.passed, reasoning, step)


def _cut(value: Any) -> Any:
    text = as_text(value)
    return value if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} [cut here]"
