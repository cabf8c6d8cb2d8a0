"""Results as rows for a spreadsheet."""

from collections.abc import Iterator
from typing import Any

from evalfw.commands.result import Result

_OF_CASE = ("id", "judge", "repeat", "input", "reference", "label", "weight")
_OF_VERDICT = ("rank", "part", "output", "status", "score", "grade", "passed", "reasoning", "error")


def result_rows(result: Result) -> Iterator[list[Any]]:
    """The header first. A search has a row for each hit."""
    of_job = ["job"] if result.jobs else []
    yield [*of_job, *_OF_CASE, *("hit" if name == "part" else name for name in _OF_VERDICT)]
    for job in result.jobs or [result]:
        for line in job.results():
            for verdict in [part for part in line["parts"] if "rank" in part] or [line]:
                yield [
                    *map(job.summary.get, of_job),
                    *map(line.get, _OF_CASE),
                    *map(verdict.get, _OF_VERDICT),
                ]
