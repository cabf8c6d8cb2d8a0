"""Finds stored runs by what users call them."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalfw.errors import ConfigError, suggest
from evalfw.store import FILE, Run, Store


@contextmanager
def existing_store(folder: Path | None) -> Iterator[Store]:
    folder = (folder or Path(".evalfw")).expanduser()
    if not (folder / FILE).is_file():
        raise ConfigError(f"There is no store at {folder}. Run this where you ran evalfw, or add store=FOLDER.")
    with closing(Store(folder)) as store:
        yield store


@contextmanager
def find_runs(
    reference: str, store_folder: Path | None, *, whole_sweep: bool = False
) -> Iterator[tuple[Store, list[Run]]]:
    """`reference` is an id, `latest` or an `out` folder. A sweep's gives all of its jobs; with `whole_sweep`, so
    does one job's.
    """
    if (summary := Path(reference, "summary.json")).is_file():
        try:
            written = json.loads(summary.read_bytes())
            reference, store_folder = written["run"], store_folder or Path(written["store"])
        except (ValueError, LookupError, TypeError):
            raise ConfigError(f"{reference} is not the folder of a run.") from None
    with existing_store(store_folder) as store:
        runs = store.runs()
        if reference == "latest" and runs:
            reference = runs[-1].sweep or runs[-1].id
        if whole_sweep:
            reference = next((run.sweep for run in runs if run.id == reference and run.sweep), reference)
        # A child run takes its parent's place in a sweep.
        jobs = {run.job: run for run in runs if reference in (run.id, run.sweep)}
        if not (found := [jobs[number] for number in sorted(jobs)]):
            recent = suggest(reference, [run.id for run in runs[-8:]])
            raise ConfigError(
                f"No run {reference!r} in {store.folder}. Give an id, `latest` or a run's folder. {recent}"
            )
        yield store, found
