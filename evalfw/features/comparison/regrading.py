"""Measures several runs' rankings by one set of grades, since each run may have grades that the others lack."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from evalfw.core.label_scale import LabelScale
from evalfw.features.comparison.case_table import GradedRankings
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.ranking.metrics import QRELS, is_ranking, measure_by_grades
from evalfw.results.metrics import Metric


def regrade(cards: Sequence[Scorecard]) -> list[Metric]:
    """Where people's grades differ, the later card's count. Gives the metrics, if any value may have moved."""
    if not all(QRELS in card.sources for card in cards):
        return []
    scale = qrels_scale(cards[-1])
    # Grades on another scale than the last card's are set aside.
    lenders = [card for card in cards if qrels_scale(card) == scale]
    numbers = [_numbers_of_metrics(card) for card in cards]
    numbers_of_cases = [card.cases.numbers() for card in cards]
    has_changed = False
    for case_id, last in cards[-1].cases.details.items():
        if last.graded is None:
            continue
        known = _Known([graded for card in lenders if (graded := _same_query(card, case_id, last.graded.asked))])
        for card, number_of, number_of_case in zip(cards, numbers, numbers_of_cases, strict=True):
            if (graded := _same_query(card, case_id, last.graded.asked)) is None or not graded.rankings:
                continue
            grades = known.grades_for(graded) if any(card is each for each in lenders) else known.best
            if graded.grades != grades or grades != known.best:
                values = mean_measures(list(number_of), graded.rankings, grades, scale, known.best)
                for number, value in zip(number_of.values(), values, strict=True):
                    card.cases.values[number][number_of_case[case_id]] = value
                graded.grades = grades
                graded.by_judge = [document for document in grades if document not in known.by_people]
                has_changed = True
    return [cards[-1].metrics[number] for number in numbers[-1].values()] if has_changed else []


def qrels_scale(card: Scorecard) -> LabelScale:
    source = card.sources[QRELS]
    return LabelScale(source.low, source.high, source.threshold)


def mean_measures(
    names: Sequence[str],
    rankings: Sequence[Sequence[str]],
    grades: Mapping[str, float],
    scale: LabelScale,
    best: Mapping[str, float] | None = None,
) -> list[float]:
    """Rounded as a scorecard's own values are, so that the same ranking ties."""
    repeats = [measure_by_grades(names, ranking, grades, scale, best) for ranking in rankings]
    return [round(fmean(values), 6) for values in zip(*repeats, strict=True)]


def _numbers_of_metrics(card: Scorecard) -> dict[str, int]:
    return {
        each.name: number for number, each in enumerate(card.metrics) if each.judge == QRELS and is_ranking(each.name)
    }


def _same_query(card: Scorecard, case_id: str, asked: str) -> GradedRankings | None:
    graded = card.cases.details_of(case_id).graded
    return graded if graded and graded.asked == asked else None


class _Known:
    """All the grades of one query's documents."""

    def __init__(self, sides: Sequence[GradedRankings]) -> None:
        self.by_people: dict[str, float] = {}
        by_judge: dict[str, float] = {}
        for side in sides:
            judged = set(side.by_judge)
            for document, grade in side.grades.items():
                if document in judged:
                    by_judge[document] = max(grade, by_judge.get(document, grade))
                else:
                    self.by_people[document] = grade
        self.best = by_judge | self.by_people

    def grades_for(self, side: GradedRankings) -> dict[str, float]:
        """A judge's grade is of the text that this side found, which may not be the text that another found."""
        return self.best | {document: side.grades[document] for document in side.by_judge} | self.by_people
