"""The reasons for which a result does not pass as a test."""

from collections.abc import Iterator
from typing import NamedTuple

from evalfw.features.drift.section import Drift
from evalfw.features.gate.section import Gate
from evalfw.results.blocks import plural
from evalfw.results.summary import RunSummary, Summary
from evalfw.store import UnstartedJob
from evalfw.workflows.tracking.section import Uploads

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
        yield Failure(found.cause if found.was_deleted else f"It could not start: {found.cause}")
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
