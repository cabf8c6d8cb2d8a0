"""Grades of documents for each query, and which of them belong to a case."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median_low
from urllib.parse import unquote

from evalfw.core.errors import ConfigError
from evalfw.core.files import checksum
from evalfw.core.label_scale import LabelScale
from evalfw.core.text import as_text, as_truth, fold, is_blank
from evalfw.features.ranking.grade_scale import declared_scale, parse_scale, scale_between
from evalfw.features.ranking.qrels_rows import QrelsRow, read_rows
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.pieces.formats import find_file
from evalfw.pieces.formats.trec import finite_number, trec_id

_WANDS = scale_between(0, 2, {"Irrelevant": 0, "Partial": 1, "Exact": 2})


@dataclass(eq=False)
class Topic:
    """One query of the qrels."""

    name: str
    """Its id, or else its text."""
    text: str | None
    grades: dict[str, float] = field(default_factory=dict)
    judged_texts: dict[str, str] = field(default_factory=dict)
    """For each document whose grade is a judge's, a hash of the text that the judge saw."""


class Topics:
    """In a judgment list, an id names a query only together with its text: next week's log may number them anew."""

    def __init__(self, rows: Iterable[QrelsRow], *, is_list: bool) -> None:
        self._is_list = is_list
        self._by_name: defaultdict[str, list[Topic]] = defaultdict(list)
        self._by_text: defaultdict[str, list[Topic]] = defaultdict(list)
        self._of_rows: dict[tuple[str, str | None], Topic] = {}
        self.all: list[Topic] = []
        names = dict.fromkeys((row.topic, row.query) for row in rows)
        # Those with an id come first, so that a row which has only the text can join them.
        for name, text in sorted(names, key=lambda pair: pair[0] == pair[1]):
            self._of_rows[name, text] = self._joined(name, text) or self._added(Topic(name, text))

    def of_row(self, row: QrelsRow) -> Topic:
        return self._of_rows[row.topic, row.query]

    def of_query(self, query_id: str, text: str) -> Topic | None:
        named = self._by_name.get(trec_id(query_id), [])
        for topic in named:
            if topic.text is None or _loosely(topic.text) == _loosely(text):
                return topic
        alike = self._by_text.get(_loosely(text), [])
        if found := _only([each for each in alike if trec_id(each.text or each.name) == trec_id(text)]) or _only(alike):
            return found
        return None if self._is_list else _only(named)

    def _joined(self, name: str, text: str | None) -> Topic | None:
        if name == text:
            return _only([topic for topic in self._by_text.get(_loosely(text), []) if topic.text == text])
        named = self._by_name.get(trec_id(name), [])
        return _only(named) if text is None or not self._is_list else None

    def _added(self, topic: Topic) -> Topic:
        self.all.append(topic)
        self._by_name[trec_id(topic.name)].append(topic)
        self._by_text[_loosely(topic.text or topic.name)].append(topic)
        return topic


@dataclass(frozen=True)
class Qrels:
    topics: Topics
    is_list: bool
    """Whether `evalfw judgments` wrote it."""
    scale: LabelScale | None
    """None where neither the file nor the settings say."""
    counts: Counter[float]
    """How often each grade occurs."""
    notes: list[str]


def read_qrels(name: str, settings: RetrievalSettings) -> Qrels:
    path = find_file(name)
    version = checksum(path) if path.is_file() else object()
    return _read(name, settings.model_dump_json(include={"scale", "columns"}), version)


@lru_cache(maxsize=1)
def _read(name: str, settings_json: str, version: object) -> Qrels:
    """Each job of a sweep asks for it more than once."""
    settings = RetrievalSettings.model_validate_json(settings_json)
    found, table = read_rows(name, settings.columns)
    qrels = qrels_of(
        name, [row for row in found if not is_blank(row.grade)], settings, is_list=bool(table and table.own)
    )
    if table and len(table.grades) > 1:
        qrels.notes.append(f"The grades in {name} are taken from its columns {', '.join(table.grades)}.")
    return qrels


def qrels_of(name: str, rows: list[QrelsRow], settings: RetrievalSettings, *, is_list: bool) -> Qrels:
    topics, scale = Topics(rows, is_list=is_list), declared_scale(settings) or _stated_scale(name, rows)
    several: defaultdict[tuple[Topic, str], list[float]] = defaultdict(list)
    graded = (row for row in rows if not is_blank(row.grade))
    for row in sorted(graded, key=lambda row: row.is_judges):  # A person's grade wins.
        topic, document, grade = topics.of_row(row), trec_id(row.document), _grade_in(name, row, scale)
        if document not in topic.grades:
            topic.grades[document] = grade
            if row.is_judges and row.stamp:
                topic.judged_texts[document] = row.stamp.text
        elif row.has_rater or scale is _WANDS:  # WANDS has some pairs twice.
            several[topic, document].append(grade)
        elif grade != topic.grades[document] and not row.is_judges:
            raise ConfigError(f"{name}, {row.place}: {document} has another grade for {row.topic} on an earlier line.")
    for (topic, document), others in several.items():
        topic.grades[document] = median_low([topic.grades[document], *others])
    notes = [f"Where {name} has several grades for a document, their median counts."] if several else []
    counts = Counter(grade for topic in topics.all for grade in topic.grades.values())
    return Qrels(topics, is_list, scale, counts, notes)


def _stated_scale(name: str, rows: list[QrelsRow]) -> LabelScale | None:
    """The one in a judgment list's own column, or the one that its words belong to."""
    scales: list[LabelScale] = []
    for written, place in {row.scale: row.place for row in rows if row.scale}.items():
        if (scale := parse_scale(written)) is None:
            raise ConfigError(f"{name}, {place}: the scale should look like `0 to 3, relevant from 2`.")
        if scales and scale != scales[0]:
            raise ConfigError(f"{name}, {place}: its scale, {written}, is not that of the other rows.")
        scales.append(scale)
    words = {fold(row.grade) for row in rows if isinstance(row.grade, str)}
    is_wands = not words.isdisjoint(("exact", "partial"))
    if scales:
        return LabelScale(scales[0].low, scales[0].high, scales[0].threshold, _WANDS.levels if is_wands else {})
    return _WANDS if is_wands else None


def _grade_in(name: str, row: QrelsRow, scale: LabelScale | None) -> float:
    grade = finite_number(row.grade)
    if grade is None and scale and scale.levels:
        grade = scale.value_of(row.grade)
    elif grade is None and (is_relevant := as_truth(row.grade)) is not None:
        grade = float(is_relevant) if scale is None else scale.high if is_relevant else scale.low
    if grade is None:
        raise ConfigError(
            f"{name}, {row.place}: the grade {as_text(row.grade)!r:.40} is not a number. "
            "Give each word its value, as in retrieval.scale={bad:0,fair:1,good:2}."
        )
    if scale and not (scale.low <= grade <= scale.high or grade < 0):  # TREC marks junk with a negative grade.
        raise ConfigError(
            f"{name}, {row.place}: the grade {grade:g} is off the scale, {scale.low:g} to {scale.high:g}."
        )
    return grade


def _only(topics: list[Topic]) -> Topic | None:
    return topics[0] if len(topics) == 1 else None


def _loosely(text: str) -> str:
    return " ".join(unquote(text).casefold().split())
