"""Asks one judge about one output, and holds it to the rules of measurement."""

import time
from dataclasses import replace

from evalfw.errors import Outage, describe
from evalfw.protocols import Judge
from evalfw.records import Case, Failure, Judgment, Output, Verdict
from evalfw.secrets import redact
from evalfw.text import is_blank


async def judge_output(name: str, judge: Judge, case: Case, output: Output, part: str | None = None) -> Judgment:
    """After an outage the judgment is `skipped`, with the cause as its error: the case itself was never judged."""
    low, high = judge.bounds
    started = time.time()
    if is_blank(output.value) and not output.tool_calls:
        reason = "The output is empty." if output.hits is None else "The search found nothing."
        return Judgment(name, "scored", part, low, False, reason, started=started, ended=started)
    try:
        result = await judge.judge(case if case.label is None else replace(case, label=None), output)
        if isinstance(result, Verdict) and not low <= result.score <= high:
            result = Failure(f"the score {result.score} is off the scale, {low:g} to {high:g}", result.call)
        elif not isinstance(result, Verdict | Failure):
            result = Failure(f"a judge should return a Verdict or a Failure, not {type(result).__name__}")
    except Exception as error:
        result = Failure(redact(describe(error)), fatal=isinstance(error, Outage))
    ended = time.time()
    if isinstance(result, Failure):
        call = result.call if result.call and result.call.attempts else None
        return Judgment(
            name,
            "skipped" if result.fatal else "judge_error",
            part,
            error=result.error,
            started=started,
            ended=ended,
            call=call,
        )
    score = float(result.score)
    passed = score >= judge.threshold
    return Judgment(
        name, "scored", part, score, passed, result.reasoning, result.grade, None, started, ended, result.call
    )


def parts_of(output: Output) -> list[tuple[Output, str | None]]:
    """Each hit is judged on its own, so that its verdict holds wherever it is ranked."""
    return [(Output(hit.fields, hits=[hit]), hit.id) for hit in output.hits] if output.hits else [(output, None)]
