"""Each query's nDCG and its kin, by the qrels and by each judge's grades."""

import re
from collections.abc import Iterable, Mapping, Sequence

from evalfw.core.label_scale import LabelScale
from evalfw.core.records import Status
from evalfw.features.ranking.grading import Grading, ranking_of
from evalfw.features.ranking.matching_ids import find_mismatch
from evalfw.features.ranking.settings import DEEPEST_CUTOFF, RetrievalSettings
from evalfw.results.metrics import ABSENT, ERROR, RUN, Measurer, Metric, MetricRequest
from evalfw.stats.ranking import NEEDING_A_POOL, NO_GRADE, Grade, measure, measure_names
from evalfw.store import JudgeInfo, Record, Run, Store

QRELS = RUN
"""In the place of a judge's name."""
_NAME = re.compile(rf"mrr|map|(?:ndcg|sdcg|precision|recall)@([1-9]\d{{0,3}}|{DEEPEST_CUTOFF})")
USUAL_CUTOFF = 10
_PRIORITIES = {"ndcg@10": 1, "ndcg": 2, "sdcg@10": 3, "sdcg": 4}


def grader_name(grader: str) -> str:
    """The name of a judge, or of the qrels, in a table or in JSON."""
    return "qrels" if grader == QRELS else grader


def grader_in_words(grader: str) -> str:
    return "the qrels" if grader == QRELS else grader


def is_ranking(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def cutoffs_in(names: Iterable[str]) -> list[int]:
    return sorted({int(found[1]) for name in names if (found := _NAME.fullmatch(name)) and found[1]})


def ranking_metric(judge: str, name: str, *, is_runs_own: bool = False) -> Metric:
    """The run's own `retrieval` is by the qrels or, with none, by its first judge."""
    places: list[tuple[str, ...]] = [("judges", judge, "retrieval")] if judge != QRELS else []
    if is_runs_own:
        places.append(("retrieval",))
    priority = _PRIORITIES.get(name) or _PRIORITIES.get(name.partition("@")[0])
    return Metric(judge, name, form=".3f", places=tuple(places), priority=priority, is_compared_by_slice=bool(priority))


class RankingMetrics(Measurer):
    def __init__(self, request: MetricRequest) -> None:
        run = request.run
        settings, target = run.section(RetrievalSettings), run.settings.target
        self._judges = run.scoring_judges
        self.grading = Grading(run)
        chosen = cutoffs_in(request.like) or settings.cutoffs
        usual = min(USUAL_CUTOFF, target.most_hits or USUAL_CUTOFF)
        self.cutoffs = sorted({*(chosen or [usual]), *cutoffs_in(request.required)})

        has_qrels = bool(run.settings.dataset.qrels)
        self.mismatch = find_mismatch(run, request.store) if has_qrels and run.status != "running" else None
        is_asked_for = bool(chosen) or any(map(is_ranking, request.required))
        self.is_search = has_qrels or is_asked_for or _gives_lists(run, request.store)
        self._of_qrels = (
            measure_names(self.cutoffs, has_pool=True, has_top_gain=bool(settings.fill)) if has_qrels else []
        )
        self._of_judges = measure_names(self.cutoffs, has_pool=False, has_top_gain=True) if self.is_search else []
        names = {QRELS: self._of_qrels} | dict.fromkeys(self._judges, self._of_judges)
        self.graders = [grader for grader in names if names[grader]]
        self.metrics = [
            ranking_metric(grader, name, is_runs_own=grader == self.graders[0])
            for grader in self.graders
            for name in names[grader]
        ]

    def measure(self, record: Record) -> list[float]:
        values = self._by_qrels(record) if self._of_qrels else []
        for name, info in self._judges.items():
            values += self._by_judge(record, name, info)
        return values

    def why_not(self, name: str) -> str | None:
        if is_ranking(name) and name.startswith(NEEDING_A_POOL):
            return (
                "dataset.qrels: a run's own hits cannot show what it missed. "
                "A judge's grades give sdcg@K, precision@K and mrr"
            )
        return None

    def _by_qrels(self, record: Record) -> list[float]:
        grading = self.grading
        if not grading.covers(record) or (self.mismatch and self.mismatch.is_error):
            return [ABSENT] * len(self._of_qrels)
        if (filled := grading.filled(record)) is None:
            return [ERROR if record.is_judged_by(str(grading.fill)) else ABSENT] * len(self._of_qrels)
        return measure_by_grades(self._of_qrels, ranking_of(record), (record.case.qrels or {}) | filled, grading.scale)

    def _by_judge(self, record: Record, judge: str, info: JudgeInfo) -> list[float]:
        if self._of_qrels and record.output and record.output.hits is None:  # It judged an answer, and no ranking.
            return [ABSENT] * len(self._of_judges)
        if (grades := judged_grades(record, judge, info)) is None:
            return [ERROR if record.is_judged_by(judge) else ABSENT] * len(self._of_judges)
        return measure(self._of_judges, in_order([hit.id for hit in record.hits], grades), top_gain=info.span)


def measure_by_grades(
    names: Sequence[str],
    ranking: Iterable[str],
    grades: Mapping[str, float],
    scale: LabelScale,
    best: Mapping[str, float] | None = None,
) -> list[float]:
    """The ideal ranking is made of `best`, where a document had a higher grade in another version of its text."""
    relevant_from = scale.high if scale.threshold is None else scale.threshold

    def gains(of: Mapping[str, float]) -> dict[str, Grade]:
        return {name: Grade(max(0, grade - scale.low), grade >= relevant_from) for name, grade in of.items()}

    own = gains(grades)
    pool = own if best is None else gains(best)
    return measure(names, in_order(ranking, own), pool.values(), top_gain=scale.high - scale.low)


def judged_grades(record: Record, judge: str, info: JudgeInfo) -> dict[str, Grade] | None:
    """By document. None if a hit has no verdict, which is not a grade of zero."""
    grades: dict[str, Grade] = {}
    for judgment in record.latest(judge):
        if not judgment.status.is_decided:
            return None
        if judgment.status is Status.SCORED and judgment.part is not None:
            grades.setdefault(judgment.part, Grade((judgment.score or 0) - info.low, bool(judgment.passed)))
    return grades


def in_order(documents: Iterable[str], grades: Mapping[str, Grade]) -> list[Grade]:
    """A document that is found again gains nothing the second time."""
    unspent = dict(grades)
    return [unspent.pop(document, NO_GRADE) for document in documents]


def _gives_lists(run: Run, store: Store) -> bool:
    """Whether the target is a search that gives more than a top hit."""
    target = run.settings.target
    if target.has_limit:
        return target.most_hits != 1
    if not target.is_live:
        return False
    for record in store.records(run):
        if record.output and record.output.hits is None:
            return False
        if len(record.hits) > 1:
            return True
    return False
