"""The files that spare a command from reading a run's records. They can be made again, so they have no format."""

import os
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from evalfw.core.errors import Outage
from evalfw.core.files import explaining_write, write_atomically
from evalfw.core.text import digest
from evalfw.store.labels import LabelStore
from evalfw.store.rows import Run

type Version = str


def index_file(folder: Path, run: Run) -> Path:
    """A viewer's index of a run that is going on must not take the place of the one that the run writes at its end."""
    return folder / "pages" / (f"{run.id}.running.index" if run.status == "running" else f"{run.id}.index")


def page_file(folder: Path, page_id: str) -> Path:
    """Of a run or a sweep."""
    return folder / "pages" / f"{page_id}.json"


def recap_file(folder: Path, page_id: str) -> Path:
    return folder / "pages" / f"{page_id}.recap"


def scores_file(folder: Path, run: Run) -> Path:
    return folder / "pages" / f"{run.id}.scores"


def save(file: Path, content: bytes) -> None:
    with explaining_write(file, Outage):
        write_atomically(file, content, durable=False)


def save_json(file: Path, value: object) -> None:
    save(file, to_json(value, inf_nan_mode="null"))


def delete_pages(folder: Path, page_id: str) -> None:
    """With any that a crash left half written."""
    for file in folder.glob(f"pages/*{page_id}.*"):
        file.unlink(missing_ok=True)


def version_of(run: Run, folder: Path) -> Version:
    """It changes with anything that could change what the run's page shows, but for a run's progress."""
    return digest([version_without_labels(run), LabelStore(folder).version()])


def version_without_labels(run: Run) -> Version:
    return digest([_last_change_to_evalfw(), run.id, run.status, run.ended, run.config.get("gate")])


@cache
def _last_change_to_evalfw() -> int:
    """Another evalfw may find other things in the same records, and a checkout changes without a new version number."""
    return _last_change_in(str(Path(__file__).parent.parent))


def _last_change_in(folder: str) -> int:
    entries = [entry for entry in os.scandir(folder) if entry.name != "__pycache__"]
    times = [_last_change_in(entry.path) if entry.is_dir() else entry.stat().st_mtime_ns for entry in entries]
    return max(times, default=0)
