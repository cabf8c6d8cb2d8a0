"""Writes a stored run's files again, with whatever labels it has by now, unless they would come out the same."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from evalfw.features.comparison.changes import Changes
from evalfw.results import folder
from evalfw.results.files import write_results
from evalfw.results.lookup import Found, find_runs
from evalfw.results.sections import Section
from evalfw.results.sweep import AnalysedRun, SweepSummary
from evalfw.store import Run, Store
from evalfw.workflows.catalogue import workflow_of
from evalfw.workflows.compare import compare_scores
from evalfw.workflows.recap import Recap, current_recap, publish
from evalfw.workflows.tracking.section import Uploads, UploadStatus


def rebuild(reference: str, store_folder: Path | None, out: Path | None) -> Recap:
    if (owned := folder.owner(Path(reference))) and ".." in owned.run:
        first, _, second = owned.run.partition("..")
        return compare_scores(first, second, store_folder or owned.store, out or Path(reference))
    with find_runs(reference, store_folder) as found, found.locked():
        home = out or found.moved_to(reference) or _own_folder(found)
        return current_recap(found, home) or _write(found, home)


def _write(found: Found, out: Path) -> Recap:
    store, runs, sweep = found
    if sweep is None:
        job = _analyse(runs[0], out, store)
        return publish(job.summary, out, [job])
    folder.claim(out, sweep.id, store.folder)
    jobs = [_analyse(run, out / str(run.job), store) for run in runs]
    return publish(SweepSummary.of(sweep, store.folder, jobs, workflow_of(runs[0].mode).sweep_analyses), out, jobs)


def _own_folder(found: Found) -> Path:
    """The one that it was written to, unless a later run has taken that."""
    return found.store.folder / "runs" / found.named.id if found.has_lost_out else found.out


def _analyse(run: Run, out: Path, store: Store) -> AnalysedRun:
    workflow = workflow_of(run.mode)
    folder.claim(out, run.id, store.folder, workflow.file_names)
    kept = _not_in_the_store(out, run)
    job = write_results(workflow.reader(run, store), out)
    job.summary = job.summary.adding(*kept)
    return job


def _not_in_the_store(out: Path, run: Run) -> list[Section]:
    """The sections that only the summary written before can give."""
    sections: list[Section] = []
    with suppress(OSError, ValueError):
        before = json.loads((out / "summary.json").read_bytes())
        if "changes" in before:
            sections.append(TypeAdapter(Changes).validate_python(before["changes"]))
        if "trackers" in before:
            sections.append(Uploads(TypeAdapter(dict[str, UploadStatus]).validate_python(before["trackers"]), run.size))
    return sections
