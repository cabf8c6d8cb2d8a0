"""Deletes runs, and whatever no other run needs."""

import shutil
import sqlite3
from contextlib import suppress
from typing import Any

from evalfw.store.connection import transaction
from evalfw.store.database import Store
from evalfw.store.rows import Run


def delete_runs(store: Store, doomed: list[Run]) -> None:
    """A folder that the user named with `out=` is the user's, and stays."""
    with transaction(store.db, store.folder):
        store.db.executemany("DELETE FROM runs WHERE id = ?", [(run.id,) for run in doomed])
        kept = store.runs()
        unused: dict[str, set[Any]] = {
            "judgments WHERE run": {run.id for run in doomed},
            "uploads WHERE run": {run.id for run in doomed},
            "trials WHERE outputs": {run.outputs for run in doomed} - {run.outputs for run in kept},
            "sweeps WHERE id": (sweeps := {run.sweep for run in doomed} - {run.sweep for run in kept} - {None}),
            "cases WHERE dataset": (datasets := {run.dataset.id for run in doomed} - {run.dataset.id for run in kept}),
            "datasets WHERE id": datasets,
        }
        for rows, keys in unused.items():
            store.db.executemany(f"DELETE FROM {rows} = ?", [(key,) for key in keys])
    ours = store.folder / "runs"
    folders = {store.folder / out for out in {run.out for run in doomed} - {run.out for run in kept}}
    for folder in [*folders, *(ours / str(sweep) for sweep in sweeps)]:
        if folder.resolve().is_relative_to(ours.resolve()):
            shutil.rmtree(folder, ignore_errors=True)
    _shrink(store)


def clear_cache(store: Store) -> None:
    store.write("DELETE FROM replies")
    _shrink(store)


def _shrink(store: Store) -> None:
    with suppress(sqlite3.OperationalError):  # On a full disk, the freed pages are reused instead.
        store.db.execute("VACUUM")
