"""Measures several runs' rankings by one set of grades, since each run may have grades that the others lack."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from evalfw.core.label_scale import LabelScale
from evalfw.features.comparison.scorecard import GradedRankings, Scorecard
from evalfw.features.ranking.metrics import QRELS, is_ranking, measure_by_grades
from evalfw.results.metrics import Metric


def regrade(cards: Sequence[Scorecard]) -> list[Metric]:
    """Where two differ on a document, the later card's grade counts. Gives the metrics, if any value may have moved."""
    if not all(QRELS in card.sources for card in cards):
        return []
    scale = qrels_scale(cards[-1])
    # Grades on another scale than the last card's are set aside.
    lenders = [card for card in cards if qrels_scale(card) == scale]
    numbers = [_numbers_of_metrics(card) for card in cards]
    has_changed = False
    for case_id, last in cards[-1].cases.items():
        if last.graded is None:
            continue
        grades = _united([graded for card in lenders if (graded := _same_query(card, case_id, last.asked))])
        for card, number_of in zip(cards, numbers, strict=True):
            graded = _same_query(card, case_id, last.asked)
            if graded and graded.rankings and graded.grades != grades:
                values = mean_measures(list(number_of), graded.rankings, grades, scale)
                for number, value in zip(number_of.values(), values, strict=True):
                    card.cases[case_id].values[number] = value
                graded.qrels, graded.filled, has_changed = grades, {}, True
    return [cards[-1].metrics[number] for number in numbers[-1].values()] if has_changed else []


def qrels_scale(card: Scorecard) -> LabelScale:
    source = card.sources[QRELS]
    return LabelScale(source.low, source.high, source.threshold)


def mean_measures(
    names: Sequence[str], rankings: Sequence[Sequence[str]], grades: Mapping[str, float], scale: LabelScale
) -> list[float]:
    """Rounded as a scorecard's own values are, so that the same ranking ties."""
    repeats = [measure_by_grades(names, ranking, grades, scale) for ranking in rankings]
    return [round(fmean(values), 6) for values in zip(*repeats, strict=True)]


def _numbers_of_metrics(card: Scorecard) -> dict[str, int]:
    return {
        each.name: number for number, each in enumerate(card.metrics) if each.judge == QRELS and is_ranking(each.name)
    }


def _same_query(card: Scorecard, case_id: str, asked: str) -> GradedRankings | None:
    case = card.cases.get(case_id)
    return case.graded if case and case.asked == asked else None


def _united(sides: Sequence[GradedRankings]) -> dict[str, float]:
    """One run's qrels, which people may have corrected, outrank what a judge filled in for another."""
    grades: dict[str, float] = {}
    for side in sides:
        grades |= side.filled
    for side in sides:
        grades |= {document: grade for document, grade in side.qrels.items() if document not in side.filled}
    return grades
