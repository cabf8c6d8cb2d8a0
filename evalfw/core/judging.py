"""Asks one judge about one output, and holds it to the rules of measurement."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from evalfw.core.errors import Outage, describe
from evalfw.core.isolation import is_interruption
from evalfw.core.masking import redact
from evalfw.core.protocols import Judge
from evalfw.core.records import Case, Failure, JudgeResult, Judgment, NotApplicable, Output, Status, Verdict
from evalfw.core.text import is_blank, well_formed
from evalfw.core.values import copy_of

_CHANGEABLE = frozenset({dict, list})


async def judge_output(name: str, judge: Judge, case: Case, output: Output, part: str | None = None) -> Judgment:
    """After an outage the judgment is `skipped`, with the cause as its error: the case itself was never judged."""
    started = time.time()
    if is_blank(output.value) and not output.tool_calls and _fails_when_empty(judge, output):
        reason = "The output is empty." if output.hits is None else "The search found nothing."
        lowest = judge.bounds[0]
        return Judgment(
            name, Status.SCORED, part, score=lowest, passed=False, reasoning=reason, started=started, ended=started
        )
    unlabelled = copy_of_case(case, label=None, qrels=None, judges_grades=None)
    try:
        result = _checked(await judge.judge(unlabelled, _copy_of_output(output)), judge)
    except BaseException as error:
        if is_interruption(error):
            raise
        result = Failure(describe(error), fatal=isinstance(error, Outage))
    return judgment_of(name, part, result, judge.threshold, started)


def judgment_of(name: str, part: str | None, result: JudgeResult, threshold: float, started: float) -> Judgment:
    judgment = Judgment(
        name, Status.SCORED, part, started=started, ended=time.time(), call=result.call, parts=result.parts
    )
    if isinstance(result, Verdict):
        judgment.score = float(result.score)
        judgment.passed = judgment.score >= threshold
        judgment.reasoning = well_formed(str(result.reasoning or ""))
        judgment.grade = None if result.grade is None else well_formed(str(result.grade))
    elif isinstance(result, NotApplicable):
        judgment.status = Status.NOT_APPLICABLE
        judgment.reasoning = well_formed(str(result.reasoning))
    else:
        judgment.status = Status.SKIPPED if result.fatal else Status.JUDGE_ERROR
        judgment.error = redact(str(result.error))
        if result.call and not result.call.attempts:
            judgment.call = None
    return judgment


def unscored_part(name: str, result: Verdict | Failure, started: float) -> Judgment:
    """A call that a judge made on the way to its verdict. It is kept for its cost and its reasoning, with no score."""
    unscored = result if isinstance(result, Failure) else NotApplicable(result.reasoning, result.call)
    return judgment_of(name, name, unscored, threshold=1, started=started)


def _checked(result: object, judge: Judge) -> JudgeResult:
    low, high = judge.bounds
    if not isinstance(result, Verdict | Failure | NotApplicable):
        return Failure(f"a judge should return a Verdict or a Failure, not {type(result).__name__}")
    if isinstance(result, Verdict) and not low <= result.score <= high:
        problem = f"the score {result.score} is off the scale, {low:g} to {high:g}"
        return Failure(problem, result.call, parts=result.parts)
    return result


def copy_of_case(case: Case, **changes: object) -> Case:
    """For code that may change what it is given. It is made for every call, and `replace` is three times as slow."""
    copy = object.__new__(Case)
    fields = vars(copy)
    fields.update(vars(case), **changes)
    for name, value in fields.items():
        if type(value) in _CHANGEABLE:
            fields[name] = copy_of(value)
    return copy


def _copy_of_output(output: Output) -> Output:
    hits = output.hits and [replace(hit, fields=copy_of(hit.fields)) for hit in output.hits]
    transcript = output.transcript and deepcopy(output.transcript)
    return Output(
        copy_of(output.value),
        copy_of(output.context),
        hits,
        copy_of(output.tool_calls),
        output.steps,
        transcript,
        output.sources,
    )


def first_failure(parts: Sequence[Judgment]) -> Failure | None:
    """A verdict made of some of its parts would be another judge's, so one failed part fails the whole."""
    for part in parts:
        if part.status is Status.SKIPPED:
            return Failure(str(part.error), fatal=True, parts=tuple(parts))
    for part in parts:
        if not part.status.is_final:
            return Failure(f"{part.part}: {part.error}", parts=tuple(parts))
    return None


def parts_of(output: Output) -> list[tuple[Output, str | None]]:
    """Each hit is judged on its own, so that its verdict holds wherever it is ranked."""
    return [(Output(hit.fields, hits=[hit]), hit.id) for hit in output.hits] if output.hits else [(output, None)]


def _fails_when_empty(judge: Judge, output: Output) -> bool:
    """A judge of the context alone is about retrieval, which may have worked although the answer is empty."""
    if "output_b" in judge.needs:
        return False
    found_nothing = output.hits is not None and "context" in judge.needs
    return found_nothing or not judge.needs.isdisjoint(("output", "tool_calls", "transcript"))
