"""Picks the lines of `results.jsonl` that a report shows, without holding them all."""

import heapq
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

MOST_LINES = 5000
MOST_BYTES = 12_000_000
_LONGEST_TEXT = 5000
_LONGEST_LIST = 50


class WorstLines:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._merits = array("d")
        self._ends = array("Q", [0])

    def __len__(self) -> int:
        return len(self._merits)

    def add(self, merit: float, size: int) -> None:
        self._merits.append(merit)
        self._ends.append(self._ends[-1] + size)

    def read(self, share: float = 1, job: int | None = None) -> Iterator[bytes]:
        """Worst first, within a `share` of what a report holds. Each says where it stands in that order."""
        room = MOST_BYTES * share
        with self._file.open("rb") as lines:
            for number in heapq.nsmallest(int(MOST_LINES * share), range(len(self)), key=self._merits.__getitem__):
                lines.seek(self._ends[number])
                line = lines.read(self._ends[number + 1] - self._ends[number])
                line = to_json(_shortened(from_json(line))) if len(line) > 2 * _LONGEST_TEXT else line
                if (room := room - len(line)) < 0:
                    return
                yield b'{"merit":%.4f,%b%b' % (
                    self._merits[number],
                    b"" if job is None else b'"job":%d,' % job,
                    line[1:],
                )


def _shortened(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]} [cut here; results.jsonl has all of it]"
    if isinstance(value, list):
        kept = [_shortened(item) for item in value[:_LONGEST_LIST]]
        if len(value) > _LONGEST_LIST:
            kept.append(f"[{len(value) - _LONGEST_LIST:,} more are in results.jsonl]")
        return kept
    return {key: _shortened(item) for key, item in value.items()} if isinstance(value, dict) else value
