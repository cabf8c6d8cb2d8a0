"""The metrics that every judge has."""

from collections.abc import Sequence

from evalfw.core.records import Judgment, Status
from evalfw.results.metrics import ABSENT, ERROR, Better, Measurer, Metric, MetricRequest
from evalfw.store import JudgeInfo, Record

MEAN_PRIORITY = 100
ABSTENTION_RATE = "abstention_rate"


def mean_score(judge: str, bounds: tuple[float, float], title: str | None = None) -> Metric:
    return Metric(judge, "mean", bounds, form=".2f", title=title, is_held_to_baseline=True, priority=MEAN_PRIORITY)


def pass_rate(judge: str, title: str | None = None) -> Metric:
    return Metric(judge, "pass_rate", title=title, is_compared_by_slice=True, is_held_to_baseline=True)


def abstention_rate(judge: str) -> Metric:
    return Metric(judge, ABSTENTION_RATE, better=Better.LOWER, title="Abstained", is_held_to_baseline=True)


def undecided(judgment: Judgment) -> float:
    """The value of any metric for a judgment that gave no verdict."""
    return ERROR if judgment.status is Status.JUDGE_ERROR else ABSENT


def score_of(judgment: Judgment, info: JudgeInfo) -> float:
    """A target's error has the lowest score."""
    if not judgment.status.is_decided:
        return undecided(judgment)
    return info.low if judgment.score is None else judgment.score


def outcome_of(judgment: Judgment) -> float:
    return bool(judgment.passed) if judgment.status.is_decided else undecided(judgment)


class Scores(Measurer):
    def __init__(self, request: MetricRequest) -> None:
        self._judges = request.run.scoring_judges
        self.metrics = [metric for name, info in self._judges.items() for metric in self._of_judge(name, info)]

    def measure(self, record: Record) -> list[float]:
        values: list[float] = []
        for name, info in self._judges.items():
            judgment = record.top(name)
            values += score_of(judgment, info), outcome_of(judgment)
        return values

    @staticmethod
    def _of_judge(name: str, info: JudgeInfo) -> list[Metric]:
        if info.is_pairwise:  # Its table has the win rate in their place.
            return [mean_score(name, info.bounds), pass_rate(name)]
        return [mean_score(name, info.bounds, "Mean (95% CI)"), pass_rate(name, "Pass rate (95% CI)")]


class Abstentions(Measurer):
    """How often the app gave a judge nothing to decide, where that is the app's doing and not the row's."""

    def __init__(self, request: MetricRequest) -> None:
        judges = request.run.scoring_judges
        self.metrics = [abstention_rate(name) for name, info in judges.items() if info.lets_app_abstain]

    def measure(self, record: Record) -> list[float]:
        judgments = (record.top(metric.judge) for metric in self.metrics)
        return [each.status is Status.NOT_APPLICABLE if each.status.is_final else undecided(each) for each in judgments]

    def why_not(self, name: str) -> str | None:
        return "a judge that lets the app abstain, such as claims" if name == ABSTENTION_RATE else None


class Flips(Measurer):
    """How many cases both passed and failed among their repeats."""

    def __init__(self, request: MetricRequest) -> None:
        if request.run.repeats > 1:
            self.metrics = [
                Metric(
                    name, "flip_rate", better=Better.LOWER, over_repeats=_flips, title="Flip rate", is_compared=False
                )
                for name in request.run.scoring_judges
            ]

    def measure(self, record: Record) -> list[float]:
        return [outcome_of(record.top(metric.judge)) for metric in self.metrics]

    def why_not(self, name: str) -> str | None:
        return "run.repeats of 2 or more" if name == "flip_rate" else None


def _flips(outcomes: Sequence[float]) -> float | None:
    return len(set(outcomes)) > 1 if len(outcomes) > 1 else None
