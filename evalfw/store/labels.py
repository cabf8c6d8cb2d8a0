"""People's labels. They have a file of their own, as they outlive the runs that they were given in."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalfw.datasets.label_scale import LabelScale
from evalfw.errors import ConfigError, Outage
from evalfw.store.rows import from_stored, to_stored

_FILE = "labels.sqlite"
_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS labels (judge TEXT, key TEXT, person TEXT, body BLOB, PRIMARY KEY (judge, key, person));
PRAGMA user_version = {_FORMAT}
"""


@dataclass(frozen=True)
class GivenLabel:
    judge: str
    key: str
    """Of the content that it was given for."""
    by: str
    written: str | None
    """None where the person could not tell."""
    scale: LabelScale
    is_random: bool
    at: float
    row: dict[str, Any]
    """What was labelled, as a dataset's row."""
    is_private: bool = False
    """Whether that is customers' text, from a guard."""


class LabelBook:
    def __init__(self, folder: Path) -> None:
        self._file = folder / _FILE

    def add(self, labels: Iterable[GivenLabel]) -> None:
        """A person's new label takes the place of their old one."""
        rows = ((label.judge, label.key, label.by, to_stored(label)) for label in labels)
        with self._opened() as db:
            db.executemany("REPLACE INTO labels VALUES (?, ?, ?, ?)", rows)

    def remove(self, judge: str, key: str, by: str) -> None:
        with self._opened() as db:
            db.execute("DELETE FROM labels WHERE judge = ? AND key = ? AND person = ?", (judge, key, by))

    def judges(self) -> list[str]:
        return [judge for [judge] in self._read("SELECT DISTINCT judge FROM labels")]

    def by_key(self, judge: str) -> dict[str, list[GivenLabel]]:
        found: dict[str, list[GivenLabel]] = {}
        for key, body in self._read("SELECT key, body FROM labels WHERE judge = ? ORDER BY rowid", judge):
            found.setdefault(key, []).append(from_stored(GivenLabel, body))
        return found

    def _read(self, query: str, *values: str) -> list[Any]:
        if not self._file.is_file():
            return []
        with self._opened() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, timeout=30)) as db, db:
                [found] = db.execute("PRAGMA user_version").fetchone()
                if found > _FORMAT:
                    raise ConfigError(f"{self._file} is from a newer evalfw. Upgrade, or set store=FOLDER.")
                if not found:
                    db.executescript(_SCHEMA)
                yield db
        except sqlite3.Error as error:
            raise Outage(f"Cannot use the labels in {self._file}: {error}.") from None
