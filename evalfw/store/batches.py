"""The record of batches: what was sent, what came back, and the judgments that are waiting for the rest.

Its tables are made at their first use and no other table refers to them, so the store's format is unchanged.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.core.protocols import Reply
from evalfw.core.records import NO_USAGE, Charge, Judgment, Usage, add_costs
from evalfw.store.connection import transaction
from evalfw.store.rows import from_stored, to_stored

_SCHEMA = """
CREATE TABLE IF NOT EXISTS batches (token TEXT PRIMARY KEY, model TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS batch_requests (
    key TEXT PRIMARY KEY, token TEXT, run TEXT, calls INTEGER, charged_usd REAL, cost_usd REAL, body BLOB
);
CREATE INDEX IF NOT EXISTS requests_of_batch ON batch_requests (token, key);
CREATE TABLE IF NOT EXISTS drafts (
    run TEXT, position INTEGER, repeat INTEGER, judge TEXT, body BLOB, PRIMARY KEY (run, position, repeat, judge)
)
"""
_PAGE = 500


@dataclass
class Batch:
    token: str
    model: str
    """The identity of its scheduler."""
    size: int
    sent: float
    id: str | None = None
    """None until the provider has told us."""
    is_collected: bool = False
    """Whether its results are stored, so that only the provider's copies are left to delete."""


@dataclass
class BatchRequest:
    """A request from when it is first sent until a judge takes its reply. Meanwhile, its cost is kept here."""

    key: str
    token: str
    """Of the batch that it was last sent in. Only the process that has that batch's lock may change it."""
    run: str
    """The run that its cost counts for."""
    held: Charge | None = None
    """While it is in flight, what that attempt may cost."""
    paid: Charge = field(default_factory=Charge)
    is_priced: bool = True
    usage: Usage = NO_USAGE
    prefix_saving_usd: float | None = 0.0
    tries: int = 0
    """The attempts that count against `model.retries`."""
    reply: Reply | None = None
    error: str | None = None
    """Why its last try gave nothing to read."""
    is_rejected: bool = False
    """Whether another try would fail in the same way."""
    guessed_tokens: int = 0
    max_tokens: int | None = None
    """The limit that a budget put on its reply, if a higher one could be tried."""

    def add_use(self, usage: Usage, prefix_saving_usd: float | None) -> None:
        self.usage += usage
        self.prefix_saving_usd = add_costs(self.prefix_saving_usd, prefix_saving_usd)

    @property
    def charge(self) -> Charge:
        total = Charge()
        total.add(self.paid)
        total.add(self.held or Charge())
        return total


class Place(NamedTuple):
    run: str
    position: int
    repeat: int
    judge: str


@dataclass
class Draft:
    """What one judge has gathered about one record, while it waits for further replies."""

    requests: dict[str, BatchRequest] = field(default_factory=dict)
    """Those whose replies it has taken, by their keys."""
    members: dict[str, Judgment] = field(default_factory=dict)
    """What its members that use no batch have said."""


class BatchLedger:
    """The methods whose names end in `later` take effect at the store's next `flush`, together with its judgments."""

    def __init__(self, db: sqlite3.Connection, folder: Path, read: Callable[..., list[Any]]) -> None:
        self.folder = folder
        self._db = db
        self._read = read
        self._requests: dict[str, BatchRequest | None] = {}
        self._drafts: dict[Place, Draft | None] = {}

    def create(self) -> None:
        with transaction(self._db, self.folder):
            for statement in _SCHEMA.split(";"):
                self._db.execute(statement)

    def has_work_of(self, run: str) -> bool:
        query = "SELECT 1 FROM batch_requests WHERE run = ?1 UNION ALL SELECT 1 FROM drafts WHERE run = ?1 LIMIT 1"
        return self._exists() and bool(self._read(query, run))

    def batch(self, token: str) -> Batch | None:
        rows = self._read("SELECT body FROM batches WHERE token = ?", token)
        return from_stored(Batch, rows[0][0]) if rows else None

    def batches(self, model: str) -> list[Batch]:
        return [from_stored(Batch, body) for [body] in self._read("SELECT body FROM batches WHERE model = ?", model)]

    def runs_in(self, token: str) -> set[str]:
        return {run for [run] in self._read("SELECT DISTINCT run FROM batch_requests WHERE token = ?", token)}

    def request(self, key: str) -> BatchRequest | None:
        if key in self._requests:
            return self._requests[key]
        rows = self._read("SELECT body FROM batch_requests WHERE key = ?", key)
        return from_stored(BatchRequest, rows[0][0]) if rows else None

    def in_flight(self, token: str) -> Iterator[BatchRequest]:
        query = "SELECT key, body FROM batch_requests WHERE token = ? AND key > ? ORDER BY key LIMIT ?"
        last = ""
        while page := self._read(query, token, last, _PAGE):
            requests = (from_stored(BatchRequest, body) for _, body in page)
            yield from (request for request in requests if request.held)
            last = page[-1][0]

    def charges(self, runs: Collection[str]) -> dict[str, Charge]:
        """For each run, what its requests have cost or may cost."""
        query = "SELECT run, sum(calls), sum(charged_usd), sum(cost_usd) FROM batch_requests GROUP BY run"
        found = {run: Charge(*totals) for run, *totals in self._read(query)}
        return {run: found.get(run, Charge()) for run in runs}

    def draft(self, place: Place) -> Draft:
        rows = self._read("SELECT body FROM drafts WHERE (run, position, repeat, judge) = (?, ?, ?, ?)", *place)
        return from_stored(Draft, rows[0][0]) if rows else Draft()

    @contextmanager
    def committing(self) -> Iterator[None]:
        """No other process writes meanwhile, and what is saved inside survives even a power cut."""
        self._db.execute("PRAGMA synchronous = FULL")
        try:
            with transaction(self._db, self.folder):
                yield
        finally:
            self._db.execute("PRAGMA synchronous = NORMAL")

    def save_batch(self, batch: Batch) -> None:
        """Inside `committing`, as are the next two."""
        self._db.execute("REPLACE INTO batches VALUES (?, ?, ?)", (batch.token, batch.model, to_stored(batch)))

    def delete_batch(self, token: str) -> None:
        self._db.execute("DELETE FROM batches WHERE token = ?", [token])

    def save_requests(self, requests: Iterable[BatchRequest]) -> None:
        self._db.executemany("REPLACE INTO batch_requests VALUES (?, ?, ?, ?, ?, ?, ?)", map(_row, requests))

    def save_request_later(self, request: BatchRequest) -> None:
        self._requests[request.key] = request

    def delete_request_later(self, key: str) -> None:
        self._requests[key] = None

    def save_draft_later(self, place: Place, draft: Draft | None) -> None:
        """None deletes it."""
        self._drafts[place] = draft

    @property
    def has_changes(self) -> bool:
        return bool(self._requests or self._drafts)

    def write_changes(self) -> None:
        """Inside the store's transaction."""
        if not self.has_changes:
            return
        self.save_requests(filter(None, self._requests.values()))
        taken = [(key,) for key, request in self._requests.items() if request is None]
        self._db.executemany("DELETE FROM batch_requests WHERE key = ?", taken)
        drafts = [(*place, to_stored(draft)) for place, draft in self._drafts.items() if draft]
        self._db.executemany("REPLACE INTO drafts VALUES (?, ?, ?, ?, ?)", drafts)
        done = [place for place, draft in self._drafts.items() if draft is None]
        self._db.executemany("DELETE FROM drafts WHERE (run, position, repeat, judge) = (?, ?, ?, ?)", done)

    def forget_changes(self) -> None:
        self._requests, self._drafts = {}, {}

    def delete_runs(self, runs: Iterable[str]) -> None:
        """Inside a transaction. Their batches stay, so that a later run deletes the provider's copies."""
        if self._exists():
            ids = [(run,) for run in runs]
            self._db.executemany("DELETE FROM batch_requests WHERE run = ?", ids)
            self._db.executemany("DELETE FROM drafts WHERE run = ?", ids)

    def _exists(self) -> bool:
        return bool(self._read("SELECT 1 FROM sqlite_schema WHERE name = 'drafts'"))


def _row(request: BatchRequest) -> tuple[object, ...]:
    charge = request.charge
    return (
        request.key,
        request.token,
        request.run,
        charge.calls,
        charge.charged_usd,
        charge.cost_usd,
        to_stored(request),
    )
