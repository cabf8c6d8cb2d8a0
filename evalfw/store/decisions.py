"""The file of guards' decisions, in the store's folder.

It has no WAL and zeroes what it deletes, so an expired decision is gone. A connection lasts for one piece of work.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json, to_json

from evalfw.core.errors import Outage
from evalfw.core.records import Judgment
from evalfw.core.text import digest
from evalfw.store.connection import is_new, make_folder
from evalfw.store.rows import from_stored

FILE = "decisions.sqlite"
FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS configs (digest TEXT PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS decisions (expires REAL, action TEXT, outcome TEXT, guard TEXT, config TEXT, body TEXT);
CREATE INDEX IF NOT EXISTS decisions_by_expiry ON decisions (expires);
PRAGMA user_version = {FORMAT};
COMMIT
"""
# One statement for a whole batch: with one for each row, the writer would queue for the GIL behind every check.
_INSERT = """
INSERT INTO decisions SELECT json_extract(value, '$.expires'), json_extract(value, '$.action'),
    json_extract(value, '$.outcome'), json_extract(value, '$.guard'), ?, value FROM json_each(?)
"""
_PAGE = """
SELECT decisions.rowid, decisions.body, configs.body FROM decisions JOIN configs ON config = digest
WHERE decisions.rowid > :after AND +expires > :now AND guard = coalesce(:guard, guard)
    AND outcome = coalesce(:outcome, outcome) AND action = coalesce(:action, action)
ORDER BY decisions.rowid LIMIT 500
"""
_WAIT_FOR_OTHERS_S = 5

type Side = Literal["input", "output"]
type Action = Literal["allow", "redact", "block", "fallback", "regenerate", "escalate"]
type Outcome = Literal["passed", "failed", "error"]

ALLOWING: tuple[Action, ...] = ("allow", "redact")

# A child that was forked in the middle of a transaction would believe that it held the file's lock.
_connected = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_connected.acquire, after_in_parent=_connected.release, after_in_child=_connected.release
    )


@dataclass(frozen=True, slots=True)
class DecisionRecord:
    """A decision on one text, redacted. Times are seconds since the epoch."""

    id: str
    guard: str
    started: float
    ended: float
    expires: float
    side: Side
    outcome: Outcome
    action: Action
    """For a shadow, what it would have done."""
    shadow: bool
    attempt: int
    input: Any
    output: Any
    """The text that was judged, which for a check of the input is the input again."""
    context: list[Any] | None
    fields: dict[str, Any]
    """The others that the check was given."""
    verdicts: dict[str, Judgment]
    config: dict[str, Any] = field(default_factory=dict)
    """The guard's `judge` and `model`, as in a run's snapshot. It is stored once, and filled in on reading."""


def judge_key(config: dict[str, Any], judge: str) -> str:
    """Equal for a guard's config and a run's where they give this judge the same settings and the same model."""
    settings, model = config["judge"][judge], config["model"]
    may_use_model = "model" in settings or "members" in settings
    return digest([judge, settings, may_use_model and (model["name"], model["params"])])[:12]


def append(folder: Path, config: dict[str, Any], decisions: Sequence[str]) -> None:
    """Adds decisions, each as JSON, and deletes those that have expired."""
    if not decisions and not (folder / FILE).exists():
        return
    with _connection(folder) as db, db:
        db.execute("BEGIN IMMEDIATE")
        if decisions:
            key = digest(config)
            db.execute("INSERT OR IGNORE INTO configs VALUES (?, ?)", (key, to_json(config)))
            db.execute(_INSERT, (key, f"[{','.join(decisions)}]"))
        db.execute("DELETE FROM decisions WHERE expires <= ?", (time.time(),))


def read_decisions(
    folder: Path, *, guard: str | None = None, outcome: Outcome | None = None, action: Action | None = None
) -> Iterator[DecisionRecord]:
    """The unexpired decisions of a store, in the order in which they were written."""
    if not (folder / FILE).exists():
        return
    with suppress(Outage):  # A read-only copy can still be read.
        append(folder, {}, [])  # With nothing to add, it only deletes what has expired.
    wanted = {"after": 0, "now": time.time(), "guard": guard, "outcome": outcome, "action": action}
    while True:
        with _connection(folder) as db:
            rows = db.execute(_PAGE, wanted).fetchall()
        if not rows:
            return
        wanted["after"] = rows[-1][0]
        yield from (replace(from_stored(DecisionRecord, body), config=from_json(config)) for _, body, config in rows)


def escalated_decisions(folder: Path) -> Iterator[DecisionRecord]:
    """What waits for a person's label."""
    return read_decisions(folder, action="escalate")


@contextmanager
def _connection(folder: Path) -> Iterator[sqlite3.Connection]:
    file = folder / FILE
    try:
        if not file.exists():
            make_folder(folder)
            with _connected:  # Closing any handle on a file frees all of this process's locks on it.
                file.touch(0o600)
        with _connected, closing(sqlite3.connect(file, timeout=_WAIT_FOR_OTHERS_S, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")
            if is_new(db, file, FORMAT):
                db.executescript(_SCHEMA)
            yield db
    except (OSError, sqlite3.Error) as error:
        raise Outage(f"Cannot use {file}: {error}. Choose another folder with store=FOLDER.") from None
