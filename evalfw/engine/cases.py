"""Takes a job's cases from its dataset into the store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.records import Case
from evalfw.core.text import digest
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.engine.resources import ResourcePool
from evalfw.pieces.datasets.cases import read_cases, sample
from evalfw.pieces.datasets.columns import map_columns
from evalfw.pieces.datasets.nested import with_nested_columns
from evalfw.store import Store, StoredDataset


class Demands(NamedTuple):
    """What a job's pieces want of its dataset. Each mapping says, of a field or a column, who wants it."""

    filled: dict[str, str]
    present: dict[str, str]
    """These must be there, but may be blank."""
    has_outputs: bool
    """Whether the outputs come from the dataset, and not from the target."""


class CaseLoader:
    """Jobs that would get the same cases share them."""

    def __init__(self, pool: ResourcePool, store: Store, preparations: Sequence[Preparation]) -> None:
        self._pool = pool
        self._store = store
        self._preparations = preparations
        self._loaded: dict[str, StoredDataset] = {}

    async def load(self, job: Job, demands: Demands) -> StoredDataset:
        wanted = [sorted(demands.filled), sorted(demands.present), demands.has_outputs, bool(job.tracker)]
        selections = [each.selection_key(job) for each in self._preparations]
        key = digest([job.dataset, job.run.limit, job.run.seed, wanted, selections])
        if key not in self._loaded:
            stored = await self._read(job, demands)
            if stored not in self._loaded.values():
                self._pool.progress.say(_describe(stored))
            self._loaded[key] = stored
        return self._loaded[key]

    async def _read(self, job: Job, demands: Demands) -> StoredDataset:
        table = await self._pool.dataset(job.dataset, job).load()
        if table.is_private and job.tracker and not job.uploads_private_text:
            raise ConfigError(
                f"{table.name} holds customers' text from a guard. "
                "Add tracker=none, or guard.upload_text=true to upload it."
            )
        chosen = job.dataset.columns
        for preparation in self._preparations:
            chosen = preparation.columns(chosen, job, table)
        wanted = demands.present | job.dataset.other_columns() | demands.filled
        table = with_nested_columns(table, chosen, wanted)
        columns = map_columns(table, chosen, wanted, job.judge, demands.has_outputs)

        reading = DatasetReading(
            job, table, columns, needs=demands.filled, counts=Counter(), store_folder=self._store.folder
        )
        cases: Iterable[Case] = read_cases(table, columns, demands.filled)
        for preparation in self._preparations:
            cases = preparation.select(cases, reading)
        if job.run.limit:
            cases = sample(cases, job.run.limit, job.run.seed)
        stored = self._store.add_dataset(cases)
        details = {**table.details, **{name: f"{count:,}" for name, count in reading.counts.items() if count}}
        return replace(stored, name=table.name, columns=columns, details=details)


def _describe(dataset: StoredDataset) -> str:
    found = [f"{role} <- {column}" for role, column in dataset.columns.items()]
    found += [f"{name} {value}" for name, value in dataset.details.items()]
    cases = "1 case" if dataset.size == 1 else f"{dataset.size:,} cases"
    return f"{cases} from {dataset.name} ({', '.join(found)})"
