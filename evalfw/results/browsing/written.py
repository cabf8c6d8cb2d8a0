"""Lists a run whose `results.jsonl` has just been written. Taking lines from there is quicker than making them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evalfw.results.browsing.index import Contents, RunListing
from evalfw.results.browsing.listing import Texts
from evalfw.store import Run, Store


class WrittenLines(NamedTuple):
    out: Path
    starts: Sequence[int]
    """Of each line, and last the file's end."""
    plain_rows: bytearray


class WrittenListing(RunListing):
    def __init__(self, run: Run, store: Store, contents: Contents, written: WrittenLines) -> None:
        super().__init__(run, store, contents)
        self._written = written
        self._results = written.out / "results.jsonl"

    def line(self, row: int, texts: Texts) -> bytes:
        _, starts, plain_rows = self._written
        if not plain_rows[row]:
            return super().line(row, texts)
        with self._results.open("rb", buffering=0) as results:
            results.seek(starts[row])
            return results.read(starts[row + 1] - starts[row] - 1)
