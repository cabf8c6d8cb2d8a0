"""The lines of `results.jsonl`: one for each case, repeat and judge."""

from typing import Any

from evalfw.core.records import Judgment, Output
from evalfw.labels.source import label_applies
from evalfw.pieces.formats.trec import trec_id
from evalfw.store import Record

Line = dict[str, Any]


def lines_of(record: Record, judges: list[str]) -> list[Line]:
    """A run with no judges still gets a line for each case, with its output."""
    case, trial = record.case, record.trial
    output = (trial and trial.output) or Output()
    context = output.context_for(case)
    label = case.label if case.label is not None and label_applies(case, output) else None
    about_case = {"reference": case.reference, "context": context, "label": label, "group": case.group}
    about_case |= {"output_b": case.output_b, "tool_calls": output.tool_calls, "traceback": trial and trial.traceback}
    about_case["weight"] = None if case.weight == 1 else case.weight
    if trial:
        about_case |= {"target_seconds": round(trial.ended - trial.started, 4), "target_tokens": _tokens(output)}
    hits = output.hits or []
    lines = []
    for judge in judges or [""]:
        judgments = record.latest(judge)
        if trial and not judge:
            judgments = [Judgment("", "target_error" if trial.error else "skipped", error=trial.error)] * len(judgments)
        parts = [
            {"part": hit.id, "rank": rank, "output": hit.fields, "search_score": hit.score, **_verdict(judgment)}
            for rank, (hit, judgment) in enumerate(zip(hits, judgments, strict=False), start=1)
        ]
        for part in parts if case.qrels else ():
            part["qrel"] = (case.qrels or {}).get(trec_id(part["part"]))
        lines.append(
            {
                "id": case.id,
                "judge": judge or None,
                "repeat": case.repeat,
                "input": case.input,
                "output": hits[0].fields if hits else output.value,
                **_verdict(judgments[0]),  # The top hit decides a search's case.
                **({"parts": parts} if parts or not judgments[0].parts else {}),
                **{key: value for key, value in about_case.items() if value is not None},
            }
        )
    return lines


def _tokens(output: Output) -> dict[str, int] | None:
    if (usage := output.usage) is None:
        return None
    return {name: count for name, count in vars(usage).items() if count or "write" not in name}


def _verdict(judgment: Judgment) -> Line:
    line: Line = {
        "status": judgment.status,
        "score": judgment.score,
        "passed": judgment.passed,
        "reasoning": judgment.reasoning,
    }
    if judgment.grade is not None:
        line["grade"] = judgment.grade
    if judgment.error:
        line["error"] = judgment.error
    if call := judgment.call:
        line |= {"model": call.model, "cached": not call.attempts, "prompt": call.prompt, "raw": call.reply}
    if judgment.parts:
        line["parts"] = [{"part": part.part, **_verdict(part)} for part in judgment.parts]
    return line
