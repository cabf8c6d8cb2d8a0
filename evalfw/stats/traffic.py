"""Samples queries in proportion to their traffic, and divides them into head, torso and tail."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

BANDS = ("head", "torso", "tail")


def weighted_sample(weights: Sequence[float], lots: Sequence[float], size: int) -> dict[int, float]:
    """The positions of `size` items, each with the weight that makes the sample's mean estimate the mean of all.

    `lots` are uniform random numbers from 0 to 1. An item that has a whole draw's share of the weight is taken for
    certain, and keeps its weight. The others are drawn in proportion to theirs, and share the remaining weight equally.
    That draw is Rosén's Pareto sampling, under which items that keep their lots mostly stay in as weights change.
    """
    heaviest_first = sorted(range(len(weights)), key=lambda item: (-weights[item], lots[item]))
    if size >= sum(weight > 0 for weight in weights):
        return {item: weights[item] for item in heaviest_first[:size]}
    lightest_first = (weights[item] for item in reversed(heaviest_first))
    weight_from = list(accumulate(lightest_first))[::-1]

    certain = 0
    while certain < size - 1 and weights[heaviest_first[certain]] >= weight_from[certain] / (size - certain):
        certain += 1
    weight_of_draw = weight_from[certain] / (size - certain)

    def rank(item: int) -> float:
        chance, lot = weights[item] / weight_of_draw, lots[item]
        return lot * (1 - chance) / (chance * (1 - lot)) if chance > 0 and lot < 1 else math.inf

    drawn = heapq.nsmallest(size - certain, heaviest_first[certain:], key=rank)
    return {item: weights[item] for item in heaviest_first[:certain]} | dict.fromkeys(drawn, weight_of_draw)


def bands(weights: Iterable[float]) -> dict[float, str]:
    """The band of each weight, where not all are equal. Each band has as near a third of the total as can be.

    Equal weights stay in one band, so with only two different weights there is no torso.
    """
    counts = Counter(weights)
    levels = sorted(counts, reverse=True)
    totals = list(accumulate(level * counts[level] for level in levels))

    def nearest(share: float, candidates: range) -> int:
        return min(candidates, key=lambda level: abs(totals[level] - share * totals[-1]), default=0)

    last_of_head = nearest(1 / 3, range(len(levels) - 2))
    last_of_torso = nearest(2 / 3, range(last_of_head + 1, len(levels) - 1))
    head, torso, tail = BANDS
    return (
        dict.fromkeys(levels, tail)
        | dict.fromkeys(levels[: last_of_torso + 1], torso)
        | dict.fromkeys(levels[: last_of_head + 1], head)
    )
