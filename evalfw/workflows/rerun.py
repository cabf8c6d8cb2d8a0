"""Runs a stored config again, and shows what differs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evalfw.config.spec import SweepSpec
from evalfw.core.errors import ConfigError
from evalfw.engine.progress import Progress
from evalfw.features.comparison.changes import Changes, Snapshot, case_results
from evalfw.results.files import read_lines
from evalfw.results.lookup import existing_store
from evalfw.results.sections import Json
from evalfw.results.sweep import AnalysedRun
from evalfw.store import Run, Store
from evalfw.workflows.catalogue import workflow_of
from evalfw.workflows.evaluate import evaluate
from evalfw.workflows.recap import Recap


async def rerun(spec: SweepSpec, earlier: Sequence[Snapshot | None], progress: Progress) -> Recap:
    """`earlier` has, for each job, the results to compare it with."""

    def add_changes(job: AnalysedRun) -> None:
        summary = job.summary
        if before := earlier[summary.run.job]:
            after = Snapshot.of(summary.run.config, summary.json(), case_results(read_lines(job.out)))
            job.summary = summary.adding(Changes.between(before, after))
        else:
            progress.say("No results of this config were found, beside it or in the store, to compare with.")

    return await evaluate(spec, progress, add_changes)


def snapshot_of_run(run: Run, store: Store) -> Snapshot:
    reader = workflow_of(run.mode).reader(run, store)
    cases = case_results(line.fields for row in reader.rows() for line in row.lines)
    return Snapshot.of(run.config, reader.summary().json(), cases)


def snapshot_of_config(file: Path, config: Json, store_folder: Path) -> Snapshot | None:
    """The results that lie beside a config, or else those of its latest run in the store."""
    with suppress(OSError, ValueError, LookupError):
        summary = json.loads((file.parent / "summary.json").read_bytes())
        has_lines = (file.parent / "results.jsonl").is_file()
        return Snapshot.of(config, summary, case_results(read_lines(file.parent)) if has_lines else {})
    with suppress(ConfigError), existing_store(store_folder) as store:
        for run in reversed(store.runs()):
            if run.config == config:
                return snapshot_of_run(run, store)
    return None
