"""Lays one judge's verdicts beside people's labels."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalfw.core.records import Judgment
from evalfw.core.text import as_text, fold, is_blank
from evalfw.features.calibration.given import GivenLabels
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.calibration.labels import LabelSource, Opinions, written_labels
from evalfw.results.judges import ScoredCase
from evalfw.results.sections import Json, present
from evalfw.store import Record, Run
from evalfw.store.labels import GivenLabel

_WORST_KEPT = 10
_USUAL_WRITERS = ("written_by", "model", "system", "author")


@dataclass(frozen=True, slots=True)
class Part:
    """Of a verdict: a member's, or that in one order."""

    score: float | None
    price_usd: float | None


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    cluster: int
    rank: int
    score: float
    opinions: Opinions | None
    case_id: str = ""
    is_from_columns: bool = False
    price_usd: float | None = None
    parts: tuple[Part, ...] = ()
    written_by: str = ""


class PeopleSaid(NamedTuple):
    label: str
    agrees: bool | None
    score: float
    """The judge's."""


class Disagreement(NamedTuple):
    case: ScoredCase
    label: str
    note: str | None

    def json(self) -> Json:
        return self.case._asdict() | present(label=self.label, note=self.note)


class LabelledScores:
    def __init__(self, run: Run, source: LabelSource) -> None:
        self.source = source
        self.info = source.info
        self.entries: list[Entry] = []
        """Every output that the judge scored."""
        self.crashes: list[int] = []
        """The cluster of each record with no output."""
        self.is_declared_random = run.settings.dataset.labels == "random"
        """No longer so once a label is lost to a changed output: those that are left are of what did not change."""
        self.can_correct = not run.settled and "weight" not in run.dataset.columns
        self._writers = [fold(named)] if (named := run.settings.dataset.written_by) else _USUAL_WRITERS
        self._worst: list[tuple[float, int, Disagreement]] = []

    def add(self, record: Record, cluster: int) -> PeopleSaid | None:
        """Gives what people said of the output or the top hit."""
        said = None
        if record.trial and record.trial.error:
            self.crashes.append(cluster)
        elif record.output and not is_blank(written_labels(record.case, self.source.judge)):
            self.is_declared_random &= record.output.is_as_recorded_in(record.case)
        for item in items_of(record, self.source.judge, self.info):
            if (score := item.judgment.score) is None:
                continue
            if (opinions := self.source.opinions(item, key := item.key)) is None:
                self.entries.append(Entry(key, cluster, item.rank, score, None))
                continue
            parts = tuple(Part(part.score, _price_usd(part)) for part in item.judgment.parts)
            writer = next((as_text(item.case.extra[name]) for name in self._writers if name in item.case.extra), "")
            about = item.case.id, bool(self.source.in_columns(item)), _price_usd(item.judgment), parts, writer
            self.entries.append(Entry(key, cluster, item.rank, score, opinions, *about))
            if (agrees := opinions.agree_with(score, self.info)) is False:
                self._keep_if_worst(item, score, opinions)
            if item.rank == 1:
                said = PeopleSaid("split" if agrees is None else self._name(opinions), agrees, score)
        return said

    def relabel(self, given: dict[str, list[GivenLabel]], item_of: Callable[[str], Item]) -> None:
        """Brings the opinions up to date, without reading every record again."""
        before, self.source.given = self.source.given.by_key, GivenLabels(given, self.info.needs)
        changed = {key for key in before.keys() | given.keys() if before.get(key) != given.get(key)}
        for number, entry in enumerate(self.entries):
            if entry.key in changed:
                self.entries[number] = replace(entry, opinions=self.source.opinions(item_of(entry.key), entry.key))

    def disagreements(self) -> list[Disagreement]:
        return [shown for _, _, shown in sorted(self._worst, reverse=True)]

    def random_keys(self) -> set[str]:
        """`label` draws outputs in the order of their keys, which are hashes. Any start of that order with no gap in
        its labels is a random sample, whatever run, or whatever mode, some of them came from.
        """
        keys, last_drawn = sorted({entry.key for entry in self.entries}), 0
        for number, key in enumerate(keys, start=1):
            if key not in self.source.given.by_key:
                break
            if any(label.is_random for label in self.source.given.by_key[key]):
                last_drawn = number
        return set(keys[:last_drawn])

    def _keep_if_worst(self, item: Item, score: float, opinions: Opinions) -> None:
        case, judgment = item.case, item.judgment
        gap = abs(self.info.share_of(score) - opinions.share)
        notes = "\n".join(each.note for each in self.source.given.by_key.get(item.key, ()) if each.note)
        scored = ScoredCase(case.id, case.input, item.output.value, score, judgment.grade, judgment.reasoning)
        shown = Disagreement(scored, self._name(opinions), notes or None)
        heapq.heappush(self._worst, (gap, -len(self.entries), shown))
        if len(self._worst) > _WORST_KEPT:
            heapq.heappop(self._worst)

    def _name(self, opinions: Opinions) -> str:
        bounds, *other_scales = {label.bounds for label in opinions.by.values()}
        if bounds is None or other_scales:
            return "pass" if opinions.passing else "fail"
        value = round(bounds[0] + opinions.share * (bounds[1] - bounds[0]), 6)
        levels = self.info.levels if bounds == (self.info.low, self.info.high) else {}
        return next((name for name, level in levels.items() if level == value), f"{value:g}")


def _price_usd(judgment: Judgment) -> float | None:
    prices = [call.price_usd for call in judgment.calls()]
    return None if None in prices else sum(price or 0 for price in prices)
