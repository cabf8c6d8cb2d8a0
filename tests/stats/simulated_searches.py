"""Two simulated searches, a judge that flatters the second, and the labels that `evalfw label` would draw."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from evalfw.stats.corrected import Change, corrected_difference, corrected_mean
from evalfw.stats.means import Estimate
from evalfw.stats.sampling import RandomOrder

DEPTH = 10
TOP_GRADE = 3
_DISCOUNTS = [1 / math.log2(rank + 1) for rank in range(1, DEPTH + 1)]
RANK_WEIGHTS = {"precision": [1 / DEPTH] * DEPTH, "sdcg": [each / sum(_DISCOUNTS) for each in _DISCOUNTS]}
_QUERIES_IN_A_GROUP = 2


def value_of(grade: int, metric: str) -> float:
    return float(grade >= 2) if metric == "precision" else grade / TOP_GRADE


class Hit(NamedTuple):
    people: int
    judge: int
    cluster: int
    weight: float
    ranks: tuple[int | None, int | None]
    """In A and in B, from 0."""

    def weight_in(self, side: int, metric: str) -> float:
        rank = self.ranks[side]
        return 0 if rank is None else self.weight * RANK_WEIGHTS[metric][rank]


@dataclass(frozen=True)
class World:
    """Groups of queries differ in how good their hits are, in how much B helps, and in how lenient the judge is."""

    queries: int = 200
    shared: float = 0.8
    skew: float = 0
    """The weight of the query in place n is n to the power of minus this."""
    errors: float = 0.3
    """The judge's chance of adding a grade to a hit that only B has. It is half as much for other hits."""
    shuffles: bool = True
    """Whether B also reorders the hits that it shares with A."""

    def weights(self) -> list[float]:
        return [place**-self.skew for place in range(1, self.queries + 1)]

    def draw(self, rng: random.Random) -> Searches:
        hits, sizes = [], [0.0] * self.queries
        for query, weight in enumerate(self.weights()):
            if query % _QUERIES_IN_A_GROUP == 0:
                quality, helps, leniency = rng.uniform(0.3, 0.7), rng.uniform(-0.2, 0.3), rng.uniform(0, 2)
            cluster = query // _QUERIES_IN_A_GROUP
            sizes[cluster] += weight
            ranks_in_b = rng.sample(range(DEPTH), DEPTH) if self.shuffles else range(DEPTH)
            for in_a, in_b in enumerate(ranks_in_b):
                for ranks in [(in_a, in_b)] if rng.random() < self.shared else [(in_a, None), (None, in_b)]:
                    is_new = ranks[0] is None
                    people = rng.binomialvariate(TOP_GRADE, quality + helps if is_new else quality)
                    flatters = rng.random() < self.errors * leniency * (1 if is_new else 0.5)
                    slips = rng.random() < self.errors / 3
                    judge = min(TOP_GRADE, max(0, people + flatters - slips))
                    hits.append(Hit(people, judge, cluster, weight, ranks))
        return Searches(hits, sizes, [rng.random() for _ in hits])

    def truth(self, metric: str) -> tuple[float, float]:
        """What people would give A and B, over endless queries."""

        def expected(chance: float) -> float:
            return chance if metric == "sdcg" else chance**3 + 3 * chance**2 * (1 - chance)

        steps = [(step + 0.5) / 100 for step in range(100)]
        old = fmean(expected(0.3 + 0.4 * quality) for quality in steps)
        new = fmean(expected(0.1 + 0.4 * quality + 0.5 * helps) for quality in steps for helps in steps)
        return old, self.shared * old + (1 - self.shared) * new


@dataclass(frozen=True)
class Searches:
    hits: list[Hit]
    sizes: list[float]
    lots: list[float]

    def fully_labelled(self, metric: str, *, by_judge: bool = False) -> tuple[float, float]:
        """What A and B get on these very queries."""
        a, b = (
            sum(
                hit.weight_in(side, metric) * value_of(hit.judge if by_judge else hit.people, metric)
                for hit in self.hits
            )
            for side in (0, 1)
        )
        return a / sum(self.sizes), b / sum(self.sizes)

    def corrected_run(self, metric: str, labels: int, side: int = 1, *, by_weight: bool = True) -> Estimate:
        """Without `by_weight`, every hit is as likely to have a label as any other."""
        own = {number: hit for number, hit in enumerate(self.hits) if hit.ranks[side] is not None}
        drawn, chances = self._sample({number: hit.weight if by_weight else 1 for number, hit in own.items()}, labels)
        return corrected_mean(
            [value_of(hit.judge, metric) for hit in own.values()],
            [value_of(hit.people, metric) if number in drawn else None for number, hit in own.items()],
            [hit.cluster for hit in own.values()],
            weights=[hit.weight_in(side, metric) for hit in own.values()],
            chances=[chances[number] for number in own],
        )

    def corrected_difference(self, metric: str, labels: int, *, only_differing: bool = True) -> Estimate:
        if only_differing:
            sizes = [max(map(abs, gains)) for gains in zip(*self._gains.values(), strict=True)]
        else:
            sizes = [hit.weight for hit in self.hits]
        drawn, chances = self._sample(dict(enumerate(sizes)), labels)
        changes = [
            Change(
                gain=gain,
                judged=value_of(hit.judge, metric),
                label=value_of(hit.people, metric) if number in drawn else None,
                chance=chances[number],
                cluster=hit.cluster,
            )
            for number, (hit, gain) in enumerate(zip(self.hits, self._gains[metric], strict=True))
            if gain
        ]
        return corrected_difference(changes, self.sizes)

    @cached_property
    def _gains(self) -> dict[str, list[float]]:
        return {name: [hit.weight_in(1, name) - hit.weight_in(0, name) for hit in self.hits] for name in RANK_WEIGHTS}

    def _sample(self, sizes: dict[int, float], labels: int) -> tuple[set[int], dict[int, float]]:
        order = RandomOrder(sizes, self.lots.__getitem__)
        return set(order.keys[:labels]), order.chances(labels)


def holds(estimate: Estimate, truth: float) -> bool:
    return estimate["low"] <= truth <= estimate["high"]
