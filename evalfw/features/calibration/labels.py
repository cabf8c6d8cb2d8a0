"""Finds the labels of an output, in the dataset's columns and among those given with `evalfw label`."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from statistics import fmean, median_high, median_low
from typing import Any, NamedTuple

from evalfw.core.command_line import command_line
from evalfw.core.label_scale import Label
from evalfw.core.records import Case
from evalfw.features.calibration.given import GivenLabels
from evalfw.features.calibration.items import Item
from evalfw.features.calibration.qrels import is_against_qrels, label_of_grade, peoples_grade
from evalfw.pieces.judges.pairwise import TIE
from evalfw.store import JudgeInfo, Run
from evalfw.store.labels import GivenLabel, LabelStore, person


class Opinions(NamedTuple):
    """All that people said of one output."""

    by: Mapping[str, Label]

    @property
    def share(self) -> float:
        """The median; of two in the middle, the lower, so that it is a label that someone gave."""
        return median_low(label.share for label in self.by.values())

    @property
    def mean_share(self) -> float:
        return fmean(label.share for label in self.by.values())

    @property
    def passing(self) -> float:
        """1 if most passed it, 0 if most failed it, and a half if they are split."""
        votes = fmean(label.passed for label in self.by.values())
        return votes if votes == 0.5 else round(votes)

    @property
    def is_split(self) -> bool:
        return self.passing == 0.5

    def agree_with(self, score: float, info: JudgeInfo) -> bool | None:
        """None where they are split."""
        if info.is_pairwise:
            is_split = self.share != median_high(label.share for label in self.by.values())
            return None if is_split else self.share == winner_of(score)
        return None if self.is_split else self.passing == (score >= info.threshold)


@lru_cache(maxsize=4096)
def _opinions_of(*labels: tuple[str, Label]) -> Opinions:
    """One object for all the outputs of which the same people said the same."""
    return Opinions(dict(labels))


def winner_of(score: float) -> float:
    """A panel's score of a pair may lie between a win and a tie."""
    return TIE if score == TIE else round(score)


def written_labels(case: Case, judge: str) -> list[Any]:
    """One for each person, and None where that person gave none."""
    written = case.label.get(judge) if isinstance(case.label, dict) else case.label
    if written is None:
        return []
    return written if isinstance(written, list) else [written]


def _given_in_export(case: Case) -> list[dict[str, Any]]:
    """About each of a row's labels, if `evalfw label --export` wrote it. The store may hold the very same ones."""
    given = case.extra.get("given")
    if not isinstance(given, list):
        return []
    return [each for each in given if isinstance(each, dict) and each.get("written") is not None]


def label_command(run: Run, judge: str, store_folder: Path) -> str:
    return command_line("label", run.id, *naming(judge, run), store=store_folder)


def naming(judge: str, run: Run) -> list[str]:
    """The words that tell `evalfw label` which of a run's judges is meant."""
    return ["--judge", judge] if len(run.judges) > 1 else []


class LabelSource:
    def __init__(self, run: Run, judge: str, store_folder: Path) -> None:
        self.judge = judge
        self.info = run.judges[judge]
        self.given = GivenLabels(LabelStore(store_folder).by_key(run.settings.dataset.judge or judge), self.info.needs)
        self.store_folder = store_folder
        self.has_marked_columns = False
        """Whether the dataset is an export with marked labels, as far as it has been read."""
        self._reads_qrels = is_against_qrels(run)

    @property
    def is_empty(self) -> bool:
        return not self.given.by_key and self.info.label_scale is None

    def in_columns(self, item: Item) -> dict[str, Label]:
        if (scale := self.info.label_scale) is None:
            return {}
        if self._reads_qrels:
            grade = peoples_grade(item.case, item.output)
            label = None if grade is None else label_of_grade(grade, scale)
            return {"qrels": label} if label else {}
        if not item.output.is_as_recorded_in(item.case):
            return {}
        read = (scale.read(written) for written in written_labels(item.case, self.judge))
        return {f"label {number}": label for number, label in enumerate(read, start=1) if label}

    def opinions(self, item: Item, key: str) -> Opinions | None:
        """Each column counts as a person, beside those who used `evalfw label`."""
        given = self.given.of(item.case, item.output, key)
        labels, in_columns = self._by_person(given), self.in_columns(item)
        if self._reads_qrels and in_columns.get("qrels") in labels.values():
            in_columns = {}  # `evalfw judgments` has copied that very label to the qrels.
        exported = _given_in_export(item.case)
        if any(each.get("is_picked") or each.get("saw_verdict") for each in exported):
            self.has_marked_columns = True
        if given and exported and len(exported) == len(in_columns):
            known = {person(each.by) for each in given}
            pairs = zip((str(each.get("by")) for each in exported), in_columns.values(), strict=True)
            in_columns = {name: label for name, label in pairs if person(name) not in known}
        return _opinions_of(*everyone.items()) if (everyone := in_columns | labels) else None

    def unmarked(self, key: str, opinions: Opinions | None) -> Opinions | None:
        """What a corrected estimate may use of an output's `opinions`."""
        marked = {each.by: each.unmarked() for each in self.given.by_key.get(key, ()) if each.is_marked}
        if not marked:
            return opinions
        others = {name: label for name, label in opinions.by.items() if name not in marked} if opinions else {}
        everyone = others | self._by_person(list(filter(None, marked.values())))
        return Opinions(everyone) if everyone else None

    def given_opinions(self, item: Item, key: str) -> Opinions | None:
        """Only of those who used `evalfw label`."""
        labels = self._by_person(self.given.of(item.case, item.output, key))
        return Opinions(labels) if labels else None

    def notes_on(self, key: str) -> str:
        """What people wrote beside their labels in `evalfw label`."""
        return "\n".join(each.note for each in self.given.by_key.get(key, ()) if each.note)

    def _by_person(self, given: list[GivenLabel]) -> dict[str, Label]:
        return {each.by: label for each in given if (label := self._read(each))}

    def _read(self, given: GivenLabel) -> Label | None:
        """A label that was given on the judge's own scale passes or fails by today's pass mark, not by its own."""
        today = self.info.as_label_scale
        is_same = given.scale.threshold is not None and (given.scale.low, given.scale.high) == (today.low, today.high)
        if is_same and (label := today.read(given.scale.value_of(given.written))):
            return label
        return given.scale.read(given.written)
