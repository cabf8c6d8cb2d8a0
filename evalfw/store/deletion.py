"""Deletes runs, and whatever no other run needs."""

import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from evalfw.core.errors import Exit
from evalfw.store.connection import sole_user, transaction
from evalfw.store.database import Store
from evalfw.store.pages import delete_pages
from evalfw.store.rows import Run, UnstartedJob

_OF_RUNS = "SELECT json_extract(CAST(body AS TEXT), '$.{}') AS value FROM runs WHERE value IS NOT NULL"
_UNUSED_DATASETS = f"SELECT id FROM datasets WHERE id NOT IN ({_OF_RUNS.format('dataset.id')})"
_DELETE_UNUSED_TEXTS = f"""
DELETE FROM instructions WHERE digest NOT IN (
    {_OF_RUNS.format("baseline")}
    UNION SELECT atom FROM judgments, json_tree(CAST(body AS TEXT)) WHERE key = 'instructions'
)
"""


def delete_runs(store: Store, doomed: list[Run]) -> None:
    """A folder that the user named with `out=` is the user's, and stays."""
    ids = [(run.id,) for run in doomed]
    with transaction(store.db, store.folder):
        store.db.executemany("DELETE FROM runs WHERE id = ?", ids)
        store.db.executemany("DELETE FROM judgments WHERE run = ?", ids)
        store.db.executemany("DELETE FROM uploads WHERE run = ?", ids)
        store.batches.delete_runs(run.id for run in doomed)
        kept = store.runs()
        outputs = {run.outputs for run in doomed} - {run.outputs for run in kept}
        store.db.executemany("DELETE FROM trials WHERE outputs = ?", [(key,) for key in outputs])
        sweeps = {run.sweep for run in doomed if run.sweep} - {run.sweep for run in kept}
        store.db.executemany("DELETE FROM sweeps WHERE id = ?", [(key,) for key in sweeps])
    _note_missing_jobs(store, doomed, kept)
    folders = [store.folder / out for out in {run.out for run in doomed} - {run.out for run in kept}]
    folders += [store.folder / "runs" / sweep for sweep in sweeps]
    for run in doomed:
        folders += _comparisons_of(run, store.folder)
    for folder in folders:
        if any(folder.resolve().is_relative_to(store.folder.resolve() / ours) for ours in ("runs", "comparisons")):
            shutil.rmtree(folder, ignore_errors=True)
    for name in {*(run.id for run in doomed), *(run.sweep for run in doomed if run.sweep)}:
        delete_pages(store.folder, name)
    _leave_nothing_unused(store)


def clear_cache(store: Store) -> None:
    store.write("DELETE FROM replies")
    _leave_nothing_unused(store)


def delete_cases_without_run(store: Store) -> None:
    """Those that an estimate or a refused run had stored. If other processes use the store, the last one does it."""
    if not store.read(_UNUSED_DATASETS):
        return
    with sole_user(store.folder) as is_alone:
        if is_alone:
            store.db.execute("PRAGMA secure_delete = ON")
            with transaction(store.db, store.folder):
                store.db.execute(f"DELETE FROM cases WHERE dataset IN ({_UNUSED_DATASETS})")
                store.db.execute(f"DELETE FROM datasets WHERE id IN ({_UNUSED_DATASETS})")


def _note_missing_jobs(store: Store, doomed: list[Run], kept: list[Run]) -> None:
    """A sweep must not come to pass because the job that failed was deleted."""
    for (sweep_id, job), run in {(run.sweep, run.job): run for run in doomed}.items():
        jobs_left = {each.job for each in kept if each.sweep == sweep_id}
        if sweep_id and jobs_left and job not in jobs_left:
            sweep = store.sweep(sweep_id)
            cause = f"Its run was deleted. `evalfw resume {sweep_id}` runs it again."
            missing = UnstartedJob(job, run.config, run.varied, run.rejudges, Exit.INCOMPLETE, cause, was_deleted=True)
            sweep.refused.append(missing)
            store.save_sweep(sweep)


def _comparisons_of(run: Run, store_folder: Path) -> list[Path]:
    return [folder for folder in store_folder.glob("comparisons/*") if run.id in folder.name.split("..")]


def _leave_nothing_unused(store: Store) -> None:
    delete_cases_without_run(store)
    with sole_user(store.folder) as is_alone:
        if is_alone:  # A run that is going on writes each of its texts only once.
            store.write(_DELETE_UNUSED_TEXTS)
    with suppress(sqlite3.OperationalError):  # On a full disk, the freed pages are reused instead.
        store.db.execute("VACUUM")
