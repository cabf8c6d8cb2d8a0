"""Lays one judge's verdicts beside people's labels."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalfw.core.records import Judgment, Status
from evalfw.core.sharing import shared
from evalfw.core.text import as_text, fold, is_blank
from evalfw.features.calibration.correctable import counted_ranks
from evalfw.features.calibration.familiar import Familiar
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.calibration.labels import LabelSource, Opinions, written_labels
from evalfw.features.calibration.sample import random_order
from evalfw.results.design import SampleDesign
from evalfw.results.judges import ScoredCase
from evalfw.results.sections import Json, present
from evalfw.results.spots import Spot
from evalfw.stats.sampling import RandomOrder
from evalfw.store import Record, Run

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
    weight: float
    """Its case's."""
    counts_in_ranking: bool
    opinions: Opinions | None = None
    case_id: str = ""
    """With its repeat and its hit."""
    is_from_columns: bool = False
    price_usd: float | None = None
    parts: tuple[Part, ...] = ()
    written_by: str = ""
    record: int = 0
    """The number in the run, of one that has a label."""
    is_hit: bool = False

    @property
    def spot(self) -> Spot:
        return self.record, self.rank if self.is_hit else 0


class CaseCount(NamedTuple):
    """How one record counts in a judge's metrics."""

    weight: float
    status: Status
    """Of the verdict on its output, or on its top hit."""
    is_ranked: bool
    """Whether it counts in the ranking metrics."""


class PeopleSaid(NamedTuple):
    label: str
    agrees: bool | None
    """None where the output is not in the confusion matrix."""
    score: float | None
    """The judge's."""
    left_out: str | None = None
    """Why the label cannot test the judge."""
    cross_validated: str | None = None
    """The verdict that the matrix takes, where that is not the judge's own."""

    def json(self) -> Json:
        remarks = present(left_out=self.left_out, cross_validated=self.cross_validated)
        return {"people": self.label, "agrees": self.agrees} | remarks


class Disagreement(NamedTuple):
    case: ScoredCase
    label: str
    note: str | None

    def json(self) -> Json:
        return self.case._asdict() | present(label=self.label, note=self.note)


class LabelledScores:
    def __init__(
        self,
        run: Run,
        source: LabelSource,
        familiar: Familiar | None = None,
        cross_validated: Callable[[], Mapping[Spot, bool]] = dict,
    ) -> None:
        """`cross_validated` gives the passes and fails to take for the outputs on which the threshold was fitted."""
        self.run = run
        self._cross_validated = cross_validated
        self._fitted_on = source.info.fitted_on
        self._familiar = familiar
        self.quoted: set[str] = set()
        self.learned_from: set[str] = set()
        """The keys of the labelled outputs that cannot test the judge."""
        self.first_spots: dict[str, Spot] = {}
        """For each of those keys."""
        self.forfeited: list[Entry] = []
        """The labelled outputs that count as disagreements: those that are quoted, and those on which it had errors."""
        self.source = source
        self.info = source.info
        self.entries: list[Entry] = []
        """Every output that the judge scored."""
        self.cases: list[CaseCount] = []
        self.clusters = array("I")
        """Of each of the `cases`."""
        self.is_declared_random = run.settings.dataset.labels == "random"
        """No longer so once a label is lost to a changed output: those that are left are of what did not change."""
        self.can_correct = can_correct(run, source.judge)
        self._writers = [fold(named)] if (named := run.settings.dataset.written_by) else _USUAL_WRITERS
        self._worst: list[tuple[float, int, Disagreement]] = []

    def add(self, record: Record, cluster: int) -> dict[int, PeopleSaid]:
        """Gives what people said of the output, or of each hit, by rank."""
        judge, weight = self.source.judge, shared(self.run.weight_of(record))
        number, ranks = len(self.cases), counted_ranks(record, judge)
        self.cases.append(shared(CaseCount(weight, record.top(judge).status, is_ranked=ranks is not None)))
        self.clusters.append(cluster)
        if record.output and not is_blank(written_labels(record.case, judge)):
            self.is_declared_random &= record.output.is_as_recorded_in(record.case)
        said = {}
        for item in items_of(record, judge, self.info):
            key, score = item.key, shared(item.judgment.score)
            opinions = self.source.opinions(item, key)
            spot = (number, item.rank if record.hits else 0)
            if opinions:
                self._note_if_familiar(item, key, spot)
                said[item.rank] = self._said(opinions, score, key, spot)
                has_error = item.judgment.status is Status.JUDGE_ERROR and key not in self.learned_from
                if self._familiar and (has_error or key in self.quoted):
                    lowest = Entry(key, cluster, item.rank, self.info.low, weight, counts_in_ranking=False)
                    self.forfeited.append(replace(lowest, opinions=opinions, record=number, is_hit=bool(record.hits)))
            if score is None:
                continue
            entry = Entry(key, cluster, item.rank, score, weight, counts_in_ranking=item.rank in (ranks or ()))
            self.entries.append(self._labelled(entry, item, opinions, spot) if opinions else entry)
            if opinions and said[item.rank].agrees is False:
                self._keep_if_worst(item, score, opinions)
        return said

    def of_new_outputs(self) -> list[Entry]:
        met = self.learned_from | self.quoted
        return [entry for entry in self.entries if entry.key not in met]

    def disagreements(self) -> list[Disagreement]:
        return [shown for _, _, shown in sorted(self._worst, reverse=True)]

    def order(self) -> RandomOrder[str]:
        """In which `evalfw label` draws the outputs. Where cases have weights, heavy ones tend to come first."""
        if len({case.weight for case in self.cases}) == 1:
            return random_order(dict.fromkeys((entry.key for entry in self.entries), 1.0))
        sizes: defaultdict[str, float] = defaultdict(float)
        for entry in self.entries:
            sizes[entry.key] += entry.weight
        return random_order(sizes)

    def error_share(self) -> float:
        """Of the cases, by weight."""
        total = sum(case.weight for case in self.cases)
        return sum(case.weight for case in self.cases if case.status is Status.JUDGE_ERROR) / total if total else 0.0

    def _note_if_familiar(self, item: Item, key: str, spot: Spot) -> None:
        if self._familiar is None:
            return
        if self._familiar.was_learned_from(item.case, item.output):
            self.learned_from.add(key)
        elif self._familiar.is_quoted(item.case, item.output):
            self.quoted.add(key)
        else:
            return
        self.first_spots.setdefault(key, spot)

    def _labelled(self, entry: Entry, item: Item, opinions: Opinions, spot: Spot) -> Entry:
        record, rank_of_hit = spot
        return replace(
            entry,
            record=record,
            is_hit=rank_of_hit > 0,
            opinions=opinions,
            case_id=f"{item.case.id} {item.case.repeat} {item.judgment.part}",
            is_from_columns=bool(self.source.in_columns(item)),
            price_usd=shared(_price_usd(item.judgment)),
            parts=tuple(Part(part.score, _price_usd(part)) for part in item.judgment.parts),
            written_by=next((as_text(item.case.extra[name]) for name in self._writers if name in item.case.extra), ""),
        )

    def _said(self, opinions: Opinions, score: float | None, key: str, spot: Spot) -> PeopleSaid:
        """Whether people are split does not depend on the score, so any will do where the judge gave none."""
        agrees = opinions.agree_with(self.info.low if score is None else score, self.info)
        label = "split" if agrees is None else self.name_of(opinions)
        if key in self.learned_from or key in self.quoted:
            return PeopleSaid(label, None, score, left_out="quoted" if key in self.quoted else "learned from")
        if score is None or agrees is None:
            return PeopleSaid(label, None, score)
        passes = score >= self.info.threshold
        if key in self._fitted_on and self._cross_validated().get(spot, passes) != passes:
            return PeopleSaid(label, not agrees, score, cross_validated="fail" if passes else "pass")
        return PeopleSaid(label, agrees, score)

    def _keep_if_worst(self, item: Item, score: float, opinions: Opinions) -> None:
        case, judgment = item.case, item.judgment
        gap = abs(self.info.share_of(score) - opinions.share)
        scored = ScoredCase(case.id, case.input, item.output.value, score, judgment.grade, judgment.reasoning)
        shown = Disagreement(scored, self.name_of(opinions), self.source.notes_on(item.key) or None)
        heapq.heappush(self._worst, (gap, -len(self.entries), shown))
        if len(self._worst) > _WORST_KEPT:
            heapq.heappop(self._worst)

    def name_of(self, opinions: Opinions) -> str:
        bounds, *other_scales = {label.bounds for label in opinions.by.values()}
        if bounds is None or other_scales:
            return "pass" if opinions.passing else "fail"
        value = round(bounds[0] + opinions.share * (bounds[1] - bounds[0]), 6)
        levels = self.info.levels if bounds == (self.info.low, self.info.high) else {}
        return next((name for name, level in levels.items() if level == value), f"{value:g}")


def with_clusters(records: Iterable[Record]) -> Iterator[tuple[Record, int]]:
    """Each of a run's records, with the number of its cluster."""
    design = SampleDesign()
    for record in records:
        yield record, design.add(record.case.group, 1, is_repeat=record.case.repeat > 0)


def clusters_of(entries: Iterable[Entry]) -> list[int]:
    """The same output under another id is no further evidence, so it joins the cluster of the first."""
    first_clusters: dict[str, int] = {}
    return [first_clusters.setdefault(entry.key, entry.cluster) for entry in entries]


def can_correct(run: Run, judge: str) -> bool:
    """Not where the run stopped on seeing its scores, or the judge was asked about only some hits."""
    return not run.settled and not run.judges[judge].is_partial


def _price_usd(judgment: Judgment) -> float | None:
    prices = [call.price_usd for call in judgment.calls()]
    return None if None in prices else sum(price or 0 for price in prices)
