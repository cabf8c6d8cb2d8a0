"""nDCG, MAP and recall from a judge's grades, against all the documents that any of the compared runs found."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from evalfw.features.comparison.case_table import Hits
from evalfw.features.comparison.regrading import regrade
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.ranking.metrics import QRELS, cutoffs_in, in_order, ranking_metric
from evalfw.results.metrics import ABSENT, Metric
from evalfw.stats.ranking import NEEDING_A_POOL, Grade, measure, measure_names


def add_pooled_metrics(cards: Sequence[Scorecard], judge: str) -> list[Metric]:
    """Adds none where the runs all found the same documents: such a pool is one run's hits, and would flatter it."""
    if judge == QRELS:
        return regrade(cards)
    if not all(any(judge in case.hits for case in card.cases.details.values()) for card in cards):
        return []
    found = [_documents(card, judge) for card in cards]
    if all(each == found[0] for each in found):
        return []
    pools = _pools(cards, judge)
    cutoffs = cutoffs_in(metric.name for card in cards for metric in card.metrics)
    all_names = measure_names(cutoffs, has_pool=True, has_top_gain=False)
    names = [name for name in all_names if name.startswith(NEEDING_A_POOL)]
    added = [ranking_metric(judge, name) for name in names]
    for card in cards:
        columns = [array("d") for _ in names]
        for number, case_id in enumerate(card.cases.ids):
            pool = pools[case_id, card.cases.asked(number)].values()
            found_hits = card.cases.details_of(case_id).hits.get(judge, ())
            repeats = [measure(names, _ranked(hits), pool) for hits in found_hits]
            for place, column in enumerate(columns):
                column.append(fmean([values[place] for values in repeats]) if repeats else ABSENT)
        card.metrics[:0] = added
        card.cases.values[:0] = columns
    return added


def _documents(card: Scorecard, judge: str) -> set[tuple[str, str]]:
    return {
        (case_id, document)
        for case_id, case in card.cases.details.items()
        for hits in case.hits.get(judge, ())
        for document, _, _ in hits
    }


def _pools(cards: Sequence[Scorecard], judge: str) -> defaultdict[tuple[str, str], dict[str, Grade]]:
    """For each case's id and content, the highest grade of each document."""
    pools: defaultdict[tuple[str, str], dict[str, Grade]] = defaultdict(dict)
    for card in cards:
        for number, case_id in enumerate(card.cases.ids):
            case, pool = card.cases.details_of(case_id), pools[case_id, card.cases.asked(number)]
            for document, gain, is_relevant in (hit for hits in case.hits.get(judge, ()) for hit in hits):
                grade = Grade(gain, is_relevant)
                pool[document] = max(grade, pool.get(document, grade))
    return pools


def _ranked(hits: Hits) -> list[Grade]:
    grades = {document: Grade(gain, is_relevant) for document, gain, is_relevant in hits}
    return in_order([document for document, _, _ in hits], grades)
