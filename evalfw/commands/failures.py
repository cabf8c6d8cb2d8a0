"""Why a result does not pass as a test, with the cases that show it."""

import heapq
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from evalfw.core.text import as_text
from evalfw.features.drift.section import Drift
from evalfw.features.gate.section import Gate
from evalfw.results.blocks import Line, clip, plural, printable
from evalfw.results.judges import WIDTH, ScoredCase
from evalfw.results.sections import Json
from evalfw.results.summary import RunSummary, Summary
from evalfw.store import UnstartedJob
from evalfw.workflows.tracking.section import Uploads

if TYPE_CHECKING:
    from evalfw.commands.result import Result

_WORST_SHOWN = 5
_GATE_FOR_MODE = {
    "run": "Set a gate, such as gate.mean=0.5.",
    "calibrate": "Set a gate, such as gate.kappa=0.6.",
    "align": "Set a gate, such as gate.kappa=0.6.",
}


class Failure(NamedTuple):
    reason: str
    judge: str = ""
    """Empty where it is not about one judge."""


def failures_of(found: Summary | UnstartedJob) -> Iterator[Failure]:
    if isinstance(found, UnstartedJob):
        yield Failure(f"It could not start: {found.cause}")
        return
    if not isinstance(found, RunSummary):
        yield Failure("A comparison has nothing to pass. Give a run gate.baseline=RUN to check it against another run.")
        return
    yield from map(Failure, found.warnings)
    if gate := found.find(Gate):
        failed = [check for check in gate.checks if check.passed is False]
        unsettled = [check for check in gate.checks if check.passed is None]
        yield from (Failure(f"Gate failed: {check.describe()}", check.judge) for check in failed or unsettled)
    elif found.run.mode == "drift":
        yield from (
            Failure(f"Quality has fallen. {each.fall.sentence()}", each.judge) for each in found.all(Drift) if each.fall
        )
    elif not found.problems:
        yield from _without_a_gate(found)
    for uploads in found.all(Uploads):
        for name, status in uploads.by_tracker.items():
            if not status.complete and not found.problems:
                yield Failure(f"Not uploaded to {name}: {status.error}")


def _without_a_gate(summary: RunSummary) -> Iterator[Failure]:
    """A test that cannot fail is worse than none."""
    judges = summary.judges.values()
    if summary.run.mode != "run" or not judges or any(judge.info.is_pairwise for judge in judges):
        advice = _GATE_FOR_MODE.get(summary.run.mode, "Check its `summary` instead.")
        yield Failure(f"It has no gate, and its cases do not pass or fail, so there is nothing to assert. {advice}")
        return
    for judge in judges:
        if judge.had_nothing_to_decide:
            yield Failure(f"No case was applicable to {judge.name}, so it checked nothing.", judge.name)
        elif judge.info.lets_app_abstain and judge.not_applicable and not judge.info.is_partial:
            counts = f"The app abstained on {plural(judge.not_applicable, 'case')} of {judge.name}"
            yield Failure(f"{counts}. To allow that, add gate.abstention_rate=0.1 to a gate on its scores.", judge.name)
        if failed := judge.applicable - judge.passed:
            counts = f"{failed:,} of {plural(judge.applicable, 'case')} did not pass {judge.name}"
            yield Failure(f"{counts}. With no gate, such as gate.pass_rate=0.9, every case must pass.", judge.name)


def explain(result: Result, failures: Sequence[Failure]) -> str:
    """Of one run. Its first line has the first reason, as pytest's short summary shows no more."""
    varied = ", ".join(f"{key}={as_text(value)}" for key, value in result.summary.get("varied", {}).items())
    start = f"Job {result.summary['job']} ({varied}): " if varied else ""
    lines = [Line(start + failure.reason) for failure in failures]
    blamed = {failure.judge for failure in failures}
    for name, judge in result.summary.get("judges", {}).items():
        is_blamed = name in blamed or "" in blamed
        if is_blamed and "mode" not in result.summary and (worst := _worst(result, name, judge["scale"][1])):
            lines += [Line(""), Line(f"Worst cases for {name}")]
            lines += (line for case in worst for line in _case_lines(case))
    return "\n".join("  " * line.depth + printable(line.text) for line in lines)


def _worst(result: Result, judge: str, top_score: float) -> list[Json]:
    """Errors first. A case that passed is among them too if it pulls the mean down."""
    own = (line for line in result.results() if line["judge"] == judge)
    flawed = (line for line in own if "error" in line or (line["score"] is not None and line["score"] < top_score))
    return heapq.nsmallest(_WORST_SHOWN, flawed, key=lambda line: ("error" not in line, line["score"] or 0))


def _case_lines(line: Json) -> Iterator[Line]:
    reason = f"{line['status']}: {line['error']}" if "error" in line else line["reasoning"]
    yield from ScoredCase(line["id"], line["input"], line["output"], line["score"], line.get("grade"), reason).lines()
    if "reference" in line:
        yield Line(f"reference: {clip(as_text(line['reference']), WIDTH)}", depth=2)
