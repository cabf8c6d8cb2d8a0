"""The SQLite record of every run, and the cache of model replies."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.core.masking import current_masker
from evalfw.core.protocols import Reply
from evalfw.core.records import Case, Judgment, Trial
from evalfw.core.text import digest
from evalfw.store.connection import connect, damaged, transaction
from evalfw.store.rows import Record, Run, StoredDataset, Sweep, Upload, from_stored, masked, masks_in, to_stored

_PAGE = 500


class Store:
    """Results and replies are buffered until `flush`. Whatever is written has this machine's secrets masked."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.db: sqlite3.Connection = connect(folder)
        self._trials: list[tuple[Any, ...]] = []
        self._judgments: list[tuple[Any, ...]] = []
        self._replies: dict[str, Reply] = {}
        self._runs: dict[str, Run] = {}
        self._texts: dict[str, str] = {}
        self._text_keys: dict[str, str] = {}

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
        """Stores cases as they are read, unless the very same ones are already here."""
        content, size = hashlib.blake2b(digest_size=16), 0

        def rows(dataset: int) -> Iterator[tuple[int, int, bytes]]:
            nonlocal size
            for size, case in enumerate(cases, start=1):
                content.update(body := to_stored(case))
                yield dataset, size - 1, body

        with transaction(self.db, self.folder):
            dataset = self.db.execute("INSERT INTO datasets DEFAULT VALUES").lastrowid or 0
            self.db.executemany("INSERT INTO cases VALUES (?, ?, ?)", rows(dataset))
            if same := self.db.execute("SELECT id FROM datasets WHERE digest = ?", [content.hexdigest()]).fetchone():
                self.db.rollback()
                return StoredDataset(same[0], content.hexdigest(), size)
            self.db.execute("UPDATE datasets SET digest = ? WHERE id = ?", [content.hexdigest(), dataset])
        return StoredDataset(dataset, content.hexdigest(), size)

    def cases(self, dataset: StoredDataset) -> Iterator[tuple[int, Case]]:
        """Each case with its position."""
        for page in self._pages(dataset, 0, _PAGE):
            yield from ((position, self._load(Case, body)) for position, body in page)

    def records(self, run: Run, start: int = 0) -> Iterator[Record]:
        """Each case once for each repeat, without the first `start`. A call's `instructions` hold a key, for `text`."""
        first_position, skipped = divmod(start, run.repeats)
        pages = self._pages(run.dataset, first_position, max(1, _PAGE // run.repeats))
        return islice((record for page in pages for record in self._records(run, page)), skipped, None)

    def repeats_at(self, run: Run, position: int) -> list[Record]:
        return list(self._records(run, next(self._pages(run.dataset, position, 1))))

    def _records(self, run: Run, page: list[tuple[int, bytes]]) -> Iterator[Record]:
        span = page[0][0], page[-1][0]
        query = "SELECT position, repeat, CAST(body AS BLOB) FROM trials WHERE outputs = ? AND position BETWEEN ? AND ?"
        trials = {(position, repeat): body for position, repeat, body in self.read(query, run.outputs, *span)}
        query = "SELECT position, repeat, body FROM judgments WHERE run = ? AND position BETWEEN ? AND ?"
        judgments: dict[tuple[int, int], list[bytes]] = {}
        for position, repeat, body in self.read(f"{query} ORDER BY position, repeat, rowid", run.id, *span):
            judgments.setdefault((position, repeat), []).append(body)
        for position, body in page:
            first = self._load(Case, body)
            for repeat in range(run.repeats):
                case = replace(first, repeat=repeat) if repeat else first
                own = [self._load(Judgment, each) for each in judgments.pop((position, repeat), ())]
                record = Record(position, case, None, own, masks_in(body))
                if trial := trials.get((position, repeat)):
                    record.trial = self._load(Trial, trial)
                    record.masks = [*record.masks, *masks_in(trial)]
                yield record

    def _pages(self, dataset: StoredDataset, position: int, size: int) -> Iterator[list[tuple[int, bytes]]]:
        """No cursor stays open between pages, so writes can go on."""
        query = "SELECT position, CAST(body AS BLOB) FROM cases WHERE dataset = ? AND position >= ? ORDER BY 1 LIMIT ?"
        while page := self.read(query, dataset.id, position, size):
            yield page
            position = page[-1][0] + 1

    def save_run(self, run: Run) -> None:
        self.save_run_later(run)
        self.flush()

    def save_run_later(self, run: Run) -> None:
        """As it is at the next `flush`."""
        self._runs[run.id] = run

    def runs(self, last: int = -1) -> list[Run]:
        """Oldest first."""
        rows = self.read("SELECT body FROM runs ORDER BY number DESC LIMIT ?", last)
        return [self._load(Run, body) for [body] in reversed(rows)]

    def run(self, run_id: str) -> Run:
        return self._load(Run, self._one("SELECT body FROM runs WHERE id = ?", run_id))

    def runs_named(self, name: str) -> list[Run]:
        """The run with this id, or those of the sweep with it. Oldest first."""
        query = "SELECT body FROM runs WHERE ? IN (id, json_extract(CAST(body AS TEXT), '$.sweep')) ORDER BY number"
        return [self._load(Run, body) for [body] in self.read(query, name)]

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
        self._trials.append((outputs, position, repeat, to_stored(trial)))

    def add_judgment(self, run: str, position: int, repeat: int, judgment: Judgment) -> None:
        body = to_stored(judgment, key_of=self.keep_text)
        self._judgments.append((run, position, repeat, judgment.judge, judgment.part, body))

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

    def flush(self) -> None:
        if not (self._trials or self._judgments or self._replies or self._runs):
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
        self._trials, self._judgments, self._replies, self._runs, self._texts = [], [], {}, {}, {}

    def _one(self, query: str, key: str) -> Any:
        if not (rows := self.read(query, key)):
            raise damaged(self.folder, f"{key} is missing")
        return rows[0][0]

    def _load[T](self, kind: type[T], body: bytes) -> T:
        try:
            return from_stored(kind, body)
        except ValueError:
            raise damaged(self.folder, "a record is unreadable") from None
