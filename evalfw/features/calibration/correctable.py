"""The metrics that labels can correct. Each is a sum over a case's outputs or hits, so a sample of those will do."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from evalfw.core.label_scale import LabelScale
from evalfw.features.calibration.labels import Opinions
from evalfw.pieces.judges.pairwise import TIE, WINNERS
from evalfw.stats.ranking import NO_GRADE, Grade, measure
from evalfw.store import JudgeInfo, Record

_OF_RANKINGS = ("sdcg@", "precision@")
_OF_SCORES = ("mean", "win_rate", "sdcg@")
_MOST_CHOICES = 10


@dataclass(frozen=True)
class Correctable:
    """`pass_rate`, `hit_pass_rate`, `mean`, `win_rate`, `precision@K` or `sdcg@K`. Its values run from 0 to 1 here."""

    name: str
    info: JudgeInfo

    @property
    def is_of_ranking(self) -> bool:
        return self.name.startswith(_OF_RANKINGS)

    @property
    def is_of_scores(self) -> bool:
        """Otherwise it counts passes."""
        return self.name.startswith(_OF_SCORES)

    def weight_at(self, rank: int) -> float:
        """How much of a case's value the hit at this rank decides. A plain output has the rank 1."""
        if self.is_of_ranking:
            return _weight_in_ranking(self.name, rank)
        return 1.0 if rank == 1 or self.name == "hit_pass_rate" else 0.0

    def judged(self, score: float) -> float:
        return self.info.share_of(score) if self.is_of_scores else float(score >= self.info.threshold)

    def said(self, opinions: Opinions) -> float:
        return opinions.mean_share if self.is_of_scores else opinions.passing

    def is_shown_by(self, sample: Iterable[Opinions], scores: Iterable[float]) -> bool:
        """Passes and fails say nothing of the mean of a judge that gives `scores` between the ends of its scale."""
        bounds = {label.bounds for opinions in sample for label in opinions.by.values()}
        if self.name == "mean" and None in bounds and any(score not in self.info.bounds for score in scores):
            return False
        return not self.is_of_scores or {each or (0, 1) for each in bounds} <= {self.info.bounds}

    @property
    def is_asked_about(self) -> bool:
        """Whether the labels that `evalfw label` asks for can correct it."""
        scale = asked_scale(self.info)
        return not self.is_of_scores or (scale.low, scale.high) == self.info.bounds


def of_rankings(names: Iterable[str], info: JudgeInfo) -> list[Correctable]:
    return [metric for name in names if (metric := Correctable(name, info)).is_of_ranking]


def asked_scale(info: JudgeInfo) -> LabelScale:
    """People are asked for a pass or a fail where the judge has no few levels to choose from."""
    if info.is_pairwise:
        return LabelScale(0, 1, TIE, WINNERS)
    return info.as_label_scale if 0 < len(info.levels) <= _MOST_CHOICES else LabelScale()


def counted_ranks(record: Record, judge: str) -> set[int] | None:
    """The ranks whose hits count in a ranking metric, where a document that is found again gains nothing.

    None if a hit has no verdict, which leaves the whole query out.
    """
    if not all(judgment.status.is_decided for judgment in record.latest(judge)):
        return None
    first_ranks: dict[str, int] = {}
    for rank, hit in enumerate(record.hits, start=1):
        first_ranks.setdefault(hit.id, rank)
    return set(first_ranks.values())


@cache
def _weight_in_ranking(name: str, rank: int) -> float:
    [weight] = measure([name], [NO_GRADE] * (rank - 1) + [Grade(1, is_relevant=True)], top_gain=1)
    return weight
