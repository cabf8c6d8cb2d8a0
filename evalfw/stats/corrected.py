"""What people would have given, by prediction-powered inference (PPI++, Angelopoulos et al., 2023)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from evalfw.stats.means import Z_95, Estimate, by_cluster, effective_size, wilson
from evalfw.stats.paired import Difference

_UNSEEN_MISSES = 3
"""A judge that never missed in n labels may still miss 3 in n, so the labels are never taken to show fewer."""
_IMAGINED_MISSES = 2
"""One in favour of each run. They join the misses that the labels of a difference show."""


class _Fit(NamedTuple):
    """The straight line that predicts people's label from the judge's score."""

    mean_score: float
    mean_label: float
    trust: float
    """Its slope, held between 0 and 1."""

    @classmethod
    def of(cls, scores: Sequence[float], labels: Sequence[float], weights: Sequence[float]) -> _Fit:
        mean_score, mean_label = fmean(scores, weights), fmean(labels, weights)
        spread = fmean([(score - mean_score) ** 2 for score in scores], weights)
        products = [(score - mean_score) * (label - mean_label) for score, label in zip(scores, labels, strict=True)]
        trust = min(1.0, max(0.0, fmean(products, weights) / spread)) if spread > 1e-12 else 0.0
        return cls(mean_score, mean_label, trust)

    def predict(self, score: float) -> float:
        return self.mean_label + self.trust * (score - self.mean_score)


def corrected_mean(
    judged: Sequence[float],
    labelled: Sequence[float | None],
    clusters: Sequence[int],
    *,
    weights: Sequence[float] | None = None,
    chances: Sequence[float] | None = None,
) -> Estimate:
    """The mean that people would have given to all the rows. Scores and labels run from 0 to 1.

    `labelled` is None except for a random sample of the rows, and `chances` has each row's chance of being drawn.
    Weights are above 0.

    The labels' own mean is moved by how far the judge's mean on all rows is from its mean on the labelled ones, times
    how well it predicts them. The interval is that of the labels alone, narrowed by the variance that this removes.
    """
    weights, chances = weights or [1.0] * len(judged), chances or [1.0] * len(judged)
    sample = {row: label for row, label in enumerate(labelled) if label is not None}
    labels, stands_for = list(sample.values()), [weights[row] / chances[row] for row in sample]
    fit = _Fit.of([judged[row] for row in sample], labels, stands_for)
    overall, total, total_labelled = fmean(judged, weights), math.fsum(weights), math.fsum(stands_for)

    alone: defaultdict[int, float] = defaultdict(float)
    helped: defaultdict[int, float] = defaultdict(float)
    for score, weight, cluster in zip(judged, weights, clusters, strict=True):
        helped[cluster] += fit.trust * (score - overall) * weight / total
    for (row, label), weight in zip(sample.items(), stands_for, strict=True):
        alone[clusters[row]] += (label - fit.mean_label) * weight / total_labelled
        helped[clusters[row]] += (label - fit.predict(judged[row])) * weight / total_labelled
    variance_alone, variance = (math.fsum(each * each for each in sums.values()) for sums in (alone, helped))

    count = total_labelled**2 / math.fsum(weight * weight for weight in stands_for)  # Kish: unequal labels are fewer.
    variance = max(variance, _UNSEEN_MISSES * (1 / count) ** 2)
    size = effective_size(*by_cluster(labels, [clusters[row] for row in sample], stands_for), low=0, high=1)
    size *= max(1, variance_alone / variance)
    # A sample that happens to lack the heavy rows looks more even, and so surer, than such samples are.
    size *= min(1, _usual_count(weights, chances, len(sample)) / count)
    return wilson(min(1, max(0, fit.predict(overall))), size)


def _usual_count(weights: Sequence[float], chances: Sequence[float], labels: int) -> float:
    """How many labels of equal weight a sample of this size is worth, on average."""
    squares = math.fsum(weight * weight / chance for weight, chance in zip(weights, chances, strict=True))
    return math.fsum(weights) ** 2 / squares * labels / math.fsum(chances)


class Change(NamedTuple):
    """An output or a hit that counts for more in one run than in the other. Scores and labels run from 0 to 1."""

    gain: float
    """Its weight in the second run, less that in the first."""
    judged: float
    label: float | None
    chance: float
    """Of its having a label."""
    cluster: int


def corrected_difference(changes: Sequence[Change], sizes: Sequence[float]) -> Estimate:
    """The second run's mean less the first's. `sizes` has each cluster's weight, whether or not anything changed in it.

    Each label is predicted from the judge's score, and each error of prediction that the sample shows also stands for
    those that were not drawn. So the judge may favour either run. The clusters' totals are then compared as any are.
    """
    if not changes:
        return Difference([0.0] * len(sizes), sizes, span=1).estimate()
    sample = [(change, change.label) for change in changes if change.label is not None]
    fit = _Fit.of(
        [change.judged for change, _ in sample],
        [label for _, label in sample],
        [abs(change.gain) / change.chance for change, _ in sample],
    )
    totals = [0.0] * len(sizes)
    for change in changes:
        totals[change.cluster] += change.gain * fit.predict(change.judged)
    for change, label in sample:
        totals[change.cluster] += change.gain * (label - fit.predict(change.judged)) / change.chance
    seen = Difference(totals, sizes, span=1).estimate()

    variance_if_all_miss = math.fsum(change.gain**2 * (1 / change.chance - 1) for change in changes)
    unseen = Z_95 * math.sqrt(variance_if_all_miss * _IMAGINED_MISSES / len(sample)) / math.fsum(sizes)
    value = min(1.0, max(-1.0, seen["value"]))
    below, above = (math.hypot(seen[end] - value, unseen) for end in ("low", "high"))
    return Estimate(value=value, low=max(-1.0, value - below), high=min(1.0, value + above))
