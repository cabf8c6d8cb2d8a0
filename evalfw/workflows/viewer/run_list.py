"""The stored runs, as the app lists them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic_core import from_json

from evalfw.features.trend import earlier_in_series
from evalfw.results.sections import Json
from evalfw.results.sweep import settings_in_words
from evalfw.store import Run, Store, status_of
from evalfw.store.pages import page_file

_PAGE = 50


def list_runs(store: Store, search: str, start: int) -> Json:
    words = search.lower().split()
    matching = (run for run in _newest_first(store) if all(word in _searchable(run) for word in words))
    runs = list(islice(matching, start, start + _PAGE + 1))
    return {"runs": [_row(run, store) for run in runs[:_PAGE]], "has_more": len(runs) > _PAGE}


def previous_run(store: Store, run: Run) -> str | None:
    """The id of the last finished run before this one in its series."""
    finished = [each for each in earlier_in_series(run, store) if each.status == "finished"]
    return finished[-1].id if finished else None


def _newest_first(store: Store) -> Iterator[Run]:
    skipped = 0
    while runs := store.runs(last=_PAGE, skipping=skipped):
        yield from reversed(runs)
        skipped += _PAGE


def _about(run: Run) -> list[str]:
    mode = None if run.mode == "run" else run.mode
    words = [mode, run.experiment, settings_in_words(run.varied), run.config["target"]["type"], ", ".join(run.judges)]
    return [word for word in words if word]


def _searchable(run: Run) -> str:
    return " ".join([run.id, run.dataset.name, *_about(run)]).lower()


def _row(run: Run, store: Store) -> Json:
    row = {
        "id": run.id,
        "sweep": run.sweep,
        "started": run.started,
        "status": status_of(run, store.folder),
        "dataset": run.dataset.name,
        "cases": run.dataset.size,
        "about": _about(run),
        "figures": run.figures,
    }
    with suppress(OSError, ValueError, LookupError):  # Only a run's page says how its gate ended.
        kept = from_json(page_file(store.folder, run.id).read_bytes())
        first = kept["page"]["headline"][0]
        if first["tone"] and run.status == "finished":
            row |= {"outcome": first["answer"], "tone": first["tone"]}
    return row
