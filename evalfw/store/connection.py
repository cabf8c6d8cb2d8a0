"""The store's file: its format, its transactions, and the locks that keep two processes off one run."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalfw.core.errors import ConfigError, Outage

FILE = "store.sqlite"
FORMAT = 1
_SCHEMA = """
CREATE TABLE datasets (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT UNIQUE);
CREATE TABLE cases (dataset INTEGER, position INTEGER, body BLOB, PRIMARY KEY (dataset, position));
CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT UNIQUE, body BLOB);
CREATE TABLE sweeps (id TEXT PRIMARY KEY, body BLOB);
CREATE TABLE trials (outputs TEXT, position INTEGER, repeat INTEGER, body BLOB);
CREATE UNIQUE INDEX trial_of_case ON trials (outputs, position, repeat);
CREATE TABLE judgments (run TEXT, position INTEGER, repeat INTEGER, judge TEXT, part TEXT, body BLOB);
CREATE INDEX judgments_of_case ON judgments (run, position, repeat);
CREATE TABLE instructions (digest TEXT PRIMARY KEY, text TEXT);
CREATE TABLE uploads (run TEXT, tracker TEXT, body BLOB, PRIMARY KEY (run, tracker));
CREATE TABLE replies (key TEXT PRIMARY KEY, body BLOB)
"""
_WAIT_FOR_OTHERS_S = 300
_USERS_LOCK = "users"


def make_folder(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)  # It may come to hold customers' text.
    if not any(folder.iterdir()):  # In a folder with other files, this would hide the user's work from git.
        (folder / ".gitignore").write_text("*\n")


def connect(folder: Path) -> sqlite3.Connection:
    try:
        make_folder(folder)
        db = sqlite3.connect(folder / FILE, timeout=_WAIT_FOR_OTHERS_S, isolation_level=None)
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000")
        if is_new(db, folder / FILE, FORMAT):
            _create(db, folder)
        db.execute("PRAGMA cache_size = -30000")  # Set before a new store's page size, it would be four times this.
    except (OSError, sqlite3.Error) as error:
        if _is_damage(error):
            raise damaged(folder, error) from None
        raise ConfigError(f"Cannot open the store at {folder}: {error}. Choose another with store=FOLDER.") from None
    return db


@contextmanager
def transaction(db: sqlite3.Connection, folder: Path) -> Iterator[None]:
    try:
        with db:
            db.execute("BEGIN IMMEDIATE")
            yield
    except sqlite3.Error as error:
        if _is_damage(error):
            raise damaged(folder, error) from None
        raise Outage(
            f"Cannot write to the store at {folder}: {error}. Is the disk full? What was stored is intact."
        ) from None


def damaged(folder: Path, cause: object) -> Outage:
    return Outage(
        f"The store {folder / FILE} is damaged ({cause}). Restore that file from a copy, or move it away to start "
        "a new one. Labels and guards' decisions are in files of their own."
    )


def _is_damage(error: Exception) -> bool:
    """Other faults, such as a full disk or a lock, raise a subclass."""
    return type(error) is sqlite3.DatabaseError


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    """Held by each process that may have stored cases before their run. While it is, `sole_user` is refused."""
    with closing(_open_lock(folder, _USERS_LOCK, _WAIT_FOR_OTHERS_S)) as lock:
        lock.executescript("BEGIN; SELECT * FROM sqlite_schema")
        yield


@contextmanager
def sole_user(folder: Path) -> Iterator[bool]:
    """Gives whether no other process has the store `in_use`. If so, none can start to until the block ends."""
    with closing(_open_lock(folder, _USERS_LOCK, 0)) as lock:
        yield _take(lock)


@contextmanager
def working_on(folder: Path, run_id: str) -> Iterator[None]:
    """Refuses a run or sweep that another process is working on. The system frees the lock when its holder dies."""
    with closing(_open_lock(folder, run_id, 0.2)) as lock:
        if not _take(lock):
            raise ConfigError(f"Another process is working on {run_id}. Wait for it to finish, or stop it.")
        yield


def try_lock(folder: Path, name: str) -> sqlite3.Connection | None:
    """Closing the result frees the lock, as its holder's death does. None if another has it."""
    lock = _open_lock(folder, name, 0)
    if _take(lock):
        return lock
    lock.close()
    return None


def _open_lock(folder: Path, name: str, wait_s: float) -> sqlite3.Connection:
    path = folder / "locks" / name
    try:
        path.parent.mkdir(exist_ok=True)
        return sqlite3.connect(path, timeout=wait_s, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise Outage(f"Cannot write to the store at {folder}: {error}.") from None


def _take(lock: sqlite3.Connection) -> bool:
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        return False
    return True


def is_new(db: sqlite3.Connection, file: Path, newest_format: int) -> bool:
    """Whether a database has no tables yet. Refuses one of a format that we do not know."""
    [found] = db.execute("PRAGMA user_version").fetchone()
    if found > newest_format:
        raise ConfigError(f"{file} is from a newer evalfw. Upgrade, or set store=FOLDER.")
    return not found


def _create(db: sqlite3.Connection, folder: Path) -> None:
    for tries_left in reversed(range(50)):
        try:
            db.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")  # A row is about 1 kB.
            break
        except sqlite3.OperationalError as error:  # This one statement does not wait for another process.
            if error.sqlite_errorname != "SQLITE_BUSY" or not tries_left:
                raise
            time.sleep(0.1)
    with transaction(db, folder):
        if is_new(db, folder / FILE, FORMAT):
            for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT}"]:
                db.execute(statement)
