"""Judges one text within the deadline, and decides what becomes of it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from evalfw.core.records import Judgment, Status
from evalfw.engine.judge_set import JudgeSet
from evalfw.guards.check import Check
from evalfw.guards.decision import Decision
from evalfw.guards.reading import read_live, reader_for
from evalfw.guards.redaction import Redaction
from evalfw.guards.settings import GuardConfig
from evalfw.guards.validation import private_rules, unfit_for_inputs
from evalfw.pieces.datasets.cases import as_items
from evalfw.pieces.judges.rules import DEADLINE, Rule
from evalfw.pieces.reader import Unreadable
from evalfw.pieces.reader.fields import fields_of_output
from evalfw.store.decisions import ALLOWING, Action, DecisionRecord, Outcome

_DAY_S = 86_400
_WITHHELD = "Not kept, as the judge saw text that is redacted here."


class Ruling(NamedTuple):
    decision: Decision
    kept: DecisionRecord


class Decider:
    def __init__(self, config: GuardConfig, judge_set: JudgeSet) -> None:
        self.name = config.guard.name or "+".join(config.judge)
        self.private = private_rules(config, judge_set)
        self._settings = config.guard
        self._judge_set = judge_set
        self._reader = reader_for(config.guard)
        self._redacts = config.guard.on_fail == "redact"

    async def decide(self, check: Check, may_regenerate: bool) -> Ruling:
        DEADLINE.set(time.monotonic() + self._settings.deadline_s)
        redaction = Redaction(self.private.values(), check.fields)
        # The judges see what would be let through. So where that is redacted, no match reaches a model.
        verdicts = await self._verdicts(check, redaction.fields if self._redacts else check.fields)
        failed = {name: verdict for name, verdict in verdicts.items() if verdict.passed is False}
        has_error = not all(verdict.status.is_final for verdict in verdicts.values())
        is_redacted = self._redacts and redaction.fields["output"] != check.fields["output"]
        text = _in_the_form_of(check.text, redaction.fields["output"]) if is_redacted else check.text

        action: Action
        has_failed = text is None or not self._is_mended(redaction, failed) if is_redacted else bool(failed)
        if has_failed:
            action = self._on_fail(may_regenerate)
        elif has_error and self._settings.on_error != "allow":
            action = self._settings.on_error
        else:
            action = "redact" if is_redacted else "allow"
        if action not in ALLOWING:
            text = None if action == "block" else self._settings.fallback

        shown = {name: redaction.verdict(verdict) for name, verdict in verdicts.items()}
        decision = Decision(check.id, action, text, shown, check.attempt)
        if action == "regenerate":
            feedback = "\n".join(f"{name}: {verdict.reasoning}" for name, verdict in failed.items())
            decision = replace(decision, feedback=feedback)
        outcome: Outcome = "failed" if failed or is_redacted else "error" if has_error else "passed"
        return Ruling(decision, self._kept(check, redaction, decision, outcome))

    async def _verdicts(self, check: Check, seen: dict[str, Any]) -> dict[str, Judgment]:
        """Private rules see the whole result, since all of it goes back to the caller. Other judges see its answer."""
        read = self._read(check, seen)
        tasks = {
            name: asyncio.create_task(self._verdict(name, check, check.fields if name in self.private else read))
            for name in self._judge_set.judges
        }
        try:
            done, _ = await asyncio.wait(tasks.values(), timeout=max(0.001, DEADLINE.get() - time.monotonic()))
        finally:
            for task in tasks.values():
                task.cancel()
        late = f"no verdict within {self._settings.deadline_s:g} s (guard.deadline_s)"
        return {
            name: task.result()
            if task in done and not task.cancelled()
            else Judgment(name, Status.JUDGE_ERROR, error=late)
            for name, task in tasks.items()
        }

    def _read(self, check: Check, fields: dict[str, Any]) -> dict[str, Any] | Unreadable:
        if check.is_read or not isinstance(fields["output"], dict | list):
            return fields
        try:
            return fields | fields_of_output(read_live(fields["output"], fields.get("input"), self._reader).output)
        except Unreadable as problem:
            return problem

    async def _verdict(self, name: str, check: Check, fields: dict[str, Any] | Unreadable) -> Judgment:
        if isinstance(fields, Unreadable):
            return Judgment(name, Status.JUDGE_ERROR, error=str(fields))
        judge = self._judge_set.judges[name].piece
        if check.side == "input" and (problem := unfit_for_inputs(judge)):
            return Judgment(name, Status.JUDGE_ERROR, error=problem)
        for field, kind in check.unreadable.items():
            # Only of a rule is it known that it looks at nothing but what it needs.
            if field == check.side or field in judge.needs or not isinstance(judge, Rule):
                return Judgment(
                    name, Status.JUDGE_ERROR, error=f"the {field} is a {kind}; it should be text or JSON values"
                )
        verdict = await self._judge_set.judge(name, fields)
        # An outage skips the rest of a run. Here it is this check's error, and the next check tries again.
        return replace(verdict, status=Status.JUDGE_ERROR) if verdict.status is Status.SKIPPED else verdict

    def _is_mended(self, redaction: Redaction, failed: dict[str, Judgment]) -> bool:
        return all(name in self.private and redaction.satisfies(self.private[name]) for name in failed)

    def _on_fail(self, may_regenerate: bool) -> Action:
        action = self._settings.on_fail
        if action == "redact" or (action == "regenerate" and not may_regenerate):
            return "block" if self._settings.fallback is None else "fallback"
        return action

    def _kept(self, check: Check, redaction: Redaction, decision: Decision, outcome: Outcome) -> DecisionRecord:
        verdicts = dict(decision.verdicts)
        if redaction.matched and not self._redacts:
            verdicts |= {name: _withheld(verdicts[name]) for name in verdicts.keys() - self.private.keys()}
        others = dict(redaction.fields)
        context = others.pop("context", None)
        return DecisionRecord(
            id=check.id,
            guard=self.name,
            started=check.started,
            ended=time.time(),
            expires=check.started + self._settings.keep_days * _DAY_S,
            side=check.side,
            outcome=outcome,
            action=decision.action,
            shadow=self._settings.shadow,
            attempt=check.attempt,
            input=others.pop("input", None),
            output=others.pop("output"),
            context=None if context is None else as_items(context),
            fields=others,
            verdicts=verdicts,
        )


def _in_the_form_of(original: Any, redacted: Any) -> Any:
    """None where the redacted value cannot stand in for the app's own."""
    if isinstance(original, BaseModel) and isinstance(redacted, dict):
        with suppress(ValidationError):
            return type(original).model_validate(redacted)
    return redacted if isinstance(original, type(redacted)) else None


def _withheld(verdict: Judgment) -> Judgment:
    """A judge may repeat a match in words that no rule would find."""
    return replace(
        verdict,
        reasoning=verdict.reasoning and _WITHHELD,
        error=verdict.error and _WITHHELD,
        parts=tuple(map(_withheld, verdict.parts)),
    )
