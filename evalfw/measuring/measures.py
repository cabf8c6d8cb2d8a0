"""The value of each measure for one record, by the rules of measurement."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.config.gate import RANKING_MEASURE, GateSettings
from evalfw.core.records import Hit, Judgment
from evalfw.pieces.formats.trec import trec_id
from evalfw.pieces.judges.cascade import is_within
from evalfw.pieces.judges.probes import PREFIX
from evalfw.stats.ranking import NO_GRADE, Grade, measure, measure_names
from evalfw.store import Grading, Record, Run, Store

ABSENT = math.nan
ERROR = -math.inf
"""A judge error. It is left out of every estimate, but a gate takes it as the lowest value."""
QRELS = ""
"""In the place of a judge's name."""
_USUAL_CUTOFF = 10
_LEADING = ("ndcg@10", "ndcg@", "sdcg@10", "sdcg@", "mean")
_OF_PARTS = {"pairwise": "position_consistency", "panel": "disagreement", "cascade": "escalated"}


class Measure(NamedTuple):
    judge: str
    name: str

    def __str__(self) -> str:
        return f"{self.judge} {self.name}".strip()

    @property
    def is_ranking(self) -> bool:
        return bool(RANKING_MEASURE.fullmatch(self.name))


def leading_measure(measures: Sequence[Measure], judge: str) -> Measure | None:
    """The one that says most of which of two systems is better."""
    own = [each for each in measures if each.judge == judge]
    exact = (
        each
        for name in _LEADING
        for each in own
        if each.name == name or (name[-1] == "@" and each.name.startswith(name))
    )
    return next(exact, None)


def counted(values: Iterable[float]) -> Iterator[float | None]:
    return (value if value > ERROR else None for value in values)


def errors_as(lowest: float, values: Iterable[float]) -> Iterator[float | None]:
    return counted(lowest if value == ERROR else value for value in values)


class Measurer:
    def __init__(self, run: Run, store: Store, cutoffs: Sequence[int] = ()) -> None:
        """With `cutoffs`, it is measured as a search at those, whatever its own settings."""
        self._run = run
        self.gate = GateSettings.model_validate(
            run.config["gate"] | {"baseline": run.config["gate"]["baseline"] or None}
        )
        settings, limit = run.config["retrieval"], run.config["target"].get("limit")
        self._min_grade = settings["min_grade"]
        cutoffs = cutoffs or settings["cutoffs"]
        gated = (int(cutoff) for name in self.gate.ranking_names if (cutoff := name.partition("@")[2]))
        self.cutoffs = sorted({*(cutoffs or [min(_USUAL_CUTOFF, limit or _USUAL_CUTOFF)]), *gated})
        has_qrels = bool(run.config["dataset"].get("qrels"))
        self.is_ranking = has_qrels or bool(self.gate.ranking_names or cutoffs) or _has_lists(run, store)
        self._of_qrels = measure_names(self.cutoffs, has_pool=True, has_top_gain=False) if has_qrels else []
        self._of_judges = measure_names(self.cutoffs, has_pool=False, has_top_gain=True) if self.is_ranking else []
        self.bounds = {Measure(QRELS, name): (0.0, 1.0) for name in self._of_qrels}
        for judge, grading in run.judges.items():
            names = ["pass_rate", *filter(None, [_OF_PARTS.get(grading.kind)]), *self._of_judges]
            self.bounds[Measure(judge, "mean")] = grading.low, grading.high
            self.bounds |= {Measure(judge, name): (0.0, 1.0) for name in names}

    def of(self, record: Record) -> list[float]:
        """In the order of `bounds`."""
        values = self._by_qrels(record) if self._of_qrels else []
        for name, grading in self._run.judges.items():
            judgments = record.latest(name)
            top = judgments[0]
            if top.passed is None:
                values += [ERROR if top.status == "judge_error" else ABSENT] * 2
            else:
                values += grading.low if top.score is None else top.score, top.passed
            if grading.kind in _OF_PARTS:
                values.append(_of_parts(top, grading))
            if self._of_judges:
                values += self._by_judge(record, judgments, grading)
        return values

    def _by_qrels(self, record: Record) -> list[float]:
        if record.case.qrels is None or record.trial is None:
            return [ABSENT] * len(self._of_qrels)
        pool = {name: Grade(max(0, grade), grade >= self._min_grade) for name, grade in record.case.qrels.items()}
        return measure(self._of_qrels, in_order([trec_id(hit.id) for hit in hits_of(record)], pool), pool.values())

    def _by_judge(self, record: Record, judgments: list[Judgment], grading: Grading) -> list[float]:
        if (grades := judged_grades(record, judgments, grading)) is None:
            is_skipped = any(judgment.status == "skipped" for judgment in judgments)
            return [ABSENT if is_skipped else ERROR] * len(self._of_judges)
        ranked = in_order([hit.id for hit in hits_of(record)], grades)
        return measure(self._of_judges, ranked, top_gain=grading.high - grading.low)


def hits_of(record: Record) -> list[Hit]:
    return (record.trial and record.trial.output and record.trial.output.hits) or []


def judged_grades(record: Record, judgments: list[Judgment], grading: Grading) -> dict[str, Grade] | None:
    """By document. None if a hit has no verdict, which is not a grade of zero."""
    if any(judgment.passed is None for judgment in judgments):
        return None
    grades: dict[str, Grade] = {}
    for hit, judgment in zip(hits_of(record), judgments, strict=False):
        grades.setdefault(hit.id, Grade((judgment.score or 0) - grading.low, bool(judgment.passed)))
    return grades


def in_order(documents: Iterable[str], grades: Mapping[str, Grade]) -> list[Grade]:
    """A document that is found again gains nothing the second time."""
    unspent = dict(grades)
    return [unspent.pop(document, NO_GRADE) for document in documents]


def _of_parts(judgment: Judgment, grading: Grading) -> float:
    parts = [part for part in judgment.parts if not str(part.part).startswith(PREFIX)]
    if judgment.status != "scored" or not parts:
        return ERROR if judgment.status == "judge_error" else ABSENT
    if grading.band:
        return is_within(parts[0].score, grading.band)
    if grading.kind == "pairwise":
        return parts[0].score == parts[1].score
    return len({part.passed for part in parts}) > 1


def _has_lists(run: Run, store: Store) -> bool:
    """Whether the target is a search that gives more than a top hit."""
    target = run.config["target"]
    if "limit" in target or target["type"] == "recorded":
        return (target.get("limit", 1) or math.inf) > 1
    for record in store.records(run):
        if (output := record.trial and record.trial.output) and (output.hits is None or len(output.hits) > 1):
            return output.hits is not None
    return False
