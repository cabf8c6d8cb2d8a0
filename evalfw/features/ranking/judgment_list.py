"""A judgment list: a CSV file of grades that people and judges both write to, and that lives in git."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.core.label_scale import LabelScale
from evalfw.core.text import as_text, fold, is_blank
from evalfw.features.ranking.grade_scale import scale_text
from evalfw.features.ranking.qrels import Topic, Topics, qrels_of
from evalfw.features.ranking.qrels_rows import JUDGE, LIST_COLUMNS, PERSON, QrelsRow, QrelsTable
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.features.ranking.stamps import Stamp, row_hash
from evalfw.pieces.formats.trec import TOPIC_COLUMNS, trec_id
from evalfw.pieces.formats.writing import as_typed, replace_csv

_USUAL_NAMES = {"topic": "query_id", "query": "query", "document": "doc_id", "grade": "grade"}


class Query(NamedTuple):
    id: str | None
    """None where the dataset has no ids."""
    text: str


class NewGrade(NamedTuple):
    document: str
    grade: float
    is_judges: bool
    by: str = ""
    reason: str = ""
    title: str = ""
    text_hash: str | None = None
    """None for a grade that is copied from qrels, and not given for a hit."""


@dataclass(slots=True)
class _Entry:
    cells: dict[str, Any]
    grade: float | None
    is_judges: bool
    stamp: Stamp | None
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
        self._entries: list[_Entry] = []
        self._by_pair: dict[tuple[Topic | Query, str], _Entry] = {}
        self._topics = Topics([], is_list=True)
        self._queries: dict[Topic, Query] = {}
        self.update = Update()
        self.is_new = not path.exists() or not path.stat().st_size
        self.scale: LabelScale | None = None
        self.counts: Counter[float] = Counter()
        if not self.is_new:
            self._read(settings)

    def add(self, query: Query, grades: Iterable[NewGrade], scale: LabelScale) -> None:
        topic = self._topics.of_query(query.id or "", query.text)
        for new in grades:
            pair = topic or query, trec_id(new.document)
            if (entry := self._by_pair.get(pair)) is None:
                known = self._queries[topic] if topic else query
                cells = {self._names["topic"]: known.id, self._names["query"]: known.text or query.text}
                entry = self._by_pair[pair] = _Entry(cells | {self._names["document"]: new.document}, None, False, None)
                self._entries.append(entry)
            if entry.grade is None:
                self.update.added += 1
            elif _gives_way(entry, new):
                self.update.replaced += 1
            else:
                if new.text_hash and not new.is_judges and new.grade != entry.grade:
                    self.update.overruled.append(f"{new.document} for {query.text!r}")
                continue
            self._fill_in(entry, new, scale)

    def write(self) -> None:
        """In the order of queries and documents, so that a diff shows only what changed."""
        names = self._names
        has_ids = any(entry.cells.get(names["topic"]) for entry in self._entries)
        ours = [column for role, column in names.items() if role != "topic" or has_ids]
        columns = list(dict.fromkeys([*self._columns, *ours]))
        order = [names[role] for role in ("query", "topic", "document")]
        self._entries.sort(key=lambda entry: [as_text(entry.cells.get(column)) for column in order])
        rows = ([entry.cells.get(column) for column in columns] for entry in self._entries)
        replace_csv(self._path, (row for part in ([columns], rows) for row in part))
        self.update.sources.update(
            JUDGE if each.is_judges else PERSON for each in self._entries if each.grade is not None
        )

    def _read(self, settings: RetrievalSettings) -> None:
        table = QrelsTable.read(str(self._path), settings.columns)
        self._take_names(table)
        read = [(row.values, list(table.rows_in(row))) for row in table.table.rows]
        rows = [row for _, found in read for row in found]
        qrels = qrels_of(str(self._path), rows, settings, is_list=bool(table.own))
        self._topics, self.scale, self.counts = qrels.topics, qrels.scale, qrels.counts
        for values, found in read:
            if not all(map(is_blank, values.values())):
                cells = {name: as_typed(cell) if isinstance(cell, str) else cell for name, cell in values.items()}
                self._entries.append(self._entry(cells, found[0]) if found else _Entry(cells, None, False, None))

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

    def _entry(self, cells: dict[str, Any], row: QrelsRow) -> _Entry:
        topic, document = self._topics.of_row(row), trec_id(row.document)
        self._queries.setdefault(topic, Query(None if row.topic == row.query else row.topic, row.query or ""))
        grade = None if is_blank(row.grade) else topic.grades[document]
        entry = _Entry(cells, grade, row.is_judges, row.stamp)
        if grade is not None and not row.is_judges:
            self._mark_as_a_persons(cells)
        kept = self._by_pair.get((topic, document))
        if kept is None or kept.grade is None or (kept.is_judges and grade is not None):
            self._by_pair[topic, document] = entry
        return entry

    def _mark_as_a_persons(self, cells: dict[str, Any]) -> None:
        names, source = self._names, self._source_in(cells)
        if source == JUDGE:  # Someone has edited the judge's row.
            cells |= {names["by"]: None, names["stamp"]: None}
        if source in (JUDGE, ""):
            cells[names["source"]] = PERSON

    def _source_in(self, cells: dict[str, Any]) -> str:
        return fold(as_text(cells.get(self._names["source"])))

    def _keep_as_note(self, entry: _Entry) -> None:
        """Someone may have written a reason on a row that had no grade yet."""
        written = as_text(entry.cells.get(self._names["reason"]))
        if written and entry.grade is None and self._source_in(entry.cells) != JUDGE:
            column = next((name for name in self._columns if fold(name) == "note"), "note")
            entry.cells[column] = f"{as_text(entry.cells.get(column))} {written}".strip()
            self._columns.append(column)

    def _fill_in(self, entry: _Entry, new: NewGrade, scale: LabelScale) -> None:
        self._keep_as_note(entry)
        names, reason = self._names, " ".join(new.reason.split())
        entry.grade, entry.is_judges = new.grade, new.is_judges
        entry.stamp = Stamp(new.text_hash, row_hash(new.grade, reason)) if new.text_hash else None
        entry.cells |= {
            names["grade"]: f"{new.grade:g}",
            names["source"]: JUDGE if new.is_judges else PERSON,
            names["by"]: new.by,
            names["reason"]: reason,
            names["text"]: new.title or entry.cells.get(names["text"]),
            names["scale"]: scale_text(scale),
            names["stamp"]: entry.stamp and str(entry.stamp),
        }


def _gives_way(entry: _Entry, new: NewGrade) -> bool:
    """What a person typed never does. A label gives way to a newer label, and a judge's grade also to a new text."""
    if entry.stamp is None or new.text_hash is None:
        return False
    if new.is_judges:
        return entry.is_judges and entry.stamp.text != new.text_hash
    return entry.is_judges or entry.stamp.row != row_hash(new.grade, new.reason)
