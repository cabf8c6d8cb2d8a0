"""Finds stored runs by what users call them."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalfw.errors import ConfigError, suggest
from evalfw.store import Run, Store


@contextmanager
def existing_store(folder: Path | None) -> Iterator[Store]:
    folder = (folder or Path(".evalfw")).expanduser()
    if not (folder / "store.sqlite").is_file():
        raise ConfigError(f"There is no store at {folder}. Run this where you ran evalfw, or add store=FOLDER.")
    with closing(Store(folder)) as store:
        yield store


@contextmanager
def find_runs(reference: str, store_folder: Path | None) -> Iterator[tuple[Store, list[Run]]]:
    """`reference` is an id, `latest` or an `out` folder. A sweep's gives all of its jobs."""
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
        if not (found := [run for run in runs if reference in (run.id, run.sweep)]):
            recent = suggest(reference, [run.id for run in runs[-8:]])
            raise ConfigError(
                f"No run {reference!r} in {store.folder}. Give an id, `latest` or a run's folder. {recent}"
            )
        yield store, found
