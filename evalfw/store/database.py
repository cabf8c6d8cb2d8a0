"""The SQLite record of every run, and the cache of model replies."""

import hashlib
import math
import sqlite3
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from evalfw.core.masking import current_masker
from evalfw.core.protocols import Reply
from evalfw.core.records import Case, Judgment, Trial
from evalfw.core.text import digest
from evalfw.store.batches import BatchLedger
from evalfw.store.connection import connect, damaged, transaction, try_lock
from evalfw.store.rows import (
    Record,
    RecordedTries,
    Run,
    StoredDataset,
    Sweep,
    Upload,
    from_stored,
    masked,
    masks_in,
    to_stored,
)

_PAGE = 500
_PAGE_BYTES = 4_000_000
_MOST_UNWRITTEN_BYTES = 4_000_000
_BETWEEN_TRIES = b"\n"
"""A case with recorded tries is stored as one line of JSON for each."""
_BEFORE_RUN = "number < (SELECT number FROM runs WHERE id = ?)"

type _Body = tuple[int, int, bytes]
"""A row's position, its repeat and its JSON."""


class _Page(NamedTuple):
    """All that is stored of some neighbouring cases of a run."""

    cases: list[_Body]
    trials: list[_Body]
    judgments: list[_Body]


class Store:
    """Results and replies are buffered until `flush`. Whatever is written has this machine's secrets masked."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.db: sqlite3.Connection = connect(folder)
        self.batches = BatchLedger(self.db, folder, self.read)
        self._trials: list[tuple[Any, ...]] = []
        self._judgments: list[tuple[Any, ...]] = []
        self._replies: dict[str, Reply] = {}
        self._runs: dict[str, Run] = {}
        self._texts: dict[str, str] = {}
        self._text_keys: dict[str, str] = {}
        self._unwritten_bytes = 0
        self._first_tries: dict[int, Sequence[int]] = {}

    def close(self) -> None:
        self.db.close()

    def read(self, query: str, *values: Any) -> list[Any]:
        try:
            return self.db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise damaged(self.folder, error) from None

    def write(self, statement: str, *values: Any) -> None:
        with transaction(self.db, self.folder):
            self.db.execute(statement, values)

    def add_dataset(self, cases: Iterable[Case]) -> StoredDataset:
        """Stores cases as they are read, unless the very same ones are already here.

        Neighbours with one id are the recorded tries of one case.
        """
        content = hashlib.blake2b(digest_size=16)
        size = all_tries = most_tries = 0

        def rows(dataset: int) -> Iterator[tuple[int, int, bytes]]:
            nonlocal size, all_tries, most_tries
            for position, (_, same_id) in enumerate(groupby(cases, key=lambda case: case.id)):
                bodies = list(map(to_stored, same_id))
                size += 1
                all_tries += len(bodies)
                most_tries = max(most_tries, len(bodies))
                body = _BETWEEN_TRIES.join(bodies)
                content.update(body)
                yield dataset, position, body

        with transaction(self.db, self.folder):
            dataset = self.db.execute("INSERT INTO datasets DEFAULT VALUES").lastrowid or 0
            self.db.executemany("INSERT INTO cases VALUES (?, ?, ?)", rows(dataset))
            tries = RecordedTries(all_tries, most_tries) if most_tries > 1 else None
            if same := self.db.execute("SELECT id FROM datasets WHERE digest = ?", [content.hexdigest()]).fetchone():
                self.db.rollback()
                return StoredDataset(same[0], content.hexdigest(), size, tries=tries)
            self.db.execute("UPDATE datasets SET digest = ? WHERE id = ?", [content.hexdigest(), dataset])
        return StoredDataset(dataset, content.hexdigest(), size, tries=tries)

    def cases(self, dataset: StoredDataset) -> Iterator[tuple[int, Case]]:
        """Each case with its position. Of recorded tries, the first stands for the case."""
        for position, body in self._bodies(dataset):
            yield position, self._load(Case, body.partition(_BETWEEN_TRIES)[0])

    def tries(self, dataset: StoredDataset) -> Iterator[list[Case]]:
        """Each case's rows. Without recorded tries, it has one."""
        for _, body in self._bodies(dataset):
            yield [self._load(Case, line) for line in body.split(_BETWEEN_TRIES)]

    def records(self, run: Run, start: int = 0) -> Iterator[Record]:
        """Each case once for each repeat, without the first `start`. A call's `instructions` hold a key, for `text`."""
        first_position, skipped = divmod(start, run.repeats)
        if run.dataset.tries and start:
            first_position = bisect_right(self._first_records(run), start) - 1
            skipped = start - self.first_record(run, first_position)
        return islice(self._records(run, first_position, max(1, _PAGE // run.repeats)), skipped, None)

    def repeats_at(self, run: Run, position: int) -> list[Record]:
        return list(self._records_in(run, self._page(run, position, 1)))

    def first_record(self, run: Run, position: int) -> int:
        """How many records come before the case at this position."""
        return self._first_records(run)[position] if run.dataset.tries else position * run.repeats

    def _first_records(self, run: Run) -> Sequence[int]:
        """For recorded tries, of which each case may have another number. A worker's store lacks the earlier cases."""
        dataset = run.dataset
        if dataset.id not in self._first_tries:
            counts = [0] * dataset.size
            for position, body in self._bodies(dataset):
                counts[position] = body.count(_BETWEEN_TRIES) + 1
            self._first_tries[dataset.id] = array("I", accumulate(counts, initial=0))
        return self._first_tries[dataset.id]

    def _records(self, run: Run, position: int, page_size: int) -> Iterator[Record]:
        while (page := self._page(run, position, page_size)).cases:
            yield from self._records_in(run, page)
            position = page.cases[-1][0] + 1

    def _page(self, run: Run, position: int, most_cases: int) -> _Page:
        """It has fewer cases where they, their outputs or their judgments are large."""
        if not (cases := self._cases_from(run.dataset, position, most_cases)):
            return _Page([], [], [])
        last: float = cases[-1][0]
        select = "SELECT position, repeat, CAST(body AS BLOB) FROM"
        span = "position BETWEEN ? AND ? ORDER BY position, repeat"
        trials, end = self._read_some(f"{select} trials WHERE outputs = ? AND {span}", run.outputs, position, last)
        last = min(last, end)
        judgments, end = self._read_some(f"{select} judgments WHERE run = ? AND {span}, rowid", run.id, position, last)
        return _Page([row for row in cases if row[0] <= min(last, end)], trials, judgments)

    def _records_in(self, run: Run, page: _Page) -> Iterator[Record]:
        trials = {(position, repeat): body for position, repeat, body in page.trials}
        judgments: dict[tuple[int, int], list[bytes]] = {}
        for position, repeat, body in page.judgments:
            judgments.setdefault((position, repeat), []).append(body)
        repeats = 1 if run.dataset.tries else run.repeats
        for position, _, body in page.cases:
            tries = [(self._load(Case, line), masks_in(line), len(line)) for line in body.split(_BETWEEN_TRIES)]
            rows = tries * repeats  # A case has either several recorded tries, or one row that is repeated.
            for repeat, (row, masks, size) in enumerate(rows):
                case = row if row.repeat == repeat else replace(row, repeat=repeat)
                own = [self._load(Judgment, each) for each in judgments.pop((position, repeat), ())]
                record = Record(position, case, None, own, masks, len(rows), size)
                if trial := trials.get((position, repeat)):
                    record.trial = self._load(Trial, trial)
                    record.masks = [*record.masks, *masks_in(trial)]
                yield record

    def _bodies(self, dataset: StoredDataset) -> Iterator[tuple[int, bytes]]:
        start = 0
        while page := self._cases_from(dataset, start, _PAGE):
            yield from ((position, body) for position, _, body in page)
            start = page[-1][0] + 1

    def _cases_from(self, dataset: StoredDataset, position: int, most: int) -> list[_Body]:
        query = "SELECT position, 0, CAST(body AS BLOB) FROM cases WHERE dataset = ? AND position >= ? ORDER BY 1"
        return self._read_some(f"{query} LIMIT ?", dataset.id, position, most)[0]

    def _read_some(self, query: str, *values: Any) -> tuple[list[_Body], float]:
        """The first rows, until they fill a page, and the position up to which none is left out.

        No cursor stays open between pages, so writes can go on.
        """
        rows: list[_Body] = []
        size = 0
        try:
            with closing(self.db.execute(query, values)) as cursor:
                for row in cursor:
                    if size > _PAGE_BYTES and row[0] > rows[-1][0]:
                        return rows, row[0] - 1
                    rows.append(row)
                    size += len(row[2])
        except sqlite3.Error as error:
            raise damaged(self.folder, error) from None
        return rows, math.inf

    def save_run(self, run: Run) -> None:
        self.save_run_later(run)
        self.flush()

    def save_run_later(self, run: Run) -> None:
        """As it is at the next `flush`."""
        self._runs[run.id] = run

    def runs(self, last: int = -1, skipping: int = 0) -> list[Run]:
        """Oldest first. `skipping` leaves out so many of the newest."""
        rows = self.read("SELECT body FROM runs ORDER BY number DESC LIMIT ? OFFSET ?", last, skipping)
        return [self._load(Run, body) for [body] in reversed(rows)]

    def run(self, run_id: str) -> Run:
        return self._load(Run, self._one("SELECT body FROM runs WHERE id = ?", run_id))

    def runs_named(self, name: str) -> list[Run]:
        """The run with this id, or those of the sweep with it. Oldest first."""
        query = "SELECT body FROM runs WHERE ? IN (id, json_extract(CAST(body AS TEXT), '$.sweep')) ORDER BY number"
        return [self._load(Run, body) for [body] in self.read(query, name)]

    def runs_before(self, run_id: str, most: int) -> list[Run]:
        """The last of those that were stored before this one, oldest first."""
        rows = self.read(f"SELECT body FROM runs WHERE {_BEFORE_RUN} ORDER BY number DESC LIMIT ?", run_id, most)
        return [self._load(Run, body) for [body] in reversed(rows)]

    def count_runs_before(self, run_id: str) -> int:
        return int(self._one(f"SELECT count(*) FROM runs WHERE {_BEFORE_RUN}", run_id))

    def save_sweep(self, sweep: Sweep) -> None:
        self.write("REPLACE INTO sweeps VALUES (?, ?)", sweep.id, to_stored(sweep))

    def sweep(self, sweep_id: str) -> Sweep:
        return self._load(Sweep, self._one("SELECT body FROM sweeps WHERE id = ?", sweep_id))

    def upload(self, run: str, tracker: str) -> Upload:
        rows = self.read("SELECT body FROM uploads WHERE run = ? AND tracker = ?", run, tracker)
        return self._load(Upload, rows[0][0]) if rows else Upload()

    def uploads(self, run: str) -> list[Upload]:
        return [self._load(Upload, body) for [body] in self.read("SELECT body FROM uploads WHERE run = ?", run)]

    def save_upload(self, run: str, tracker: str, upload: Upload) -> None:
        self.write("REPLACE INTO uploads VALUES (?, ?, ?)", run, tracker, to_stored(upload))

    def add_trial(self, outputs: str, position: int, repeat: int, trial: Trial) -> None:
        body = to_stored(trial)
        self._trials.append((outputs, position, repeat, body))
        self._unwritten_bytes += len(body)

    def add_judgment(self, run: str, position: int, repeat: int, judgment: Judgment) -> None:
        body = to_stored(judgment, key_of=self.keep_text)
        self._judgments.append((run, position, repeat, judgment.judge, judgment.part, body))
        self._unwritten_bytes += len(body)

    def copy_judgment(self, run: str, position: int, repeat: int, judgment: Judgment) -> None:
        """Adds one that was read from the store."""
        self._judgments.append((run, position, repeat, judgment.judge, judgment.part, to_stored(judgment)))

    def keep_text(self, text: str) -> str:
        """Gives the key of a text that many records share."""
        if (key := self._text_keys.get(text)) is None:
            key = self._text_keys[text] = digest(text)
            self._texts[key] = current_masker().mask(text)
        return key

    def text(self, key: str) -> str:
        if key in self._texts:
            return self._texts[key]
        return str(self._one("SELECT text FROM instructions WHERE digest = ?", key))

    def cached_reply(self, key: str) -> Reply | None:
        if key in self._replies:
            return self._replies[key]
        rows = self.read("SELECT body FROM replies WHERE key = ?", key)
        return self._load(Reply, rows[0][0]) if rows else None

    def cache_reply(self, key: str, reply: Reply) -> None:
        self._replies[key] = reply

    def flush_if_full(self) -> None:
        if self._unwritten_bytes > _MOST_UNWRITTEN_BYTES:
            self.flush()

    def flush(self) -> None:
        if not (self._trials or self._judgments or self._replies or self._runs or self.batches.has_changes):
            return
        replies = [(key, to_stored(reply)) for key, reply in self._replies.items()]
        runs = [(run.id, masked(to_json(run))) for run in self._runs.values()]
        upsert = "INSERT INTO runs (id, body) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
        with transaction(self.db, self.folder):
            self.db.executemany(upsert, runs)
            self.db.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", replies)
            self.db.executemany("INSERT OR IGNORE INTO instructions VALUES (?, ?)", self._texts.items())
            self.db.executemany("INSERT INTO trials VALUES (?, ?, ?, ?)", self._trials)
            self.db.executemany("INSERT INTO judgments VALUES (?, ?, ?, ?, ?, ?)", self._judgments)
            self.batches.write_changes()
        self.batches.forget_changes()
        self._trials, self._judgments, self._replies, self._runs, self._texts = [], [], {}, {}, {}
        self._unwritten_bytes = 0

    def _one(self, query: str, key: str) -> Any:
        if not (rows := self.read(query, key)):
            raise damaged(self.folder, f"{key} is missing")
        return rows[0][0]

    def _load[T](self, kind: type[T], body: bytes) -> T:
        try:
            return from_stored(kind, body)
        except ValueError:
            raise damaged(self.folder, "a record is unreadable") from None


def status_of(run: Run, folder: Path) -> str:
    """A run whose process was killed is still stored as running."""
    if run.status != "running":
        return run.status
    if (lock := try_lock(folder, run.sweep_or_own_id)) is None:
        return "running"
    lock.close()
    return "interrupted"
