"""Measures of one query's ranking, as trec_eval defines them, but for gains that need not be whole numbers."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple


class Grade(NamedTuple):
    gain: float
    is_relevant: bool


NO_GRADE = Grade(0, False)
NEEDING_A_POOL = ("ndcg", "map", "recall")


def measure_names(cutoffs: Sequence[int], *, has_pool: bool, has_top_gain: bool) -> list[str]:
    names = [f"{kind}@{cutoff}" for kind in ("ndcg", "sdcg", "precision", "recall") for cutoff in cutoffs]
    names += ["mrr", "map"]
    if not has_pool:
        names = [name for name in names if not name.startswith(NEEDING_A_POOL)]
    if not has_top_gain:
        names = [name for name in names if not name.startswith("sdcg")]
    return names


def measure(
    names: Iterable[str], ranked: Sequence[Grade], pool: Iterable[Grade] = (), top_gain: float = 0
) -> list[float]:
    """`pool` holds every document that is known for the query, whether it was found or not."""
    pool = list(pool)
    ideal = sorted((grade.gain for grade in pool), reverse=True)
    wanted = sum(grade.is_relevant for grade in pool)
    gains = [grade.gain for grade in ranked]
    ranks = [rank for rank, grade in enumerate(ranked, start=1) if grade.is_relevant]

    def fraction(kind: str, cutoff: int) -> tuple[float, float]:
        """The numerator and the denominator of one measure."""
        match kind:
            case "ndcg":
                return _dcg(gains[:cutoff]), _dcg(ideal[:cutoff])
            case "sdcg":
                return _dcg(gains[:cutoff]), top_gain * _best_dcg(cutoff)
            case "mrr":
                return 1, ranks[0] if ranks else 0
            case "map":
                return sum(found / rank for found, rank in enumerate(ranks, start=1)), wanted
            case "precision":
                return sum(rank <= cutoff for rank in ranks), cutoff
            case _:  # recall
                return sum(rank <= cutoff for rank in ranks), wanted

    return [min(1.0, got / most) if most else 0.0 for got, most in (fraction(*_parse(name)) for name in names)]


@cache
def _parse(name: str) -> tuple[str, int]:
    kind, _, cutoff = name.partition("@")
    return kind, int(cutoff or 0)


def _dcg(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, start=1))


@cache
def _best_dcg(cutoff: int) -> float:
    return _dcg([1] * cutoff)
