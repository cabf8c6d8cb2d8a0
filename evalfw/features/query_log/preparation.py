"""Reads a log of queries, or a judgment list, as its distinct queries."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalfw.config.spec import JobSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.records import Case
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.features.query_log.merging import DistinctQueries
from evalfw.features.query_log.recognition import are_ids_topics, has_queries, is_judgment_list, is_search
from evalfw.pieces.datasets.cases import filled_rows, read_cases
from evalfw.pieces.datasets.weights import ROW_COUNT
from evalfw.pieces.formats.trec import columns_named
from evalfw.store import Run, Store

_MERGED = "merged from"
_BLANK = "left out with no query:"
_UNUSED_COUNTS = "not weighted by"
_COUNT_COLUMNS = ("count", "query_count", "search_count", "frequency", "freq", "searches", "traffic", "volume")
_MADE_ID = "\0id"
"""The column for ids in a table that has none. No file has a column of this name."""


class QueryLog(Preparation):
    def selection_key(self, job: Job) -> object:
        return is_search(job), job.target.type == "trec_run"

    def read(self, reading: DatasetReading) -> Iterable[Case] | None:
        is_forced = reading.job.dataset.query_log
        if is_forced and "input" not in reading.columns:
            raise ConfigError(
                f"dataset.query_log is set, but {reading.table.name} has no queries. "
                "Name their column with dataset.columns.input=COLUMN."
            )
        if is_forced is False or "input" not in reading.columns or not has_queries(reading):
            return None
        return _cases(reading)

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        details = run.dataset.details
        if _MERGED in details:
            run.notes.append(
                f"{run.dataset.name} repeats its queries, so each became one case, {_MERGED} {details[_MERGED]}. "
                "To run every row, set dataset.query_log=false."
            )
        if column := details.get(_UNUSED_COUNTS):
            run.notes.append(f"If the column {column} is each query's traffic, set dataset.columns.weight={column}.")
        if _BLANK in details:
            run.notes.append(f"Rows with no query were left out: {details[_BLANK]}.")


def _cases(reading: DatasetReading) -> Iterator[Case]:
    if "weight" not in reading.columns and (counts := columns_named(reading.table, _COUNT_COLUMNS)):
        reading.details[_UNUSED_COUNTS] = counts[0]
    has_topics, rows = are_ids_topics(filled_rows(reading.table), reading)
    queries = DistinctQueries(reading, are_ids_topics=has_topics)
    for row in rows:
        queries.add(row)
    has_repeats = len(queries) < queries.row_count
    is_log = has_repeats or reading.job.dataset.query_log
    if not is_log and "weight" not in reading.columns:
        # In a plain list of queries a blank one is a hole in the data, which `read_cases` refuses.
        holes = [queries.first_blank] if queries.first_blank else []
        return read_cases(replace(reading.table, rows=[*holes, *queries.first_rows()]), reading.columns, reading.needs)

    if is_judgment_list(reading):
        weights, merged_from = queries.stated_weights(), "judgments, which are not traffic"
    else:
        weights, merged_from = queries.traffic(), "rows of a log"
        if is_log:
            reading.implied.setdefault("dataset", {})["query_log"] = True
    if not any(weights):
        raise ConfigError(f"{reading.table.name} has no query with any traffic.")
    if has_repeats:
        reading.details[_MERGED] = f"{queries.row_count:,} {merged_from}"
    reading.counts[_BLANK] = queries.blank_count
    if len(set(weights)) > 1:
        reading.columns.setdefault("weight", ROW_COUNT)

    roles = {role: column for role, column in reading.columns.items() if role != "weight"}
    if is_log:
        id_column = roles.setdefault("id", _MADE_ID)
        table = replace(reading.table, columns=[*reading.table.columns, id_column], rows=queries.merged_rows(id_column))
    else:
        table = replace(reading.table, rows=queries.first_rows())
    cases = read_cases(table, roles, reading.needs)
    return (replace(case, weight=weight) for case, weight in zip(cases, weights, strict=True))
