"""Finds stored runs by what users call them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.job import USUAL_STORE
from evalfw.results.folder import follow, owner
from evalfw.store import FILE, Run, Store, Sweep, working_on


@contextmanager
def existing_store(folder: Path | None) -> Iterator[Store]:
    folder = (folder or USUAL_STORE).expanduser()
    if not (folder / FILE).is_file():
        raise ConfigError(
            f"There is no store at {folder}, so there are no runs to read. "
            "Run this where you ran evalfw, or add store=FOLDER."
        )
    with closing(Store(folder)) as store:
        yield store


class Found(NamedTuple):
    store: Store
    runs: list[Run]
    sweep: Sweep | None
    """Where it was a sweep that was named, and not just one of its jobs."""

    @property
    def named(self) -> Sweep | Run:
        return self.sweep or self.runs[0]

    @property
    def out(self) -> Path:
        """The folder that it was written to, which may be gone or belong to a later run by now."""
        return follow(self.named.out, self.store.folder)

    @property
    def has_lost_out(self) -> bool:
        owned = owner(self.out)
        return owned is not None and owned.run != self.named.id

    def moved_to(self, reference: str) -> Path | None:
        """The folder by which the user named it, if the one that it was written to is no longer its own."""
        owned = owner(Path(reference))
        is_moved = owned and owned.run == self.named.id and (self.has_lost_out or not self.out.exists())
        return Path(reference) if is_moved else None

    def locked(self) -> AbstractContextManager[None]:
        """Keeps other processes off these runs, and off the other jobs of their sweep."""
        return working_on(self.store.folder, self.runs[0].sweep_or_own_id)


@contextmanager
def find_runs(reference: str, store_folder: Path | None, *, whole_sweep: bool = False) -> Iterator[Found]:
    """`reference` is an id, `latest` or an `out` folder. With `whole_sweep`, a job stands for its sweep."""
    if owned := owner(Path(reference)):
        if ".." in owned.run:
            raise ConfigError(f"{reference} holds a comparison, not a run. Name one of its runs: {owned.run}.")
        check_not_set_aside(Path(reference))
        reference = owned.run
        store_folder = store_folder or owned.store
    with existing_store(store_folder) as store:
        if owned and not store.runs_named(owned.run):
            raise ConfigError(
                f"No run {owned.run!r} in {store.folder}. Its folder is left, "
                "but the run was deleted, or it was a sweep of which no job could start."
            )
        if reference == "latest" and (latest := store.runs(last=1)):
            reference = latest[0].sweep_or_own_id
        elif whole_sweep and (named := store.runs_named(reference)):
            reference = named[-1].sweep_or_own_id
        yield found_by_id(store, reference)


def check_not_set_aside(out: Path) -> None:
    """Or `evalfw out=FOLDER || evalfw resume FOLDER` would end with an earlier run's pass."""
    if (owned := owner(out)) and owned.is_set_aside:
        raise ConfigError(
            f"The last command with out={out} failed before it started, so it left no run. "
            f"To use the run that the folder held before, name it by its id, {owned.run}."
        )


def found_by_id(store: Store, name: str) -> Found:
    jobs = {run.job: run for run in store.runs_named(name)}  # A child run takes its parent's place in a sweep.
    if not (found := [jobs[number] for number in sorted(jobs)]):
        recent = suggest(name, [run.id for run in store.runs(last=8)])
        raise ConfigError(f"No run {name!r} in {store.folder}. Give an id, `latest` or a run's folder. {recent}")
    return Found(store, found, store.sweep(name) if found[0].sweep == name else None)


@contextmanager
def find_run(reference: str, store_folder: Path | None) -> Iterator[tuple[Store, Run]]:
    with find_runs(reference, store_folder) as (store, runs, _):
        if len(runs) > 1:
            raise ConfigError(f"{reference} is a sweep. Name one of its jobs, such as {runs[0].id}.")
        yield store, runs[0]


def find_input_run(reference: str, own_store: Path) -> AbstractContextManager[tuple[Store, Run]]:
    """A run that a new run reads. An id is looked up in the new run's store, but a folder says where its store is."""
    if owned := owner(Path(reference)):  # Even if it is set aside: a typo must not cost a folder its use as a baseline.
        return find_run(owned.run, owned.store)
    return find_run(reference, own_store)
