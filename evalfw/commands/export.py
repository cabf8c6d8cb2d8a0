"""Results as rows, for a spreadsheet or a data frame."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from evalfw.core.errors import ConfigError

if TYPE_CHECKING:
    import pandas

    from evalfw.commands.result import Result

_OF_CASE = ("id", "judge", "repeat", "input", "reference", "label", "weight")
_OF_VERDICT = ("rank", "part", "output", "status", "score", "grade", "passed", "reasoning", "error")
_OF_PEOPLE = ("people", "agrees")
# Stated, so that a column with gaps or with no value at all can still be counted and filtered by.
_DTYPES = {"weight": "float64", "rank": "Int64", "score": "float64", "passed": "boolean", "agrees": "boolean"}


def result_frame(result: Result) -> pandas.DataFrame:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas: pip install pandas, or evalfw's extra `pandas`.") from error
    header, *rows = result_rows(result)
    return pandas.DataFrame(rows, columns=header).astype(_DTYPES).fillna({"weight": 1.0})


def result_rows(result: Result) -> Iterator[list[Any]]:
    """The header first. A search has a row for each hit."""
    if "flips" in result.summary:
        raise ConfigError("A comparison has no rows to export. Export each of its runs.")
    of_job = ["job"] if result.jobs else []
    yield [*of_job, *_OF_CASE, *("hit" if name == "part" else name for name in _OF_VERDICT), *_OF_PEOPLE]
    for job in result.jobs or [result]:
        for line in job.results():
            hits = [part for part in line["parts"] if "rank" in part]
            for verdict in hits or [line]:
                case = {"label": verdict.get("people")} | line  # The dataset's own label stays as it was written.
                yield [
                    *map(job.summary.get, of_job),
                    *map(case.get, _OF_CASE),
                    *map(verdict.get, _OF_VERDICT),
                    *map(verdict.get, _OF_PEOPLE),
                ]
