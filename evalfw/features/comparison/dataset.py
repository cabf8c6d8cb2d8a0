"""Two stored runs' outputs side by side, as a dataset for a pairwise judge."""

from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.records import Output
from evalfw.core.settings import DatasetSettings
from evalfw.core.text import normalised
from evalfw.pieces.datasets.columns import RETRIEVED_CONTEXTS
from evalfw.pieces.datasets.results import ERROR_OF_OUTPUT
from evalfw.pieces.datasets.traces.table import SERVICE
from evalfw.pieces.formats.source import columns_of
from evalfw.results.lookup import find_input_run
from evalfw.results.sections import present
from evalfw.store import Record

WEIGHT = "weight_in_b"
"""The column of the weights, which are B's as in any comparison."""


class PairedRuns:
    class Settings(DatasetSettings):
        a: str
        b: str

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._references = settings.a, settings.b
        self._folder = resources.folder
        self._is_private = False

    async def load(self) -> Table:
        (a, firsts), (b, seconds) = map(self._rows, self._references)
        rows = [
            Row(f"case {name}", _joined(row, seconds[name]))
            for name, row in firsts.items()
            if name in seconds and normalised(row["input"]) == normalised(seconds[name]["input"])
        ]
        if not rows:
            raise ConfigError(f"{a} and {b} have no case in common.")
        left_out = len(firsts.keys() | seconds.keys()) - len(rows)
        details = {"left out as changed or on one side:": f"{left_out:,}"} if left_out else {}
        return Table(f"{a} as A and {b} as B", columns_of(rows), rows, details, self._is_private, is_read=True)

    def _rows(self, reference: str) -> tuple[str, dict[str, dict[str, Any]]]:
        """The run's id, and a row for the first repeat of each case."""
        rows = {}
        with find_input_run(reference, self._folder) as (store, run):
            self._is_private |= SERVICE in run.dataset.details
            for record in store.records(run):
                if record.trial and not record.case.repeat:
                    rows[record.case.id] = _row_of(record, is_weighted="weight" in run.dataset.columns)
        return run.id, rows


def _row_of(record: Record, *, is_weighted: bool) -> dict[str, Any]:
    """A crash is an empty output, which loses. A search's output is its list of hits."""
    case, given = record.case, record.output or Output()
    # Such a column would be taken for the context, in place of the one that the run had.
    extra = {name: value for name, value in case.extra.items() if name not in RETRIEVED_CONTEXTS}
    extra.pop(ERROR_OF_OUTPUT, None)
    known = present(reference=case.reference, context=given.context_for(case), group=case.group)
    if is_weighted:
        known[WEIGHT] = case.weight
    output = [hit.fields for hit in record.hits] or given.value
    return extra | known | {"id": case.id, "input": case.input, "output": output}


def _joined(a: dict[str, Any], b: dict[str, Any]) -> dict[str, Any]:
    """The context is all that either retrieved, in an order that favours neither."""
    passages = {normalised(each): each for row in (a, b) for each in row.get("context", ())}
    is_shared = a.get("context") == b.get("context")
    joined = a | {"output_b": b["output"]}
    if WEIGHT in b:
        joined[WEIGHT] = b[WEIGHT]
    return joined if is_shared else joined | {"context": [passages[key] for key in sorted(passages)]}
