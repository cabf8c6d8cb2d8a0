"""The SQLite record of every run, and the cache of model replies."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import to_json

from evalfw.errors import ConfigError, Outage
from evalfw.protocols import Reply
from evalfw.records import Case, Judgment, Trial
from evalfw.store.rows import Record, Run, StoredDataset, Upload
from evalfw.text import digest

FORMAT = 1
_SCHEMA = """
CREATE TABLE datasets (id INTEGER PRIMARY KEY, digest TEXT UNIQUE);
CREATE TABLE cases (dataset INTEGER, position INTEGER, body BLOB, PRIMARY KEY (dataset, position));
CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT UNIQUE, body BLOB);
CREATE TABLE trials (outputs TEXT, position INTEGER, repeat INTEGER, body BLOB);
CREATE UNIQUE INDEX trial_of_case ON trials (outputs, position, repeat);
CREATE TABLE judgments (run TEXT, position INTEGER, repeat INTEGER, judge TEXT, part TEXT, body BLOB);
CREATE INDEX judgments_of_case ON judgments (run, position, repeat);
CREATE TABLE instructions (digest TEXT PRIMARY KEY, text TEXT);
CREATE TABLE uploads (run TEXT, tracker TEXT, body BLOB, PRIMARY KEY (run, tracker));
CREATE TABLE replies (key TEXT PRIMARY KEY, body BLOB) WITHOUT ROWID
"""
_PAGE = 500

T = TypeVar("T")
_adapters: dict[type, TypeAdapter[Any]] = {}


def from_stored(kind: type[T], body: bytes | str) -> T:
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(kind)
    return cast(T, _adapters[kind].validator.validate_json(body))


class Store:
    """Results and replies are buffered until `flush`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._trials: list[tuple[Any, ...]] = []
        self._judgments: list[tuple[Any, ...]] = []
        self._replies: dict[str, Reply] = {}
        self._instruction_keys: dict[str, str] = {}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(folder.iterdir()):  # In a folder with other files, this would hide the user's work from git.
                (folder / ".gitignore").write_text("*\n")
            self._db = sqlite3.connect(folder / "store.sqlite", timeout=120, isolation_level=None)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(
                f"Cannot open the store at {folder}: {error}. Choose another with store=FOLDER."
            ) from None
        with self._transaction():
            [found] = self._db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise ConfigError(f"The store at {folder} is from a newer evalfw. Upgrade, or set store=FOLDER.")
            if not found:
                for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT}"]:
                    self._db.execute(statement)

    def close(self) -> None:
        self._db.close()

    def add_dataset(self, cases: Iterable[Case]) -> StoredDataset:
        """Stores cases as they are read, unless the very same ones are already here."""
        content, size = hashlib.blake2b(digest_size=16), 0

        def rows(dataset: int) -> Iterator[tuple[int, int, bytes]]:
            nonlocal size
            for size, case in enumerate(cases, start=1):
                content.update(body := to_json(case))
                yield dataset, size - 1, body

        with self._transaction():
            [dataset] = self._db.execute("INSERT INTO datasets DEFAULT VALUES RETURNING id").fetchone()
            self._db.executemany("INSERT INTO cases VALUES (?, ?, ?)", rows(dataset))
            if same := self._db.execute("SELECT id FROM datasets WHERE digest = ?", [content.hexdigest()]).fetchone():
                self._db.rollback()
                return StoredDataset(same[0], content.hexdigest(), size)
            self._db.execute("UPDATE datasets SET digest = ? WHERE id = ?", [content.hexdigest(), dataset])
        return StoredDataset(dataset, content.hexdigest(), size)

    def cases(self, dataset: StoredDataset, repeats: int = 1, start: int = 0) -> Iterator[tuple[int, Case]]:
        """Each case with its position, once for each repeat. No cursor stays open, so writes can go on."""
        query = "SELECT position, body FROM cases WHERE dataset = ? AND position >= ? ORDER BY position LIMIT ?"
        for first in range(start // repeats, dataset.size, _PAGE):
            for position, body in self._db.execute(query, [dataset.id, first, _PAGE]).fetchall():
                case = from_stored(Case, body)
                for repeat in range(max(0, start - position * repeats), repeats):
                    yield position, replace(case, repeat=repeat) if repeat else case

    def save_run(self, run: Run) -> None:
        with self._transaction():
            upsert = "INSERT INTO runs (id, body) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
            self._db.execute(upsert, [run.id, to_json(run)])

    def runs(self) -> list[Run]:
        """Oldest first."""
        return [from_stored(Run, body) for [body] in self._db.execute("SELECT body FROM runs ORDER BY number")]

    def add_trial(self, outputs: str, position: int, repeat: int, trial: Trial) -> None:
        self._trials.append((outputs, position, repeat, to_json(trial)))

    def add_judgment(self, run: str, position: int, repeat: int, judgment: Judgment) -> None:
        if (
            call := judgment.call
        ) and call.instructions:  # The instructions are the same for every case, so they are stored once.
            if (key := self._instruction_keys.get(call.instructions)) is None:
                key = self._instruction_keys[call.instructions] = digest(call.instructions)
            judgment = replace(judgment, call=replace(call, instructions=key))
        self._judgments.append((run, position, repeat, judgment.judge, judgment.part, to_json(judgment)))

    def records(self, run: Run, start: int = 0) -> Iterator[Record]:
        """In dataset order, leaving out the first `start`."""
        return (self.record(run, position, case) for position, case in self.cases(run.dataset, run.repeats, start))

    def record(self, run: Run, position: int, case: Case) -> Record:
        """A call's `instructions` hold a key, for `instructions`."""
        query = "SELECT body FROM trials WHERE outputs = ? AND position = ? AND repeat = ?"
        trial = self._db.execute(query, [run.outputs, position, case.repeat]).fetchone()
        query = "SELECT body FROM judgments WHERE run = ? AND position = ? AND repeat = ? ORDER BY rowid"
        judgments = [from_stored(Judgment, body) for [body] in self._db.execute(query, [run.id, position, case.repeat])]
        return Record(position, case, trial and from_stored(Trial, trial[0]), judgments)

    def instructions(self, key: str) -> str:
        return str(self._db.execute("SELECT text FROM instructions WHERE digest = ?", [key]).fetchone()[0])

    def upload(self, run: str, tracker: str) -> Upload:
        row = self._db.execute("SELECT body FROM uploads WHERE run = ? AND tracker = ?", [run, tracker]).fetchone()
        return from_stored(Upload, row[0]) if row else Upload()

    def save_upload(self, run: str, tracker: str, upload: Upload) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO uploads VALUES (?, ?, ?)", [run, tracker, to_json(upload)])

    def cached_reply(self, key: str) -> Reply | None:
        if key in self._replies:
            return self._replies[key]
        row = self._db.execute("SELECT body FROM replies WHERE key = ?", [key]).fetchone()
        return from_stored(Reply, row[0]) if row else None

    def cache_reply(self, key: str, reply: Reply) -> None:
        self._replies[key] = reply

    def flush(self) -> None:
        if not (self._trials or self._judgments or self._replies):
            return
        replies = [(key, to_json(reply)) for key, reply in self._replies.items()]
        instructions = [(key, text) for text, key in self._instruction_keys.items()]
        with self._transaction():
            self._db.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", replies)
            self._db.executemany("INSERT OR IGNORE INTO instructions VALUES (?, ?)", instructions)
            self._db.executemany("INSERT INTO trials VALUES (?, ?, ?, ?)", self._trials)
            self._db.executemany("INSERT INTO judgments VALUES (?, ?, ?, ?, ?, ?)", self._judgments)
        self._trials, self._judgments, self._replies = [], [], {}

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            raise Outage(f"Cannot write to the store at {self.folder}: {error}. Earlier runs are intact.") from None
