"""People's labels. They have a file of their own, as they outlive the runs that they were given in."""

import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalfw.core.errors import Outage
from evalfw.core.label_scale import LabelScale
from evalfw.store.connection import is_new
from evalfw.store.rows import from_stored, to_stored

_FILE = "labels.sqlite"
_FORMAT = 1
_WAIT_FOR_OTHERS_S = 30
TODAYS_READING = 2
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS labels (judge TEXT, key TEXT, person TEXT, body BLOB, PRIMARY KEY (judge, key, person));
PRAGMA user_version = {_FORMAT}
"""


@dataclass(frozen=True)
class EarlierAnswer:
    written: str | None
    at: float
    note: str | None = None
    source: str | None = None
    is_picked: bool = False
    saw_verdict: bool = False


@dataclass(frozen=True)
class BlindAnswer:
    """What a person had answered with no mark, before they changed it."""

    written: str | None
    scale: LabelScale
    is_random: bool
    is_for_difference: bool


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
    note: str | None = None
    source: str | None = None
    """A hash of the sheet that it came from."""
    earlier: tuple[EarlierAnswer, ...] = ()
    """What this person had said of it before, oldest first."""
    reading: int = 1
    """How the results of apps were read when it was given. Version 0.1.0's way is 1, and its keys may differ."""
    is_for_difference: bool = False
    """Whether it was drawn at random from the outputs on which two runs differ. It is then no sample of either run."""
    is_picked: bool = False
    """Whether the person chose this output themselves."""
    saw_verdict: bool = False
    """Whether the judge's verdict on this output had been shown to them."""
    blind: BlindAnswer | None = None
    """Only a marked label has one."""

    @property
    def is_marked(self) -> bool:
        return self.is_picked or self.saw_verdict

    def unmarked(self) -> GivenLabel | None:
        """What a corrected estimate may use: this label, or else the blind answer whose place it took."""
        if not self.is_marked:
            return self
        if self.blind is None:
            return None
        return replace(self, **vars(self.blind), is_picked=False, saw_verdict=False, blind=None)

    def is_newer_than(self, kept: GivenLabel) -> bool:
        """A sheet that was taken in before is old, however recently it was copied."""
        was_imported = self.source is not None and self.source in [kept.source, *(each.source for each in kept.earlier)]
        return self.at >= kept.at and not was_imported

    def after(self, kept: GivenLabel) -> GivenLabel:
        """As it is stored in the place of `kept`."""
        earlier = {*kept.earlier, *self.earlier}
        if (kept.written, kept.at) != (self.written, self.at):
            earlier.add(EarlierAnswer(kept.written, kept.at, kept.note, kept.source, kept.is_picked, kept.saw_verdict))
        note, blind = self.note, self.blind
        if note is None and kept.written == self.written:  # An empty note is one that was deleted.
            note = kept.note
        if self.is_marked and blind is None and (first := kept.unmarked()):
            blind = BlindAnswer(first.written, first.scale, first.is_random, first.is_for_difference)
        oldest_first = tuple(sorted(earlier, key=lambda each: each.at))
        return replace(self, by=kept.by, note=note, blind=blind, earlier=oldest_first)


def person(name: str) -> str:
    """The form in which people's names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def newest(labels: Iterable[GivenLabel]) -> dict[str, list[GivenLabel]]:
    """For each output, one label from each person, whose name is spelled as it was the first time."""
    names: dict[str, str] = {}
    found: dict[str, dict[str, GivenLabel]] = {}
    for label in labels:
        name = names.setdefault(person(label.by), label.by)
        by_person = found.setdefault(label.key, {})
        if name not in by_person:
            by_person[name] = label if label.by == name else replace(label, by=name)
        elif label.is_newer_than(by_person[name]):
            by_person[name] = label.after(by_person[name])
    return {key: list(by_person.values()) for key, by_person in found.items()}


class LabelStore:
    """Several processes may write at once. Each change reads and writes in one transaction."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / _FILE

    def swap(self, old: GivenLabel | None, new: GivenLabel | None) -> bool:
        """Puts one in the other's place, where None is no label. False if `old` is not what is stored now."""
        either = new or old
        assert either
        with self._opened(writes=True) as db:
            kept = _kept_for(either.judge, either.key, either.by, db)
            if (kept and kept.at) != (old and old.at):
                return False
            if new:
                _save(new, db)
            else:
                query = "DELETE FROM labels WHERE judge = ? AND key = ? AND person = ?"
                db.execute(query, (either.judge, either.key, either.by))
        return True

    def merge(self, labels: Iterable[GivenLabel]) -> list[GivenLabel]:
        """Saves those that are newer than the same person's stored ones. Gives the older ones that differ."""
        outdated = []
        with self._opened(writes=True) as db:
            for label in labels:
                if (kept := _kept_for(label.judge, label.key, label.by, db)) is None:
                    _save(label, db)
                elif label.is_newer_than(kept):
                    _save(label.after(kept), db)
                elif label.written != kept.written:
                    outdated.append(label)
        return outdated

    def version(self) -> tuple[int, int] | None:
        """It changes whenever a label does."""
        if not self._file.is_file():
            return None
        status = self._file.stat()
        return status.st_mtime_ns, status.st_size

    def judges(self) -> list[str]:
        return [judge for [judge] in self._read("SELECT DISTINCT judge FROM labels")]

    def find(self, judge: str, key: str, by: str) -> GivenLabel | None:
        if not self._file.is_file():
            return None
        with self._opened() as db:
            return _kept_for(judge, key, by, db)

    def by_key(self, judge: str) -> dict[str, list[GivenLabel]]:
        rows = self._read("SELECT body FROM labels WHERE judge = ? ORDER BY rowid", judge)
        try:
            return newest(from_stored(GivenLabel, body) for [body] in rows)
        except ValueError:
            raise Outage(f"{self._file} is damaged: a label is unreadable. Restore it from a copy.") from None

    def _read(self, query: str, *values: str) -> list[Any]:
        if not self._file.is_file():
            return []
        with self._opened() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _opened(self, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, timeout=_WAIT_FOR_OTHERS_S)) as db, db:
                if is_new(db, self._file, _FORMAT):
                    db.executescript(_SCHEMA)
                if writes:
                    db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.Error as error:
            raise Outage(f"Cannot use the labels in {self._file}: {error}.") from None


def _kept_for(judge: str, key: str, by: str, db: sqlite3.Connection) -> GivenLabel | None:
    rows = db.execute("SELECT person, body FROM labels WHERE judge = ? AND key = ? ORDER BY rowid", (judge, key))
    own = newest(from_stored(GivenLabel, body) for name, body in rows if person(name) == person(by))
    return own[key][0] if own else None


def _save(label: GivenLabel, db: sqlite3.Connection) -> None:
    db.execute("REPLACE INTO labels VALUES (?, ?, ?, ?)", (label.judge, label.key, label.by, to_stored(label)))
