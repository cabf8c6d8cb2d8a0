"""The metrics of judges that are made of parts: a pair's two orders, a panel's members and a cascade's stages."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evalfw.core.records import Judgment, Status
from evalfw.features.gate.settings import GateSettings
from evalfw.pieces.judges.cascade import is_within
from evalfw.pieces.judges.pairwise import TIE
from evalfw.results.analysis import Analysis
from evalfw.results.blocks import Blocks, Cases, Line, Tone, plural
from evalfw.results.browsing.shown import favours_b
from evalfw.results.estimates import Estimates
from evalfw.results.metrics import ABSENT, ERROR, Better, Measurer, Metric, MetricRequest
from evalfw.results.scores import score_of, undecided
from evalfw.results.sections import Answer, Highlight, Place, Question, Section, Selection, View
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate
from evalfw.store import JudgeInfo, Record

type Rule = Callable[[Judgment], float]

_NEEDS = {
    "win_rate": "a pairwise judge",
    "position_consistency": "a pairwise judge",
    "disagreement": "a panel",
    "escalated": "a cascade",
}


class ComposedJudges(Measurer):
    def __init__(self, request: MetricRequest) -> None:
        self._rules = dict(rule for name, info in request.run.scoring_judges.items() for rule in _rules(name, info))
        self.metrics = list(self._rules)

    def measure(self, record: Record) -> list[float]:
        return [rule(record.top(metric.judge)) for metric, rule in self._rules.items()]

    def why_not(self, name: str) -> str | None:
        return _NEEDS.get(name)


def _rules(judge: str, info: JudgeInfo) -> Iterator[tuple[Metric, Rule]]:
    def rate(name: str, title: str, better: Better) -> Metric:
        return Metric(judge, name, better=better, title=title, is_compared=False)

    if info.is_pairwise:
        yield rate("win_rate", "Win rate of A (95% CI)", Better.HIGHER), partial(score_of, info=info)
    if info.kind == "pairwise":
        is_consistent = _of_parts(lambda parts: parts[0].score == parts[1].score)
        yield rate("position_consistency", "Same in both orders", Better.HIGHER), is_consistent
    elif info.kind == "panel":
        is_split = _of_parts(lambda parts: len({part.passed for part in parts}) > 1)
        yield rate("disagreement", "Members disagree", Better.LOWER), is_split
    elif band := info.band:
        yield rate("escalated", "Sent on", Better.LOWER), _of_parts(lambda parts: is_within(parts[0].score, band))


def _of_parts(holds: Callable[[Sequence[Judgment]], bool]) -> Rule:
    def rule(judgment: Judgment) -> float:
        if judgment.status is not Status.SCORED:
            return undecided(judgment)
        parts = [part for part in judgment.parts if not part.is_aside]
        return holds(parts) if parts else ABSENT

    return rule


class Preference(Section):
    place = Place.UNDER_THE_SCORES

    judge: str
    win_rate: Estimate
    """Of A."""
    favours_b: bool
    """Whether B is the later of two runs, so that it is good news when B wins."""
    won_by_a: Selection
    won_by_b: Selection
    has_gate: bool

    @property
    def winner(self) -> str | None:
        if self.win_rate["low"] > TIE:
            return "A"
        return "B" if self.win_rate["high"] < TIE else None

    @property
    def _finding(self) -> str:
        return f"{self.winner} is better" if self.winner else "Cannot tell which is better"

    @property
    def _tone(self) -> Tone:
        if not (self.favours_b and self.winner):
            return ""
        return "good" if self.winner == "B" else "bad"

    @property
    def _cases(self) -> Cases | None:
        """Those that the winner won."""
        if not self.winner:
            return None
        return Cases((self.won_by_a if self.winner == "A" else self.won_by_b).key)

    def blocks(self, view: View) -> Blocks:
        finding = self._finding if self.winner else "it cannot be told which is better"
        yield Line(f"By {self.judge}, {finding}.", self._tone, cases=self._cases)

    def outcome(self) -> str | None:
        return self._finding if self.favours_b and not self.has_gate else None

    def answers(self) -> Iterator[Answer]:
        wins = f"A wins {plural(len(self.won_by_a.records), 'case')} and B wins {len(self.won_by_b.records):,}"
        yield Answer(Question.BETTER, self._finding, f"By {self.judge}, {wins}", self._tone, self._cases)

    def highlights(self) -> Iterator[Highlight]:
        side, rate = "A", self.win_rate
        if self.favours_b:
            side, rate = "B", Estimate(value=1 - rate["value"], low=1 - rate["high"], high=1 - rate["low"])
        yield Highlight(25, f"{side}'s win rate by {self.judge}, with a tie as half a win", ".1%", rate)

    def selections(self) -> list[Selection]:
        return [self.won_by_a, self.won_by_b]


class Preferences(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        has_gate = self.run.section(GateSettings).is_set
        for estimates in summary.all(Estimates):
            for metric, estimate in estimates.found.items():
                if metric.name == "win_rate":
                    yield Preference(metric.judge, estimate, favours_b(self.run), *self._wins(metric), has_gate)

    def _wins(self, win_rate: Metric) -> tuple[Selection, Selection]:
        judge, scores = win_rate.judge, self.reader.measurements.series[win_rate]
        of_a = array("I", (number for number, score in enumerate(scores) if score > TIE))
        of_b = array("I", (number for number, score in enumerate(scores) if ERROR < score < TIE))
        return (
            Selection(f"{judge}:a-wins", f"A wins by {judge}", judge, of_a, is_offered=True),
            Selection(f"{judge}:b-wins", f"B wins by {judge}", judge, of_b, is_offered=True),
        )
