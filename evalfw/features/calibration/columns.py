"""The outputs that have both a verdict and a label, as columns of numbers."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from statistics import fmean

import numpy as np

from evalfw.features.calibration.agreement import Figures
from evalfw.features.calibration.conclusion import Conclusion, conclude
from evalfw.features.calibration.labels import Opinions, winner_of
from evalfw.features.calibration.scores import Entry, clusters_of
from evalfw.stats import agreement
from evalfw.stats.means import Estimate, mean_of, shifted
from evalfw.stats.resampling import Array, resample
from evalfw.stats.selection import optimism
from evalfw.store import JudgeInfo

CORNERS = list(product((0, 1), repeat=2))
"""Imagined rows of a verdict and a label, one of each kind, which `resample` takes as its prior."""
_ONE_IS_RIGHT = [(0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 1, 1)]
"""Imagined rows of two judges' verdicts and the truth."""


class AgreementColumns:
    """Scores and labels run from 0 to 1 here. An output on which people are evenly split is left out."""

    def __init__(self, info: JudgeInfo, entries: Sequence[Entry], forfeited: Sequence[Entry] = ()) -> None:
        """The `forfeited` outputs count as disagreements, whatever their scores."""
        self.info = info
        self.forfeited = AgreementColumns(info, forfeited) if forfeited else None
        self._given = entries
        self.entries: list[Entry] = []
        self.split: list[Entry] = []
        """The outputs that are left out."""
        opinions = []
        for entry, said in self.everyone():
            if said.agree_with(entry.score, info) is None:
                self.split.append(entry)
            else:
                self.entries.append(entry)
                opinions.append(said)
        self.case_ids = [entry.case_id for entry in self.entries]
        self.clusters = np.array(clusters_of(self.entries), int)
        self.raw_scores = np.array([entry.score for entry in self.entries], float)
        self.scores = (self.raw_scores - info.low) / info.span
        self.labels = np.array([said.share for said in opinions], float)
        self.is_good = np.array([said.passing for said in opinions], bool)
        self.label_bounds = {label.bounds for said in opinions for label in said.by.values()}
        self.is_pairwise = info.is_pairwise
        self.truths: Array = self.labels if self.is_pairwise else self.is_good
        self.verdicts: Array = (
            np.array(list(map(winner_of, self.scores))) if self.is_pairwise else self.raw_scores >= info.threshold
        )

    def __len__(self) -> int:
        return len(self.entries)

    def everyone(self) -> Iterator[tuple[Entry, Opinions]]:
        """Each labelled output, even if people are split on it."""
        return ((entry, entry.opinions) for entry in self._given if entry.opinions)

    @cached_property
    def levels(self) -> dict[str, float]:
        return {name: self.info.share_of(level) for name, level in self.info.levels.items()}

    @property
    def share_a_scale(self) -> bool:
        """Whether every label is on the judge's scale."""
        return self.label_bounds == {self.info.bounds}

    @cached_property
    def distinct_truths(self) -> list[float]:
        """One for each different output."""
        return list(dict(zip((entry.key for entry in self.entries), self.truths.tolist(), strict=True)).values())

    def to_levels(self, shares: Array) -> Array:
        """A half goes to the higher level."""
        levels = np.unique(list(self.levels.values()))
        return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, shares + 1e-9)] if len(levels) else shares

    def share(self, holds: Array, among: Array | slice = slice(None)) -> Estimate | None:
        return mean_of(holds[among].tolist(), self.clusters[among].tolist())

    @cached_property
    def optimism(self) -> float:
        """What kappa owes to the judge's being picked on these labels, in this sweep or in an earlier one."""
        if not (saved := self.info.calibration) or not self.entries:
            return self.info.optimism
        chosen_on = set(saved.chosen_on.split())
        return max(self.info.optimism, saved.optimism * fmean(entry.key in chosen_on for entry in self.entries))

    def figures(self, verdicts: Array) -> Figures:
        """These count the forfeited outputs. Those are mostly hard ones, so the rest alone would flatter the judge."""
        return self._figures(*self.with_forfeited(verdicts))

    def gain(self, before: Array, after: Array) -> Estimate | None:
        """The gain in kappa from one set of verdicts on these outputs to another."""
        earlier, truths, clusters = self.with_forfeited(before)
        later, _, _ = self.with_forfeited(after)
        return resample(agreement.kappa_difference, [later, earlier, truths], clusters, _ONE_IS_RIGHT)

    def with_forfeited(self, verdicts: Array) -> tuple[Array, Array, Array]:
        """The verdicts, the truths and the clusters, with a wrong verdict added for each forfeited output."""
        if self.forfeited is None:
            return verdicts, self.truths, self.clusters
        truths = self.forfeited.truths
        return (
            np.append(verdicts, truths == 0),
            np.append(self.truths, truths),
            np.append(self.clusters, self.forfeited.clusters),
        )

    def figures_of_scored(self, verdicts: Array) -> Figures:
        return self._figures(verdicts, self.truths, self.clusters)

    def _figures(self, verdicts: Array, truths: Array, clusters: Array) -> Figures:
        kappa = resample(agreement.kappa, [verdicts, truths], clusters, CORNERS)
        accuracy = mean_of((verdicts == truths).tolist(), clusters.tolist())
        if not (kappa and accuracy and self.optimism):
            return Figures(accuracy, kappa)
        by_chance = sum(np.mean(verdicts == kind) * np.mean(truths == kind) for kind in np.unique(truths))
        return Figures(
            shifted(accuracy, -self.optimism * float(1 - by_chance), (0, 1)), shifted(kappa, -self.optimism, (-1, 1))
        )

    def conclude(self, kappa: Estimate | None, bar: float) -> Conclusion:
        return conclude(kappa, self.distinct_truths, bar)

    def kappa_less(self, other: AgreementColumns) -> Estimate | None:
        """This judge's kappa less another's, on the outputs that both scored."""
        theirs = dict(zip(other.case_ids, other.verdicts, strict=True))
        is_shared = np.array([case_id in theirs for case_id in self.case_ids])
        their_verdicts = np.array([theirs[case_id] for case_id in self.case_ids if case_id in theirs])
        columns = [self.verdicts[is_shared], their_verdicts, self.truths[is_shared]]
        return resample(agreement.kappa_difference, columns, self.clusters[is_shared], _ONE_IS_RIGHT)


def optimism_of_best(rivals: Sequence[AgreementColumns]) -> float:
    """How much kappa the best rival owes to having been picked, on the outputs that all of them scored."""
    first = rivals[0]
    verdicts_by_case = [dict(zip(each.case_ids, each.verdicts, strict=True)) for each in rivals]
    rows = [row for row, case in enumerate(first.case_ids) if all(case in each for each in verdicts_by_case)]
    if not rows:
        return 0.0
    verdicts = [np.array([each[first.case_ids[row]] for row in rows], float) for each in verdicts_by_case]
    truths = first.truths[rows].astype(float)
    return optimism(
        lambda weights: np.concatenate([agreement.kappa(weights[None], each, truths) for each in verdicts]),
        first.clusters[rows],
    )
