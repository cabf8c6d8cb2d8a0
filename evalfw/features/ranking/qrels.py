"""Grades of documents for each query, and which of them belong to a case."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from statistics import median_low
from urllib.parse import unquote

from evalfw.core.errors import ConfigError
from evalfw.core.files import checksum
from evalfw.core.label_scale import LabelScale
from evalfw.core.sharing import shared
from evalfw.core.text import as_text, as_truth, is_blank
from evalfw.features.ranking.grade_scale import declared_scale, parse_scale, scale_between
from evalfw.features.ranking.qrels_rows import QrelsRow, read_rows
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.pieces.formats import find_file
from evalfw.pieces.formats.trec import finite_number, trec_id

_WANDS = scale_between(0, 2, {"Irrelevant": 0, "Partial": 1, "Exact": 2})
_LIKENESS_OF_A_RESPELLING = 0.9
_MADE_ID = re.compile(r"[0-9a-f]{12}(-\d+)?")


@dataclass(eq=False, slots=True)
class Topic:
    """One query of the qrels."""

    name: str
    """Its id, or else its text."""
    text: str | None
    grades: dict[str, float] = field(default_factory=dict)
    judges_grades: dict[str, str] = field(default_factory=dict)
    """For each document whose grade is a judge's, the hashes of the text and of that judge."""

    @property
    def has_id_and_text(self) -> bool:
        return self.text not in (None, self.name)

    @property
    def is_one_of_namesakes(self) -> bool:
        """A list has an id that evalfw made only for queries that share their text, as those of two locales do."""
        return self.has_id_and_text and bool(_MADE_ID.fullmatch(self.name))

    def with_grades_of(self, other: Topic) -> Topic:
        """Its own grades win, but for a judge's against a person's."""
        united = Topic(self.name, self.text, other.grades | self.grades, other.judges_grades | self.judges_grades)
        for topic in (other, self):
            for document in topic.grades.keys() - topic.judges_grades.keys():
                united.grades[document] = topic.grades[document]
                united.judges_grades.pop(document, None)
        return united


class Topics:
    """In a judgment list, an id names a query only together with its text: next week's log may number them anew."""

    def __init__(self, *, is_list: bool) -> None:
        self.is_list = is_list
        self.all: list[Topic] = []
        self._by_name: dict[str, tuple[Topic, ...]] = {}
        self._by_text: dict[str, tuple[Topic, ...]] = {}
        self._of_rows: dict[tuple[str, str | None], Topic] = {}

    def of_row(self, row: QrelsRow) -> Topic:
        """It is added if it is new."""
        if (topic := self._of_rows.get((row.topic, row.query))) is None:
            topic = self._joined(row.topic, row.query) or self._added(Topic(row.topic, row.query))
            self._of_rows[row.topic, row.query] = topic
        return topic

    def forget_rows(self) -> None:
        """Frees memory once `of_row` has had the last one."""
        self._of_rows.clear()

    def of_query(self, query_id: str, text: str) -> Topic | None:
        named = self._by_name.get(trec_id(query_id), ())
        for topic in named:
            if topic.text is None or _loosely(topic.text) == _loosely(text):
                return topic
        alike = [topic for topic in self._by_text.get(_loosely(text), ()) if not topic.is_one_of_namesakes]
        exact = [topic for topic in alike if trec_id(topic.text or topic.name) == trec_id(text)]
        without_id = next((topic for topic in alike if not topic.has_id_and_text), None)
        return _only(exact) or _only(alike) or without_id or self._respelled(named, query_id, text)

    def other_spellings(self, topic: Topic) -> list[Topic]:
        """Those that have no id of their own, and whose text differs from this one's only in letter case or spacing."""
        alike = self._by_text.get(_loosely(topic.text or topic.name), ())
        return [other for other in alike if other is not topic and not other.has_id_and_text]

    def _respelled(self, named: Sequence[Topic], query_id: str, text: str) -> Topic | None:
        """The topic with this id, unless its text is plainly that of another query."""
        if (topic := _only(named)) is None or text == query_id:
            return topic
        likeness = SequenceMatcher(None, _loosely(topic.text or ""), _loosely(text)).ratio()
        return topic if likeness >= _LIKENESS_OF_A_RESPELLING and not self.is_list else None

    def _joined(self, name: str, text: str | None) -> Topic | None:
        """The topic of an earlier row, for a row that lacks the id or the text, or spells the text otherwise."""
        if name == text:
            return _only([topic for topic in self._by_text.get(_loosely(text), ()) if topic.text == text])
        return _only(self._by_name.get(trec_id(name), ())) if text is None or not self.is_list else None

    def _added(self, topic: Topic) -> Topic:
        self.all.append(topic)
        name, text = shared(trec_id(topic.name)), shared(_loosely(topic.text or topic.name))
        self._by_name[name] = (*self._by_name.get(name, ()), topic)
        self._by_text[text] = (*self._by_text.get(text, ()), topic)
        return topic


@dataclass(frozen=True)
class Qrels:
    topics: Topics
    scale: LabelScale | None
    """None where neither the file nor the settings say."""
    stated_scale: LabelScale | None
    """That in a judgment list's own column."""
    counts: Counter[float]
    """How often each grade occurs."""
    notes: list[str]


class QrelsBuilder:
    def __init__(self, name: str, settings: RetrievalSettings, *, is_list: bool) -> None:
        self.topics = Topics(is_list=is_list)
        self._name = name
        self._declared = declared_scale(settings)
        self._stated: LabelScale | None = None
        self._scales_seen = {""}
        self._has_wands_words = False
        self._values: dict[str, float] = {}
        """Of each grade as it is written."""
        self._places: dict[float, str] = {}
        self._several: defaultdict[tuple[Topic, str], list[float]] = defaultdict(list)

    def add(self, row: QrelsRow) -> float:
        """Gives its grade. A person's wins over a judge's."""
        if row.scale not in self._scales_seen:
            self._take_scale(row)
        topic, document, grade = self.topics.of_row(row), shared(trec_id(row.document)), self._grade_in(row)
        if document not in topic.grades or (document in topic.judges_grades and not row.is_judges):
            topic.grades[document] = grade
            topic.judges_grades.pop(document, None)
            if row.is_judges and row.stamp:
                topic.judges_grades[document] = row.stamp.basis
        elif row.has_rater or self._has_wands_words:  # WANDS has some pairs twice.
            self._several[topic, document].append(grade)
        elif grade != topic.grades[document] and not row.is_judges:
            raise self._error(row.place, f"{document} has another grade for {row.topic} on an earlier line.")
        return grade

    def finish(self) -> Qrels:
        self.topics.forget_rows()
        scale = self._declared or self._stated or (_WANDS if self._has_wands_words else None)
        for grade, place in self._places.items():
            if scale and not (scale.low <= grade <= scale.high or grade < 0):  # TREC marks junk with a negative grade.
                raise self._error(place, f"the grade {grade:g} is off the scale, {scale.low:g} to {scale.high:g}.")
        for (topic, document), others in self._several.items():
            topic.grades[document] = median_low([topic.grades[document], *others])
        notes = [f"Where {self._name} has several grades for a document, their median counts."] if self._several else []
        counts = Counter(grade for topic in self.topics.all for grade in topic.grades.values())
        return Qrels(self.topics, scale, self._stated, counts, notes)

    def _take_scale(self, row: QrelsRow) -> None:
        if (scale := parse_scale(row.scale)) is None:
            raise self._error(row.place, "the scale should look like `0 to 3, relevant from 2`.")
        if self._stated not in (None, scale):
            raise self._error(row.place, f"its scale, {row.scale}, is not that of the other rows.")
        self._stated = scale
        self._scales_seen.add(row.scale)

    def _grade_in(self, row: QrelsRow) -> float:
        if (grade := self._values.get(written := as_text(row.grade))) is None:
            if (grade := self._value_of(row.grade)) is None:
                fix = "Give each word its value, as in retrieval.scale={bad:0,fair:1,good:2}."
                raise self._error(row.place, f"the grade {written!r:.40} is not a number. {fix}")
            self._values[written] = grade
            self._places.setdefault(grade, row.place)
        return grade

    def _value_of(self, written: object) -> float | None:
        if (number := finite_number(written)) is not None:
            return number
        if self._declared:
            return self._declared.value_of(written)
        if (is_relevant := as_truth(written)) is not None:
            return float(is_relevant)
        self._has_wands_words = True
        return _WANDS.value_of(written)

    def _error(self, place: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._name}, {place}: {problem}")


def read_qrels(name: str, settings: RetrievalSettings) -> Qrels:
    path = find_file(name)
    version = checksum(path) if path.is_file() else object()  # What cannot be hashed is never taken from the cache.
    return _read(name, settings.model_dump_json(include={"scale", "columns"}), version)


def forget_qrels() -> None:
    """Frees the memory of those that were read last."""
    _read.cache_clear()


@lru_cache(maxsize=1)
def _read(name: str, settings_json: str, version: object) -> Qrels:
    """Each job of a sweep asks for it more than once."""
    settings = RetrievalSettings.model_validate_json(settings_json)
    rows, table = read_rows(name, settings.columns)
    builder = QrelsBuilder(name, settings, is_list=bool(table and table.own))
    for row in rows:
        if not is_blank(row.grade):
            builder.add(row)
    qrels = builder.finish()
    if table and len(table.grades) > 1:
        qrels.notes.append(f"The grades in {name} are taken from its columns {', '.join(table.grades)}.")
    return qrels


def _only(topics: Sequence[Topic]) -> Topic | None:
    return topics[0] if len(topics) == 1 else None


def _loosely(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", unquote(text)).casefold().split())
