"""What a run hands back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalfw.commands.explanation import explain
from evalfw.commands.export import result_frame
from evalfw.core.errors import Exit
from evalfw.core.masking import redact
from evalfw.results.blocks import Block, Line
from evalfw.results.files import read_lines
from evalfw.results.render.fragment import to_fragment
from evalfw.workflows.failures import Failure
from evalfw.workflows.recap import Recap

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Result:
    """A run, or a sweep with its `jobs`."""

    out: Path
    summary: dict[str, Any] = field(repr=False)
    """As in `summary.json`."""
    jobs: tuple[Result, ...] = ()
    _blocks: tuple[Block, ...] = field(default=(), repr=False, compare=False)
    _failures: tuple[Failure, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of(cls, recap: Recap) -> Result:
        blocks = (*(Line(warning, "bad") for warning in recap.warnings), *recap.blocks)
        return cls(recap.out, recap.summary, tuple(map(cls.of, recap.jobs)), blocks, tuple(recap.failures))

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

    def assert_passed(self) -> None:
        """Raises `AssertionError` unless the run is complete and passed its gate. With no gate, every case must pass.

        A sweep passes if each of its jobs does.
        """
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if failed := [job for job in self.jobs or [self] if job._failures]:
            explanations = [explain(job, job._failures) for job in failed]
            raise AssertionError(redact("\n\n".join([*explanations, f"Report: {self.out / 'report.html'}"])))

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each case, repeat and judge, as in `evalfw report --csv`."""
        return result_frame(self)

    def _repr_html_(self) -> str:
        return to_fragment([*self._blocks, Line(f"Files: {self.out}")])
