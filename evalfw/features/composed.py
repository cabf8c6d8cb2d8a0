"""The metrics of judges that are made of parts: a pair's two orders, a panel's members and a cascade's stages."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from evalfw.core.records import Judgment, Status
from evalfw.pieces.judges.cascade import is_within
from evalfw.results.analysis import Analysis
from evalfw.results.blocks import Blocks, Line
from evalfw.results.estimates import Estimates
from evalfw.results.metrics import ABSENT, Better, Measurer, Metric, MetricRequest
from evalfw.results.scores import score_of, undecided
from evalfw.results.sections import Place, Section, View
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

    def blocks(self, view: View) -> Blocks:
        if self.win_rate["low"] > 0.5:
            yield Line(f"By {self.judge}, A is better.")
        elif self.win_rate["high"] < 0.5:
            yield Line(f"By {self.judge}, B is better.")
        else:
            yield Line(f"By {self.judge}, it cannot be told which is better.")


class Preferences(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        for estimates in summary.all(Estimates):
            for metric, estimate in estimates.found.items():
                if metric.name == "win_rate":
                    yield Preference(metric.judge, estimate)
