"""What a difference by the qrels would be if the hits that they lack were not all useless."""

from collections.abc import Iterator
from typing import NamedTuple

from evalfw.features.comparison.case_table import CaseDetails
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.regrading import mean_measures, qrels_scale
from evalfw.features.ranking.metrics import QRELS
from evalfw.pieces.formats.trec import trec_id
from evalfw.results.metrics import Metric
from evalfw.results.reducers import Pair


class UnjudgedShares(NamedTuple):
    a: float
    b: float


def unjudged_shares(pairing: Pairing) -> UnjudgedShares:
    shares = []
    for card in (pairing.a, pairing.b):
        hits = unjudged = 0
        for name in pairing.ids:
            if (graded := pairing.b.cases.details_of(name).graded) and (grades := graded.grades):
                documents = [document for ranking in rankings_of(card.cases.details_of(name)) for document in ranking]
                hits += len(documents)
                unjudged += sum(document not in grades for document in documents)
        shares.append(unjudged / max(1, hits))
    return UnjudgedShares(*shares)


def shared_judge(pairing: Pairing) -> str | None:
    """One that graded the hits of both sides."""
    judges = (name for name in pairing.b.sources if name != QRELS and name not in pairing.not_compared)
    in_a = pairing.a.cases.details.values()
    return next((name for name in judges if any(name in case.hits for case in in_a)), None)


def pairs_if_relevant(
    pairing: Pairing, metric: Metric, *, judge: str | None = None, favours_b: bool = True
) -> list[Pair]:
    """With the top grade for each unjudged hit that `judge` passes or, with no judge, that one side ranks higher."""
    scale, pairs = qrels_scale(pairing.b), list(pairing.pairs(metric))
    for number, (name, pair) in enumerate(zip(pairing.ids, pairs, strict=True)):
        then, now = pairing.a.cases.details_of(name), pairing.b.cases.details_of(name)
        if pair is None or now.graded is None or not now.graded.rankings:
            continue
        if judge:
            relevant = [*_passed(then, judge), *_passed(now, judge)]
        else:
            relevant = list(_ranked_higher(now, then) if favours_b else _ranked_higher(then, now))
        assumed = dict.fromkeys(relevant, scale.high)
        then_grades, now_grades = assumed | (then.graded or now.graded).grades, assumed | now.graded.grades
        best = {document: max(grade, then_grades.get(document, grade)) for document, grade in now_grades.items()}
        [after] = mean_measures([metric.name], now.graded.rankings, now_grades, scale, best)
        before = pair[0]
        if rankings := rankings_of(then):
            [before] = mean_measures([metric.name], rankings, then_grades, scale, best)
        pairs[number] = before, after
    return pairs


def rankings_of(case: CaseDetails) -> list[list[str]]:
    """A baseline of version 0.1.0 has them only beside a judge's grades."""
    if case.graded:
        return case.graded.rankings
    repeats = next(iter(case.hits.values()), [])
    return [[trec_id(document) for document, _, _ in hits] for hits in repeats]


def _passed(case: CaseDetails, judge: str) -> Iterator[str]:
    return (trec_id(document) for hits in case.hits.get(judge, ()) for document, _, is_relevant in hits if is_relevant)


def _ranked_higher(case: CaseDetails, other: CaseDetails) -> Iterator[str]:
    others_ranks = {document: rank for ranking in rankings_of(other) for rank, document in enumerate(ranking)}
    for ranking in rankings_of(case):
        yield from (
            document for rank, document in enumerate(ranking) if rank < others_ranks.get(document, len(ranking))
        )
