"""What a command tells its caller, as plain data. The store keeps it, to spare reading an unchanged run again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalfw.core.command_line import command_line
from evalfw.core.errors import Exit
from evalfw.core.text import digest
from evalfw.results import folder
from evalfw.results.blocks import Block, Line, Table
from evalfw.results.files import write_pages
from evalfw.results.lookup import Found, found_by_id
from evalfw.results.sections import Json
from evalfw.results.summary import RunSummary, Summary
from evalfw.results.sweep import AnalysedRun, SweepSummary
from evalfw.store import UnstartedJob, from_stored
from evalfw.store.pages import Version, recap_file, save_json, version_of
from evalfw.workflows.failures import Failure, failures_of
from evalfw.workflows.tracking.section import upload_problems


@dataclass(frozen=True)
class Recap:
    """Of a run, a comparison, or a sweep with its `jobs`."""

    out: Path
    summary: Json
    """As in `summary.json`."""
    blocks: Sequence[Block]
    warnings: Sequence[str] = ()
    """Why it is incomplete."""
    next_steps: Sequence[str] = ()
    """What is still to be uploaded or resumed, with the commands for that."""
    failures: Sequence[Failure] = ()
    has_errors: bool = False
    """Whether the target or a judge failed on some case, even if no more often than is allowed."""
    jobs: Sequence[Recap] = ()

    @classmethod
    def of(cls, summary: Summary, out: Path) -> Recap:
        written = summary.json()
        jobs, failures = [], []
        if isinstance(summary, SweepSummary):
            for (number, job), own in zip(summary.jobs.items(), written["jobs"], strict=True):
                jobs.append(cls._of_job(job, out / str(number), own))
        else:
            failures = list(failures_of(summary))
        return cls(
            out=out,
            summary=written,
            blocks=[_as_text(block) for block in summary.blocks()],
            warnings=summary.warnings,
            next_steps=list(_next_steps(summary)),
            failures=failures,
            has_errors=any(run.has_errors for run in summary.runs),
            jobs=jobs,
        )

    @classmethod
    def _of_job(cls, job: RunSummary | UnstartedJob, out: Path, written: Json) -> Recap:
        if isinstance(job, RunSummary):
            return cls.of(job, out)
        return cls(out, written, [Line(job.cause, "bad")], failures=list(failures_of(job)))

    @property
    def exit_code(self) -> Exit:
        return Exit(self.summary["exit_code"])

    @property
    def has_work_left(self) -> bool:
        return bool(self.warnings or self.next_steps or self.has_errors)


@dataclass(frozen=True)
class _Kept:
    version: Version
    recap: Recap


def publish(summary: RunSummary | SweepSummary, out: Path, runs: Sequence[AnalysedRun]) -> Recap:
    """Writes the pages of a run or a sweep whose results are in `out`, and keeps its recap."""
    write_pages(summary, out, runs)
    recap = Recap.of(summary, out)
    if runs:
        store = runs[0].reader.store
        version = _version(found_by_id(store, summary.id), [run.contents.version for run in runs], out)
        save_json(recap_file(store.folder, summary.id), _Kept(version, recap))
    return recap


def current_recap(found: Found, out: Path) -> Recap | None:
    """None unless `out` has the very files that writing them again would give."""
    store, runs, _ = found
    with suppress(OSError, ValueError):
        kept = from_stored(_Kept, recap_file(store.folder, found.named.id).read_bytes())
        versions = [version_of(run, store.folder) for run in runs]
        if kept.version == _version(found, versions, out) and all(map(folder.is_intact, _folders(found, out))):
            return kept.recap
    return None


def _version(found: Found, versions: Sequence[Version], out: Path) -> Version:
    store, runs, sweep = found
    files = [folder.manifest_of(each) for each in _folders(found, out)]
    earlier_runs = store.count_runs_before(runs[0].id)  # The chart of a run's trend shows them.
    return digest([versions, runs, sweep, earlier_runs, files, str(out), str(store.folder)])


def _folders(found: Found, out: Path) -> list[Path]:
    return [out, *(out / str(run.job) for run in found.runs if found.sweep)]


def _as_text(block: Block) -> Block:
    if isinstance(block, Table):
        return block._replace(rows=[[str(cell) for cell in row] for row in block.rows])
    return block


def _next_steps(summary: Summary) -> Iterator[str]:
    for job in summary.runs:
        yield from upload_problems(job)
    if stopped := next((job for job in summary.runs if job.run.status == "stopped"), None):
        raised = [f"{key}=MORE" for key in ("run.budget_usd", "run.max_calls") if key in str(stopped.run.stopped_by)]
        yield f"To go on: {' '.join([command_line('resume', summary.id, store=stopped.store_folder), *raised])}"
