"""Explains why a result does not pass as a test, with the cases that show it."""

import heapq
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evalfw.core.text import as_text
from evalfw.results.blocks import Line, clip, printable, setting_words
from evalfw.results.judges import WIDTH, ScoredCase
from evalfw.results.sections import Json
from evalfw.workflows.failures import Failure

if TYPE_CHECKING:
    from evalfw.commands.result import Result

_WORST_SHOWN = 5


def explain(result: Result, failures: Sequence[Failure]) -> str:
    """Of one run. Its first line has the first reason, as pytest's short summary shows no more."""
    varied = ", ".join(setting_words(result.summary.get("varied", {})))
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
