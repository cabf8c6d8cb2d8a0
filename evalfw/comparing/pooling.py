"""nDCG, MAP and recall from a judge's grades, against all the documents that any of the compared runs found."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from evalfw.comparing.scorecard import Scorecard
from evalfw.measuring.measures import Measure, in_order
from evalfw.stats.ranking import NEEDING_A_POOL, Grade, measure, measure_names


def add_pooled_measures(cards: Sequence[Scorecard], judge: str) -> list[Measure]:
    """None where the runs all found the same documents: such a pool is one run's hits, and would flatter it."""
    pools: defaultdict[tuple[str, str], dict[str, Grade]] = defaultdict(dict)
    found: list[set[tuple[str, str]]] = []
    for card in cards:
        found.append(set())
        for name, case in card.cases.items():
            pool = pools[name, case.content]
            for document, *grade in (hit for hits in case.hits.get(judge, ()) for hit in hits):
                pool[document] = max(Grade(*grade), pool.get(document, Grade(*grade)))  # type: ignore[arg-type]
                found[-1].add((name, document))
    if not all(any(judge in case.hits for case in card.cases.values()) for card in cards) or all(
        each == found[0] for each in found
    ):
        return []
    cutoffs = sorted({cutoff for card in cards for cutoff in card.cutoffs})
    names = [
        name for name in measure_names(cutoffs, has_pool=True, has_top_gain=False) if name.startswith(NEEDING_A_POOL)
    ]
    added = [Measure(judge, name) for name in names]
    for card in cards:
        card.measures[:0] = added
        for name, case in card.cases.items():
            repeats = []
            for hits in case.hits.get(judge, ()):
                grades = {document: Grade(gain, is_relevant) for document, gain, is_relevant in hits}
                repeats.append(
                    measure(names, in_order([hit[0] for hit in hits], grades), pools[name, case.content].values())
                )
            case.values[:0] = map(fmean, zip(*repeats, strict=True)) if repeats else [None] * len(names)
    return added
