"""Takes a job's cases from its dataset into the store."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from typing import NamedTuple, cast

from evalfw.config.spec import JobSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.protocols import Row, Table, TraceSource
from evalfw.core.records import Case
from evalfw.core.settings import Columns
from evalfw.core.text import digest
from evalfw.core.traits import ANY_COLUMN
from evalfw.engine.hooks import DatasetReading, Preparation, Readers
from evalfw.engine.kept_cases import KeptCases
from evalfw.engine.resources import ResourcePool
from evalfw.pieces.datasets.cases import read_cases, sample
from evalfw.pieces.datasets.columns import map_columns
from evalfw.pieces.datasets.nested import with_nested_columns
from evalfw.pieces.datasets.results import IN_RESULTS, RecordedResults, recorded_output
from evalfw.pieces.datasets.spool import Spool, spooling
from evalfw.pieces.datasets.traces.rows import TraceRequest
from evalfw.pieces.datasets.traces.settings import TraceSettings
from evalfw.pieces.datasets.traces.table import NOT_READ, STEPS, TraceTable
from evalfw.pieces.datasets.tries import gather_tries
from evalfw.pieces.reader import Reader
from evalfw.pieces.targets.recorded import RecordedTarget
from evalfw.store import Run, Store, StoredDataset

_ROWS_LOOKED_AT = 200


class Demands(NamedTuple):
    """What a job's pieces want of its dataset. Each mapping says, of a field or a column, who wants it."""

    filled: dict[str, str]
    present: dict[str, str]
    """These must be there, but may be blank."""
    readers: Readers
    has_outputs: bool
    """Whether the outputs come from the dataset, and not from the target."""
    needs_steps: bool
    """Whether a judge looks at what an app retrieved, or at its tools."""


def needs_steps(judged_fields: Set[str]) -> bool:
    return not judged_fields.isdisjoint({*IN_RESULTS, "transcript", ANY_COLUMN})


def check_steps_were_read(run: Run, judged_fields: Set[str]) -> None:
    """For judges that are put to a stored run."""
    if needs_steps(judged_fields) and run.dataset.details.get(STEPS) == NOT_READ:
        raise ConfigError(
            f"{run.id} read its traces without their retrievers and tools, which these judges look at. "
            f"Use `evalfw rerun {run.id}` with them, which reads the same traces again."
        )


class CaseLoader:
    """Jobs that would get the same cases share them."""

    def __init__(self, pool: ResourcePool, store: Store, preparations: Sequence[Preparation]) -> None:
        self._pool = pool
        self._store = store
        self._preparations = preparations
        self._loaded: dict[str, StoredDataset] = {}
        self._now = datetime.now(UTC)  # So that `7d` is the same window for every job of a sweep.

    async def load(self, spec: JobSpec, demands: Demands) -> StoredDataset:
        job = spec.job
        if "repeat" in job.dataset.columns.named():
            _check_recorded_tries(job, demands)
        wanted = [sorted(demands.filled), sorted(demands.present), demands.readers, demands.has_outputs]
        wanted.append(demands.needs_steps and isinstance(job.dataset, TraceSettings))
        selections = [each.selection_key(job) for each in self._preparations]
        paths = [_reader(job).answer, _reader(job).context]
        key = digest([job.dataset, paths, job.run.limit, job.run.seed, _tracker_types(job), wanted, selections])
        if key not in self._loaded:
            with spooling(self._store.folder) as spool:
                stored = await self._read(spec, demands, spool)
            if stored not in self._loaded.values():
                self._pool.progress.say(_describe(stored))
            self._loaded[key] = stored
        return self._loaded[key]

    async def _read(self, spec: JobSpec, demands: Demands, spool: Spool[Row]) -> StoredDataset:
        job = spec.job
        kept = KeptCases.for_job(spec, self._store)
        wanted = job.dataset.other_columns() | demands.present | demands.filled
        if isinstance(job.dataset, TraceSettings):
            table = await self._traces(job, job.dataset, demands, wanted).read(spool, self._pool.progress.say)
            if demands.has_outputs:  # They are not columns, and were checked as the traces were read.
                wanted = {field: who for field, who in wanted.items() if field not in IN_RESULTS}
        else:
            table = kept.table if kept else await self._pool.dataset(job.dataset, job).load()
            if table.is_private and job.tracker and not job.uploads_private_text:
                raise ConfigError(
                    f"{table.name} holds customers' text from a guard or from traces. "
                    "Add tracker=none, or guard.upload_text=true to upload it."
                )
        chosen = job.dataset.columns
        for preparation in self._preparations:
            chosen = preparation.columns(chosen, job, table)
        table = with_nested_columns(table, chosen, wanted)
        results = None
        if demands.has_outputs and not table.is_read and not kept:
            results = RecordedResults(_reader(job), table.name, keeps_context="context" in chosen.named())
            if not IN_RESULTS.isdisjoint(wanted):
                table, wanted = _without_what_results_hold(table, chosen, wanted, job, results)
        columns = map_columns(table, chosen, wanted, job.judge, demands.has_outputs)

        reading = DatasetReading(
            job,
            table,
            columns,
            needs=demands.filled,
            readers=demands.readers,
            has_outputs=demands.has_outputs,
            counts=Counter(),
            store_folder=self._store.folder,
            details={},
            implied={"dataset": dict(table.implied)} if table.implied else {},
        )
        cases = kept.read(reading) if kept else self._cases(reading)
        if results:
            cases = results.read(cases)
        for preparation in self._preparations:
            cases = preparation.select(cases, reading)
        if job.run.limit:
            cases = sample(cases, job.run.limit, job.run.seed)
        stored = self._store.add_dataset(cases)
        details = {
            **table.details,
            **reading.details,
            **{name: f"{count:,}" for name, count in reading.counts.items() if count},
        }
        if results and results.first_reading:
            details["read as"] = str(results.first_reading)
        return replace(stored, name=table.name, columns=columns, details=details, implied=reading.implied)

    def _traces(self, job: Job, settings: TraceSettings, demands: Demands, wanted: dict[str, str]) -> TraceTable:
        source = cast(TraceSource, self._pool.dataset(settings, job))
        if (others := set(_tracker_types(job)) - {source.service}) and not settings.upload_text:
            raise ConfigError(
                f"These traces hold customers' text, which tracker={min(others)} would take out of {source.service}. "
                f"Use tracker={source.service} or tracker=none, or add dataset.upload_text=true to upload it."
            )
        named = settings.columns.named()
        wanted = {field: who for field, who in wanted.items() if field not in named}
        request = TraceRequest(
            reader=_reader(job),
            wanted=wanted | {column: f"dataset.columns.{role}" for role, column in named.items()},
            optional=frozenset({*demands.readers.target, *demands.readers.judges}),
            needs_steps=demands.needs_steps,
            has_outputs=demands.has_outputs,
            seed=job.run.seed,
            limit=job.run.limit,
        )
        return TraceTable(source, settings, request, self._now)

    def _cases(self, reading: DatasetReading) -> Iterable[Case]:
        for preparation in self._preparations:
            if (cases := preparation.read(reading)) is not None:
                return cases
        is_weighted = "weight" in reading.columns
        cases = _weighted_cases(reading) if is_weighted else read_cases(reading.table, reading.columns, reading.needs)
        return gather_tries(cases, reading.table.name, reading.store_folder) if "repeat" in reading.columns else cases


def _weighted_cases(reading: DatasetReading) -> Iterator[Case]:
    with spooling(reading.store_folder) as rows:
        for row in reading.table.rows:
            rows.add(row)
        yield from read_cases(replace(reading.table, rows=rows), reading.columns, reading.needs)


def _tracker_types(job: Job) -> list[str]:
    return sorted({tracker.type for tracker in job.tracker.values()})


def _check_recorded_tries(job: Job, demands: Demands) -> None:
    subject = "dataset.columns.repeat numbers tries that are already recorded"
    if not demands.has_outputs:
        raise ConfigError(
            f"{subject}, so it needs target=recorded. To try a live target several times, "
            "give each case one row and set run.repeats."
        )
    if job.run.repeats > 1:
        raise ConfigError(f"{subject}, and those are the run's repeats. Leave out run.repeats.")
    if job.dataset.query_log:
        raise ConfigError(f"{subject}, which dataset.query_log would merge. Leave out one of the two settings.")


def _reader(job: Job) -> Reader:
    if isinstance(job.target, RecordedTarget.Settings):
        return Reader(job.target.answer, job.target.context)
    return Reader()


def _without_what_results_hold(
    table: Table, chosen: Columns, wanted: dict[str, str], job: Job, results: RecordedResults
) -> tuple[Table, dict[str, str]]:
    """A field needs no column if the first rows' results hold it. The table is given back with those rows unread."""
    rows = iter(table.rows)
    first_rows = list(islice(rows, _ROWS_LOOKED_AT))
    others = {field: who for field, who in wanted.items() if field not in IN_RESULTS}
    columns = map_columns(table, chosen, others, job.judge, is_recorded=True)
    columns.pop("weight", None)
    for case in results.read(read_cases(replace(table, rows=first_rows), columns, {})):
        held = {
            "context": recorded_output(case).context is not None,
            "tool_calls": "tool_calls" in case.extra,
        }
        wanted = {field: who for field, who in wanted.items() if not held.get(field)}
    return replace(table, rows=chain(first_rows, rows)), wanted


def _describe(dataset: StoredDataset) -> str:
    found = [f"{role} <- {column}" for role, column in dataset.columns.items()]
    found += [f"{name} {value}" for name, value in dataset.details.items()]
    cases = "1 case" if dataset.size == 1 else f"{dataset.size:,} cases"
    if dataset.tries:
        cases += f" with {dataset.tries.total:,} tries"
    return f"{cases} from {dataset.name}" + (f" ({', '.join(found)})" if found else "")
