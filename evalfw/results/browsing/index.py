"""A file beside the store by which a run's results are filtered, sorted and searched without being read.

It starts with entries of text. For each record, there is the case's text in lower case, and then for each judge the
verdict's text and the line's annotations. After these come the `Contents`, with a line for each
member, and last where those start.
"""

import mmap
import os
import struct
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, MutableSequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json, to_json

from evalfw.core.errors import Outage
from evalfw.core.files import explaining_write, replacing
from evalfw.core.records import Judgment, Output
from evalfw.core.text import leaves
from evalfw.results.analysis import Row
from evalfw.results.browsing.listing import Columns, Listing, Members, Texts
from evalfw.results.browsing.shown import favours_b, has_turns, outcome_of, shown_fields
from evalfw.results.lines import ResultLine, lines_of
from evalfw.results.sections import Json, Selection
from evalfw.store import Record, Run, Store
from evalfw.store.pages import Version, index_file, version_of

_START_OF_CONTENTS = struct.Struct("<Q")
_INDEXES_KEPT = 16
_LOWERED_AT_ONCE = 100_000
"""Beyond ASCII, `str.lower` takes twelve bytes of memory for each character."""


def _numbers() -> array[int]:
    return array("Q")


@dataclass
class Contents:
    version: Version
    columns: Columns = field(default_factory=Columns)
    selections: dict[str, Members] = field(default_factory=dict)
    ends: MutableSequence[int] = field(default_factory=_numbers)
    """Of each entry."""
    positions: MutableSequence[int] = field(default_factory=_numbers)
    repeats: MutableSequence[int] = field(default_factory=_numbers)
    outputs: MutableSequence[int] = field(default_factory=_numbers)
    """For each record: its case's position, its repeat, and a checksum of its output."""
    instructions: dict[str, str] = field(default_factory=dict)
    """For each judge, the key of those that it was sent first."""


class IndexWriter:
    def __init__(self, run: Run, version: Version, file: BinaryIO) -> None:
        self.contents = Contents(version)
        self.plain_rows = bytearray()
        """Whether a page can show each row just as `results.jsonl` has it."""
        self._run = run
        self._file = file
        self._end = 0
        self._favours_b = favours_b(run)
        self._expecting = {name for name, info in run.judges.items() if info.reads_expectations}
        self._is_live = run.settings.target.is_live

    def add(self, row: Row) -> None:
        record, contents = row.record, self.contents
        case, output = record.case, record.output or Output()
        given = _text([[hit.id, hit.fields] for hit in record.hits] or output.value)
        turns = [[turn.text, [vars(call) for call in turn.tool_calls]] for turn in output.transcript or ()]
        others = [case.id, case.input, case.output_b, case.reference, output.context_for(case), output.tool_calls]
        self._write(_searchable(given, *others, turns or None))
        contents.positions.append(record.position)
        contents.repeats.append(case.repeat)
        contents.outputs.append(zlib.crc32(given.encode(errors="replace")))
        is_plain = not has_turns(case, output)
        for line in row.lines:
            self._add_line(line, case.weight)
            has_usual_calls = all(self._is_plain(each, line.judge) for each in line.judgments)
            self.plain_rows.append(is_plain and has_usual_calls and line.judge not in self._expecting)

    def finish(self, selections: Iterable[Selection]) -> None:
        judges = list(self._run.judges) or [""]
        for each in selections:
            place = judges.index(each.judge) if each.judge else 0
            rows = array("I", (record * len(judges) + place for record in each.records))
            self.contents.selections[each.key] = Members(each.title, each.is_offered, rows, each.ranks)
        for name, value in vars(self.contents).items():  # All at once, they would take three times the memory.
            self._file.write(to_json([name, value], fallback=list) + b"\n")
        self._file.write(_START_OF_CONTENTS.pack(self._end))

    def _add_line(self, line: ResultLine, weight: float) -> None:
        self._write(_searchable(*_said_in(line.judgments)))
        self._write(to_json(line.annotations, inf_nan_mode="null") if line.annotations else b"")
        columns, info = self.contents.columns, self._run.judges.get(line.judge)
        is_reversed = self._favours_b and 0 <= line.merit <= 1
        columns.judges.append(line.judge)
        columns.outcomes.append(outcome_of(line.judgments[0], info))
        columns.merits.append(1 - line.merit if is_reversed else line.merit)
        columns.weights.append(weight)
        if self._is_live:
            columns.seconds.append(line.fields.get("target_seconds", 0))

    def _is_plain(self, judgment: Judgment, judge: str) -> bool:
        """Whether each of its calls had the instructions that the judge usually has."""
        usual = self.contents.instructions
        return all(usual.setdefault(judge, call.instructions) == call.instructions for call in judgment.calls())

    def _write(self, entry: bytes) -> None:
        self._end += self._file.write(entry + b"\n")
        self.contents.ends.append(self._end)


def _said_in(judgments: Iterable[Judgment]) -> Iterator[str | None]:
    for judgment in judgments:
        yield from (judgment.grade, judgment.reasoning, judgment.error)
        yield from _said_in(judgment.parts)


def _searchable(*values: Any) -> bytes:
    text = "\n".join([_text(value) for value in values if value is not None])
    if len(text) <= _LOWERED_AT_ONCE:
        return _lowered(text)
    pieces = [text[start : start + _LOWERED_AT_ONCE] for start in range(0, len(text), _LOWERED_AT_ONCE)]
    return b"".join(map(_lowered, pieces))


def _lowered(text: str) -> bytes:
    return text.lower().encode(errors="replace")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "\n".join(leaves(value))


@contextmanager
def indexing(run: Run, store: Store) -> Iterator[IndexWriter]:
    path, version = index_file(store.folder, run), version_of(run, store.folder)
    with explaining_write(path, Outage):
        path.parent.mkdir(exist_ok=True)
        with replacing(path, durable=False) as scratch, scratch.open("wb") as file:
            yield IndexWriter(run, version, file)


def read_contents(run: Run, store: Store) -> Contents | None:
    """None if the run has no index, or one that is damaged or of another version of evalfw. It is then made again."""
    try:
        path = index_file(store.folder, run)
        status = path.stat()
        return _contents_in(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    except OSError, OverflowError, ValueError, LookupError, TypeError:
        return None


@lru_cache(maxsize=_INDEXES_KEPT)
def _contents_in(path: Path, state_of_file: tuple[int, ...]) -> Contents:
    """`state_of_file` is only part of the cache's key, so that a file which has changed is read again."""
    with path.open("rb") as file:
        end = file.seek(-_START_OF_CONTENTS.size, os.SEEK_END)
        [start] = _START_OF_CONTENTS.unpack(file.read())
        file.seek(start)
        lines = file.read(max(0, end - start)).splitlines()
    return Contents(**dict(_member(*from_json(line)) for line in lines))


def _member(name: str, value: Any) -> tuple[str, Any]:
    """Of `Contents`, from its JSON. Numbers go back into arrays, which take a fifth of the memory of lists."""
    if name == "columns":
        value = Columns(**value | {each: array("d", value[each]) for each in ("merits", "weights", "seconds")})
    elif name == "selections":
        value = {key: Members(**each | {"rows": array("I", each["rows"])}) for key, each in value.items()}
    elif isinstance(value, list):
        value = array("Q", value)
    return name, value


class RunListing(Listing):
    """It has a row for each record and judge."""

    def __init__(self, run: Run, store: Store, contents: Contents) -> None:
        self.run = run
        self.contents = contents
        self.columns = contents.columns
        self.selections = contents.selections
        self.judges = list(run.judges) or [""]
        self._store = store
        self._path = index_file(store.folder, run)
        self._entries_of_a_record = 1 + 2 * len(self.judges)

    def rows_with(self, word: str) -> set[int]:
        rows = set[int]()
        ends = self.contents.ends
        wanted = word.encode(errors="replace")
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            start = 0
            while ends and (found := text.find(wanted, start, ends[-1])) >= 0:
                entry = bisect_right(ends, found)
                record, place = divmod(entry, self._entries_of_a_record)
                first = record * len(self.judges)
                if place == 0:  # The case's text, which is in the row of every judge.
                    rows.update(range(first, first + len(self.judges)))
                    entry += self._entries_of_a_record - 1
                elif place % 2:  # A verdict's text. The entries in between are annotations, which are not searched.
                    rows.add(first + place // 2)
                start = ends[entry]
        return rows

    def record(self, row: int) -> Record:
        number = row // len(self.judges)
        return self._store.repeats_at(self.run, self.contents.positions[number])[self.contents.repeats[number]]

    def line(self, row: int, texts: Texts) -> bytes:
        record = self.record(row)
        line = lines_of(record, self.run.judges)[row % len(self.judges)]
        for rank, fields in self._annotations(row).items():
            line.annotate(fields, int(rank))
        if (info := self.run.judges.get(line.judge)) and (expected := info.expectations(record.case)):
            line.fields["expected"] = expected
        return to_json(shown_fields(line, record, self._store, texts), inf_nan_mode="null")

    def about_judges(self) -> Json:
        keys = self.contents.instructions
        return {
            name: {
                "kind": info.kind,
                "is_pairwise": info.is_pairwise,
                "favours_b": favours_b(self.run),
                "instructions": self._store.text(keys[name]) if name in keys else None,
            }
            for name, info in self.run.judges.items()
        }

    def _annotations(self, row: int) -> Json:
        record, judge = divmod(row, len(self.judges))
        verdicts_entry = record * self._entries_of_a_record + 1 + 2 * judge
        start, end = self.contents.ends[verdicts_entry : verdicts_entry + 2]  # They follow the verdict's text.
        with self._path.open("rb", buffering=0) as file:
            file.seek(start)
            return dict(from_json(file.read(end - start).strip() or b"{}"))
