"""What a run hands back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalfw.core.errors import Exit
from evalfw.results.files import Report, read_lines


@dataclass(frozen=True)
class Result:
    """A run, or a sweep with its `jobs`."""

    out: Path
    summary: dict[str, Any] = field(repr=False)
    """As in `summary.json`."""
    jobs: tuple[Result, ...] = ()

    @classmethod
    def of(cls, report: Report) -> Result:
        summary = report.summary.json()
        return cls(
            report.out, summary, tuple(cls(report.out / str(job["job"]), job) for job in summary.get("jobs", ()))
        )

    @property
    def id(self) -> str:
        return str(self.summary["run"])

    @property
    def exit_code(self) -> Exit:
        return Exit(self.summary["exit_code"])

    def results(self) -> Iterator[dict[str, Any]]:
        """The lines of `results.jsonl`; for a sweep, of each job in turn."""
        for job in self.jobs:
            yield from job.results()
        if "judges" in self.summary:
            yield from read_lines(self.out)
