"""What became of each judge's cases: its counts, errors, worst cases and spending."""

import bisect
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from evalfw.core.records import Judgment, Status
from evalfw.core.text import as_text, digest
from evalfw.pieces.judges.pairwise import TIE
from evalfw.results.blocks import Cases, Cell, Line, Tone, clip, dollars
from evalfw.results.browsing.shown import LARGEST_WHOLE_CASE, shortened
from evalfw.results.metrics import ERROR
from evalfw.results.sections import Chart, Column, Json, JudgeCell, Section, Selection, View, as_json, merged, of_judge
from evalfw.results.spending import CallCounter, Latency, Spending
from evalfw.results.spots import Spots, commonest
from evalfw.store import JudgeInfo, Record, Store

WIDTH = 100
_WORST_KEPT = 5
_CAUSES_KEPT = 3
_BINS = 10
_TITLES = {
    Status.SCORED: "Scored by",
    Status.JUDGE_ERROR: "Errors of",
    Status.TARGET_ERROR: "Target errors, which fail",
    Status.SKIPPED: "Skipped by",
    Status.NOT_APPLICABLE: "Not applicable to",
}


class ScoredCase(NamedTuple):
    id: str
    input: Any
    output: Any
    score: float | None
    grade: str | None
    reasoning: str | None

    @property
    def score_text(self) -> str:
        return self.grade or ("nothing" if self.score is None else f"{round(self.score, 2):g}")

    def json(self) -> Json:
        return {name: value for name, value in self._asdict().items() if name != "grade" or value is not None}

    def lines(self, remark: str = "") -> Iterator[Line]:
        finding = f"{clip(self.id, 40)} scored {self.score_text}{remark}"
        reason = clip(self.reasoning or "", 3 * WIDTH)
        yield Line(f"{finding}: {reason}" if reason else finding, "bad", 1)
        if self.input is not None:
            yield Line(f"input:  {clip(as_text(self.input), WIDTH)}", depth=2)
        if self.input is not None or self.output is not None:
            yield Line(f"output: {clip(as_text(self.output), WIDTH)}", depth=2)


def scored_case(record: Record, judgment: Judgment) -> ScoredCase:
    output = record.hits[0].fields if record.hits else record.output and record.output.value
    return ScoredCase(record.case.id, record.case.input, output, judgment.score, judgment.grade, judgment.reasoning)


class Cause(NamedTuple):
    status: Status
    error: str
    results: Selection

    @property
    def times(self) -> int:
        return len(self.results.records)

    def json(self) -> Json:
        return {"status": self.status.value, "error": self.error, "count": self.times}


class Bin(NamedTuple):
    name: str
    low: float
    high: float
    records: Sequence[int]
    passed: int

    def json(self) -> Json:
        return {"name": self.name, "low": self.low, "high": self.high, "count": len(self.records)}


class JudgeSummary(Section):
    name: str
    info: JudgeInfo
    favours_b: bool
    """Whether, of a pair, it is good news when B wins."""
    by_status: Mapping[Status, Selection]
    passed: int
    any_errors: Selection
    """The cases that have a judge's error, on any hit."""
    lower_hit_errors: Selection
    distribution: Sequence[Bin]
    worst: Sequence[ScoredCase]
    causes: Sequence[Cause]
    spending: Spending
    usd_per_1000: float | None
    answered_by: Mapping[str, int]
    latency: Latency | None
    instructions: str | None

    @property
    def statuses(self) -> Counter[Status]:
        return Counter({status: len(results.records) for status, results in self.by_status.items()})

    @property
    def with_errors(self) -> int:
        return len(self.any_errors.records)

    @property
    def scored(self) -> int:
        return self.statuses[Status.SCORED]

    @property
    def not_applicable(self) -> int:
        return self.statuses[Status.NOT_APPLICABLE]

    @property
    def applicable(self) -> int:
        return self.statuses.total() - self.not_applicable

    @property
    def had_nothing_to_decide(self) -> bool:
        """Whether every output that it gave its word on was not applicable."""
        return bool(self.not_applicable) and not self.scored and not self.info.is_partial

    @property
    def errors(self) -> int:
        return self.statuses[Status.JUDGE_ERROR]

    def json(self) -> Json:
        info = self.info
        own = of_judge(
            self.name,
            scored=self.scored,
            errors=self.errors,
            lower_hit_errors=len(self.lower_hit_errors.records) or None,
            target_errors=self.statuses[Status.TARGET_ERROR],
            skipped=self.statuses[Status.SKIPPED],
            not_applicable=self.not_applicable or None,
            passed=self.passed,
            distribution=[each.json() for each in self.distribution],
            type=info.kind,
            scale=[info.low, info.high],
            threshold=info.threshold,
            model=info.model,
            fingerprint=info.fingerprint,
            usd_per_1000=self.usd_per_1000,
            answered_by=dict(self.answered_by) or None,
            latency_s=as_json(self.latency),
            worst=[case.json() for case in self.worst],
            causes=[cause.json() for cause in self.causes],
            instructions=self.instructions,
        )
        return merged([own, {"judges": {self.name: self.spending.json()}}]) if info.model else own

    def cells(self) -> Iterator[JudgeCell]:
        info = self.info
        scale = "A, B or tie" if info.is_pairwise else f"{info.low:g} to {info.high:g}, pass at {info.threshold:.3g}"
        latency = f"{self.latency.median:.2f} s" if self.latency else "-"
        count = View().size_of
        by_status = self.by_status
        cells: dict[Column, Cell] = {
            Column(0, "Scale"): scale,
            Column(1, "Scored"): count(by_status[Status.SCORED]),
            Column(2, "Errors"): count(by_status[Status.JUDGE_ERROR]),
            Column(90, "Cost", is_for_sweeps=True): dollars(self.spending.cost_usd).removeprefix("cost "),
            Column(91, "Latency", is_for_sweeps=True): latency,
        }
        not_applicable = "Hits not asked about" if info.is_partial else "Not applicable"
        rare = {
            Column(3, "Lower-hit errors", "0"): self.lower_hit_errors,
            Column(4, "Target errors", "0"): by_status[Status.TARGET_ERROR],
            Column(5, "Skipped", "0"): by_status[Status.SKIPPED],
            Column(6, not_applicable, "0"): by_status[Status.NOT_APPLICABLE],
        }
        cells |= {column: count(results) for column, results in rare.items() if results.records}
        return (JudgeCell(self.name, column, value) for column, value in cells.items())

    def notes(self) -> Iterator[str]:
        if self.had_nothing_to_decide:
            yield f"{self.name} scored nothing, as no case was applicable."

    def selections(self) -> Iterator[Selection]:
        yield from (*self.by_status.values(), self.any_errors, self.lower_hit_errors)
        yield from (cause.results for cause in self.causes)
        yield from map(self._selection_of, self.distribution)

    def charts(self) -> Iterator[Chart]:
        if any(each.records for each in self.distribution):
            bins = [
                each.json() | {"tone": self._tone_of(each), "cases": as_json(Cases(self._selection_of(each).key))}
                for each in self.distribution
            ]
            yield Chart("histogram", f"Scores of {self.name}", {"bins": bins})

    def _selection_of(self, scores: Bin) -> Selection:
        name = scores.name if scores.low == scores.high else f"{scores.low:g} to {scores.high:g}"
        return Selection(f"{self.name}:score:{scores.name}", f"Scored {name} by {self.name}", self.name, scores.records)

    def _tone_of(self, scores: Bin) -> Tone:
        if self.info.is_pairwise:
            if scores.low == TIE:
                return ""
            b_wins = scores.low < TIE
            return "good" if b_wins == self.favours_b else "bad"
        if scores.passed == len(scores.records):
            return "good"
        return "note" if scores.passed else "bad"


class JudgeCounter:
    def __init__(self, name: str, info: JudgeInfo, *, favours_b: bool) -> None:
        self._name = name
        self._info = info
        self._favours_b = favours_b and info.is_pairwise
        self.calls = CallCounter()
        self._by_status = {status: Spots() for status in Status}
        self._passed = 0
        self._any_errors = Spots()
        self._lower_hit_errors = Spots()
        self._causes: defaultdict[tuple[Status, str], Spots] = defaultdict(Spots)
        self._worst: list[ScoredCase] = []

    def add(self, number: int, record: Record, judgments: Sequence[Judgment]) -> None:
        """A case counts once, by its top hit. Of a judge that is asked about only some hits, each hit counts."""
        first_rank = 1 if record.hits else 0
        for rank, judgment in enumerate(judgments, first_rank):
            if judgment.error and judgment.status.is_error:
                self._causes[judgment.status, judgment.error].add(number, rank)
            if self._info.is_partial:
                self._count(number, rank, [judgment])
        if not self._info.is_partial:
            self._count(number, 0, judgments)
            self._keep_if_worst(record, judgments[0])

    def _count(self, number: int, rank: int, judgments: Sequence[Judgment]) -> None:
        top = judgments[0]
        self._by_status[top.status].add(number, rank)
        if any(each.status is Status.JUDGE_ERROR for each in judgments):
            self._any_errors.add(number, rank)
            if top.status is not Status.JUDGE_ERROR:
                self._lower_hit_errors.add(number, rank)
        if top.passed:
            self._passed += 1

    def summary(self, scores: Sequence[float], store: Store) -> JudgeSummary:
        name = self._name
        calls = self.calls
        usd_per_1000 = None
        if self._info.model and calls.price_usd is not None:
            usd_per_1000 = 1000 * calls.price_usd / max(1, len(self._by_status[Status.SCORED]))
        return JudgeSummary(
            name=name,
            info=self._info,
            favours_b=self._favours_b,
            by_status={
                status: spots.selection(f"{name}:{status}", f"{_TITLES[status]} {name}", name)
                for status, spots in self._by_status.items()
            },
            passed=self._passed,
            any_errors=self._any_errors.selection(f"{name}:errors", f"Any error of {name}", name, is_offered=True),
            lower_hit_errors=self._lower_hit_errors.selection(
                f"{name}:lower-hit-errors", f"Errors of {name} below the top hit", name
            ),
            distribution=_distribution(scores, self._info),
            worst=self._worst,
            causes=self._commonest_causes(),
            spending=calls.spending() if self._info.model else Spending(),
            usd_per_1000=usd_per_1000,
            answered_by=calls.answered_by,
            latency=Latency.of(calls.seconds),
            instructions=store.text(calls.instructions) if calls.instructions else None,
        )

    def _commonest_causes(self) -> list[Cause]:
        name = self._name
        causes = []
        for (status, error), spots in commonest(self._causes, _CAUSES_KEPT):
            key = f"{name}:{status}:{digest(error)[:8]}"
            causes.append(Cause(status, error, spots.selection(key, f"{name}: {clip(error, 60)}", name)))
        return causes

    def _keep_if_worst(self, record: Record, top: Judgment) -> None:
        if top.score is None:
            return
        is_bad = top.score > TIE if self._favours_b else not top.passed
        if is_bad and self._is_among_worst(record.case.id, top.score):
            case = scored_case(record, top)
            if self._favours_b:  # It is B's output that lost.
                case = case._replace(output=record.case.output_b)
            if record.case_bytes > LARGEST_WHOLE_CASE:
                case = case._replace(input=shortened(case.input), output=shortened(case.output))
            bisect.insort(self._worst, case, key=lambda case: self._merit(case.score))
            del self._worst[_WORST_KEPT:]

    def _is_among_worst(self, case_id: str, score: float) -> bool:
        has_room = len(self._worst) < _WORST_KEPT or self._merit(score) < self._merit(self._worst[-1].score)
        return has_room and all(kept.id != case_id for kept in self._worst)

    def _merit(self, score: float | None) -> float:
        score = score or 0
        return -score if self._favours_b else score


def _distribution(scores: Sequence[float], info: JudgeInfo) -> list[Bin]:
    """The records at each level or, where scores fall between levels, in each tenth of the scale."""
    distinct = {score for score in scores if score > ERROR}
    names = {value: name for name, value in info.levels.items()} or {info.low: "", info.high: ""}
    if distinct <= names.keys() and len(names) <= _BINS + 1:
        ranges = [(name or f"{value:g}", value, value) for value, name in names.items()]
        bin_of = {value: number for number, value in enumerate(names)}
    else:
        edges = [round(info.low + info.span * number / _BINS, 9) for number in range(_BINS + 1)]
        ranges = [(f"{low:g}+", low, high) for low, high in pairwise(edges)]
        bin_of = {score: bisect.bisect(edges[1:-1], score) for score in distinct}
    records = [array("I") for _ in ranges]
    for number, score in enumerate(scores):
        if score > ERROR:
            records[bin_of[score]].append(number)
    passes = [sum(scores[number] >= info.threshold for number in own) for own in records]
    return [Bin(*each, own, passed) for each, own, passed in zip(ranges, records, passes, strict=True)]
