"""Weaviate's two ways to make one ranking of a keyword one and a vector one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalfw_local.ranking import Fusion

_RANK_OFFSET = 60
"""The constant of reciprocal rank fusion."""

Ranking = list[tuple[int, float]]
"""Documents' numbers with their scores, best first."""


def best(scores: NDArray[np.floating[Any]], limit: int, floor: float = -np.inf) -> Ranking:
    """The highest scores above `floor`. Equal ones keep the documents' order."""
    cut = np.partition(scores, -limit)[-limit] if limit < len(scores) else floor
    candidates = np.flatnonzero(scores >= cut if cut > floor else scores > floor)
    chosen = candidates[np.argsort(-scores[candidates], kind="stable")[:limit]]
    return list(zip(chosen.tolist(), scores[chosen].tolist(), strict=True))


def fuse(sides: Sequence[tuple[float, Ranking]], fusion: Fusion) -> Ranking:
    """`sides` holds each ranking with its weight. A tie goes to the higher raw score on the first side with one."""
    fused: defaultdict[int, float] = defaultdict(float)
    raw: dict[int, float] = {}
    for weight, ranking in sides:
        for rank, (document, score) in enumerate(ranking):
            raw.setdefault(document, score)
            if fusion == "ranked":
                fused[document] += weight / (_RANK_OFFSET + rank)
            else:
                highest, lowest = ranking[0][1], ranking[-1][1]
                fused[document] += weight * ((score - lowest) / (highest - lowest) if highest > lowest else 1)
    return sorted(fused.items(), key=lambda item: (-round(item[1], 7), -raw[item[0]], item[0]))
