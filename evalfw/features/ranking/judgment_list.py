"""A judgment list: a CSV file of grades that people and judges both write to, and that lives in git."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from evalfw.core.errors import ConfigError
from evalfw.core.label_scale import LabelScale
from evalfw.core.text import as_text, fold, is_blank
from evalfw.features.ranking.grade_scale import parse_scale, scale_text
from evalfw.features.ranking.qrels import Qrels, QrelsBuilder, Topic, Topics
from evalfw.features.ranking.qrels_rows import JUDGE, LIST_COLUMNS, PERSON, QrelsRow, QrelsTable
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.features.ranking.stamps import Basis, Stamp, row_hash
from evalfw.pieces.formats.trec import TOPIC_COLUMNS, trec_id
from evalfw.pieces.formats.writing import as_typed, replace_csv

_USUAL_NAMES = {"topic": "query_id", "query": "query", "document": "doc_id", "grade": "grade"}
_WIDEST_SEARCHED_FINELY = 10
"""On a wider scale, it would take too long to try each fraction of a grade."""


class Query(NamedTuple):
    id: str | None
    """None where the dataset has no ids."""
    text: str

    @classmethod
    def of(cls, topic: Topic) -> Query:
        return cls(None if topic.name == topic.text else topic.name, topic.text or "")


class NewGrade(NamedTuple):
    document: str
    grade: float
    is_judges: bool
    by: str = ""
    reason: str = ""
    title: str = ""
    basis: str | None = None
    """None for a grade that is copied from qrels, and not given for a hit."""


class _Entry(NamedTuple):
    """A row of the file."""

    cells: bytes
    """As JSON, which takes a third of the memory of a dict."""
    grade: float | None = None
    is_judges: bool = False
    stamp: Stamp | None = None
    """None once someone has edited it, or if someone wrote it."""


@dataclass
class Update:
    added: int = 0
    replaced: int = 0
    sources: Counter[str] = field(default_factory=Counter)
    """How many of the list's grades are people's, and how many a judge's."""
    overruled: list[str] = field(default_factory=list)
    """The labels that differ from a grade which a person had typed into the file."""


class JudgmentList:
    """Every row that it read is written again, with whatever other columns it has."""

    def __init__(self, path: Path, settings: RetrievalSettings) -> None:
        self._path = path
        self._names = dict(_USUAL_NAMES) | {name: name for name in LIST_COLUMNS}
        self._columns: list[str] = []
        self._topics = Topics(is_list=True)
        self._entries: defaultdict[Query, dict[str, _Entry]] = defaultdict(dict)
        """By document, the row whose grade counts."""
        self._others: defaultdict[Query, list[tuple[str, _Entry]]] = defaultdict(list)
        """Rows that repeat a document, or name none."""
        self.update = Update()
        self.qrels: Qrels | None = None
        """What the file said of its scale. None if it is new."""
        if path.exists() and path.stat().st_size:
            self._read(settings)

    def documents(self) -> set[str]:
        return {document for entries in self._entries.values() for document in entries}

    def add(self, query: Query, grades: Iterable[NewGrade], scale: LabelScale) -> None:
        topic, names = self._topics.of_query(query.id or "", query.text), self._names
        known = Query.of(topic) if topic else query
        entries = self._entries[known]
        for new in grades:
            entry = entries.get(document := trec_id(new.document))
            if entry is None or entry.grade is None:
                self.update.added += 1
            elif _gives_way(entry, new):
                self.update.replaced += 1
            else:
                if new.basis and not new.is_judges and new.grade != entry.grade:
                    self.update.overruled.append(f"{new.document} for {query.text!r}")
                continue
            if entry is None:
                cells = {
                    names["topic"]: known.id,
                    names["query"]: known.text or query.text,
                    names["document"]: new.document,
                }
            else:
                cells = from_json(entry.cells)
                if entry.grade is None:
                    self._keep_reason_as_note(cells)
            entries[document] = self._graded(cells, new, scale)

    def write(self) -> None:
        has_ids = any(query.id for query in self._entries)
        ours = [column for role, column in self._names.items() if role != "topic" or has_ids]
        columns = list(dict.fromkeys([*self._columns, *ours]))
        rows = (list(map(from_json(entry.cells).get, columns)) for entry in self._in_order())
        replace_csv(self._path, chain([columns], rows))
        graded = (entry for entries in self._entries.values() for entry in entries.values() if entry.grade is not None)
        self.update.sources.update(JUDGE if entry.is_judges else PERSON for entry in graded)

    def _in_order(self) -> Iterator[_Entry]:
        """By query and document, so that a diff shows only what changed."""
        for query in sorted({*self._entries, *self._others}, key=lambda query: (query.text, query.id or "")):
            entries = [*self._entries.get(query, {}).items(), *self._others.get(query, ())]
            yield from (entry for _, entry in sorted(entries, key=lambda each: each[0]))

    def _read(self, settings: RetrievalSettings) -> None:
        table = QrelsTable.read(str(self._path), settings.columns)
        self._take_names(table)
        builder = QrelsBuilder(str(self._path), settings, is_list=bool(table.own))
        for row in table.rows():
            cells = {name: as_typed(cell) if isinstance(cell, str) else cell for name, cell in row.values.items()}
            if found := next(table.rows_in(row), None):
                grade = None if is_blank(found.grade) else builder.add(found)
                self._keep(Query.of(builder.topics.of_row(found)), found, grade, cells)
            elif not all(map(is_blank, cells.values())):
                self._others[Query(None, as_text(cells.get(self._names["query"])))].append(("", _Entry(to_json(cells))))
        self.qrels, self._topics = builder.finish(), builder.topics
        for topic in self._topics.all:  # The entries have all this too.
            topic.grades, topic.judges_grades = {}, {}

    def _take_names(self, table: QrelsTable) -> None:
        if len(table.grades) > 1:
            raise ConfigError(
                f"{self._path} has a column of grades for each person, so it is left alone. Name a new file."
            )
        self._columns = list(table.table.columns)
        found = {"topic": table.topic, "query": table.query, "document": table.document, "grade": table.grades[0]}
        self._names |= {role: column for role, column in found.items() if column} | dict(table.own)
        if not table.own and (taken := [column for column in self._columns if fold(column) in LIST_COLUMNS]):
            raise ConfigError(
                f"{self._path} has a column of its own named {taken[0]!r}, which a judgment list needs. "
                "Rename the column, or name a new file."
            )
        if not table.query and fold(table.topic or "") not in TOPIC_COLUMNS:  # It was named in the settings.
            self._names |= {"query": self._names["topic"], "topic": _USUAL_NAMES["topic"]}

    def _keep(self, query: Query, row: QrelsRow, grade: float | None, cells: dict[str, Any]) -> None:
        if grade is not None and not row.is_judges:
            self._mark_as_a_persons(row, cells)
        document, entry = trec_id(row.document), _Entry(to_json(cells), grade, row.is_judges, row.stamp)
        kept = self._entries[query].setdefault(document, entry)
        if kept is not entry:
            if grade is not None and (kept.grade is None or kept.is_judges):
                self._entries[query][document], entry = entry, kept
            self._others[query].append((document, entry))

    def _mark_as_a_persons(self, row: QrelsRow, cells: dict[str, Any]) -> None:
        names, source = self._names, self._source_in(cells)
        by, reason, written = (as_text(cells.get(names[role])).strip() for role in ("by", "reason", "stamp"))
        stamp = Stamp.parse(written)
        names_its_judge = stamp is not None and Basis.parse(stamp.basis).is_of_judge(by)
        if row.stamp is None and (source == JUDGE or names_its_judge):  # Someone has edited the judge's row.
            cells |= {names["by"]: None, names["stamp"]: None}
            if stamp and _is_reason_unchanged(stamp, reason, row.scale):  # It argues for another grade.
                cells[names["reason"]] = None
        if source in (JUDGE, ""):
            cells[names["source"]] = PERSON

    def _source_in(self, cells: dict[str, Any]) -> str:
        return fold(as_text(cells.get(self._names["source"])))

    def _keep_reason_as_note(self, cells: dict[str, Any]) -> None:
        """Someone may have written one on a row that had no grade yet."""
        if (written := as_text(cells.get(self._names["reason"]))) and self._source_in(cells) != JUDGE:
            column = next((name for name in self._columns if fold(name) == "note"), "note")
            cells[column] = f"{as_text(cells.get(column))} {written}".strip()
            self._columns.append(column)

    def _graded(self, cells: dict[str, Any], new: NewGrade, scale: LabelScale) -> _Entry:
        names, reason = self._names, " ".join(new.reason.split())
        stamp = Stamp.of(new.basis, row_hash(new.grade, reason)) if new.basis else None
        cells |= {
            names["grade"]: f"{new.grade:g}",
            names["source"]: JUDGE if new.is_judges else PERSON,
            names["by"]: new.by,
            names["reason"]: reason,
            names["text"]: new.title or cells.get(names["text"]),
            names["scale"]: scale_text(scale),
            names["stamp"]: stamp,
        }
        return _Entry(to_json(cells), new.grade, new.is_judges, stamp)


def _is_reason_unchanged(stamp: Stamp, reason: str, written_scale: str) -> bool:
    """The stamp hashes the reason together with the grade that it was given for, so each possible grade is tried."""
    if (scale := parse_scale(written_scale)) is None:
        return False
    low, high = math.floor(scale.low), math.ceil(scale.high)
    grades: Iterable[float] = range(low, high + 1)
    if high - low <= _WIDEST_SEARCHED_FINELY:
        grades = chain(grades, (thousandths / 1000 for thousandths in range(low * 1000, high * 1000)))
    return any(row_hash(grade, reason) == stamp.row for grade in grades)


def _gives_way(entry: _Entry, new: NewGrade) -> bool:
    """What a person typed never does. A label gives way to a newer one, and a judge's grade to any once outdated."""
    if entry.stamp is None or new.basis is None:
        return False
    if new.is_judges:
        return entry.is_judges and Basis.parse(entry.stamp.basis).is_outdated_by(Basis.parse(new.basis))
    return entry.is_judges or entry.stamp.row != row_hash(new.grade, new.reason)
