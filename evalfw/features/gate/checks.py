"""The kinds of check that a gate makes, each with its words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalfw.features.comparison.pairing import Compared
from evalfw.features.gate.limits import Limit
from evalfw.results.blocks import Figure, clip, plural
from evalfw.results.metrics import Better, Metric
from evalfw.results.sections import Json, Reading
from evalfw.stats.means import Estimate

_LOST_NAMED = 5


class LimitCheck(NamedTuple):
    limit: Limit
    reading: Reading
    passed: bool | None
    """None where the run stopped early for another check's sake."""
    counts_errors: bool = False
    counts_abstentions: bool = False

    @classmethod
    def of(cls, limit: Limit, reading: Reading) -> LimitCheck:
        shown = reading.value if reading.assured is None else reading.assured
        return cls(limit, reading, shown is not None and limit.is_met_by(shown))

    @property
    def judge(self) -> str:
        return self.limit.metric.judge

    @property
    def name(self) -> str:
        return f"{self.limit.metric.label}: {self.limit.kind}"

    @property
    def has_too_few_labels(self) -> bool:
        value = self.reading.value
        return not self.passed and self.reading.assured is not None and (value is None or self.limit.is_met_by(value))

    def json(self) -> Json:
        found: Json = {"judge": self.judge, "measure": self.limit.metric.name, "passed": self.passed}
        found |= {"value": self.reading.value, self.limit.kind: self.limit.value}
        return found | {"has_too_few_labels": True} if self.has_too_few_labels else found

    def describe(self) -> str:
        metric, value = self.limit.metric, self.reading.value
        limit = f"{self.limit.value:{metric.form}}"
        found = "unknown" if value is None else f"{value:{metric.form}}"
        if self.has_too_few_labels:
            return f"{metric.label} is {found}, but on too few labels to show that it reaches {limit}"
        if value is None:
            found += f", as {self.reading.why_unknown}" if self.reading.why_unknown else ""
        else:
            is_near_miss = found == limit and not self.limit.is_met_by(value)
            if is_near_miss:
                found = f"{value:.5%}" if metric.form.endswith("%") else f"{value:.9f}".rstrip("0")
            if self.counts_errors:
                found += " with errors counted as fails"
            if self.counts_abstentions:
                found += " with abstentions counted as fails (gate.abstention_rate allows some)"
        return f"{metric.label} is {found}; the {self.limit.kind} is {limit}"


class CasesCheck(NamedTuple):
    """That the run has every case of its baseline."""

    baseline: str
    lost: Sequence[str]
    judge: str = ""
    name: str = "cases: baseline"

    @property
    def passed(self) -> bool:
        return not self.lost

    def json(self) -> Json:
        found = {"lost": len(self.lost), "ids": self.lost[:_LOST_NAMED]}
        return {"judge": self.judge, "measure": "cases", "passed": self.passed, **found}

    def describe(self) -> str:
        if not self.lost:
            return f"this run has every case of the baseline {self.baseline}"
        ids = clip(", ".join(self.lost[:_LOST_NAMED]), 80)
        return f"this run lacks, has changed or did not score {plural(len(self.lost), 'case')} of the baseline ({ids})"


class UnjudgedHits(NamedTuple):
    """Hits with no grade, on which it depends whether there was a drop."""

    share: float
    judged_by: str | None = None
    """A judge by whose verdicts on them there was none."""
    are_baselines: bool = False

    def finding(self) -> str:
        if self.are_baselines:
            return (
                f"cannot tell, as {self.share:.1%} of the baseline's hits have no grade and this run's are all graded, "
                "so this cannot pass. Make the baseline again with retrieval.fill"
            )
        lack = f"the qrels cannot tell, as {self.share:.1%} of the hits are unjudged and count as 0"
        if self.judged_by:
            return f"{lack}. Where those that {self.judged_by} passes count as relevant, there is no sign of a drop"
        return f"{lack}, so this cannot pass. Have a judge grade them with retrieval.fill=JUDGE"


@dataclass(frozen=True)
class _BaselineCheck:
    """That a metric is no worse than in the baseline."""

    compared: Compared

    @property
    def judge(self) -> str:
        return self.compared.metric.judge

    @property
    def name(self) -> str:
        return baseline_check_name(self.compared.metric)


@dataclass(frozen=True)
class DropCheck(_BaselineCheck):
    """The check of a run that took every case."""

    improvement: Estimate
    tolerance: float
    p: float
    smallest_drop: float | None
    has_dropped: bool
    has_too_few_cases: bool
    unjudged: UnjudgedHits | None = None
    remark: str = ""
    unscored: int = 0
    """The cases that have no score in the baseline, if it depends on them whether there was a drop."""

    @property
    def passed(self) -> bool:
        is_undecided = self.unjudged is not None and self.unjudged.judged_by is None
        return not (self.has_dropped or self.has_too_few_cases or is_undecided or self.unscored)

    @property
    def change(self) -> Estimate:
        return self.compared.difference.estimate()

    def json(self) -> Json:
        found = self.compared.json() | {"passed": self.passed, "p": self.p, "smallest_drop": self.smallest_drop}
        if self.unjudged:
            found["depends_on_unjudged_hits"] = True
        if self.unscored:
            found["depends_on_unscored_cases"] = True
        return found | {"has_too_few_cases": True} if self.has_too_few_cases else found

    def describe(self) -> str:
        return f"{_in_words(self.compared, self.change)}: {self._finding()}{self.remark}"

    def _finding(self) -> str:
        drop = "drop" if self.compared.metric.better is Better.HIGHER else "rise"
        if self.has_too_few_cases:
            return (
                f"there are too few independent cases to tell a {drop} from noise, so this cannot pass. "
                "Add cases or groups, or gate on a minimum in place of the baseline"
            )
        if self.unscored:
            return (
                f"the baseline has no score for {plural(self.unscored, 'case')}, which may hide a {drop}, so this "
                "cannot pass. Retry the baseline's judge errors with `evalfw resume`, and make the baseline again"
            )
        if self.unjudged:
            return self.unjudged.finding()
        if self.has_dropped:
            return f"a {drop} that is more than noise" + (" and the tolerance" if self.tolerance else "")
        if self.improvement["low"] > 0:
            return "better"
        if self.smallest_drop is None:
            return f"cannot tell; only a {drop} of nearly the whole scale could have shown with these cases"
        allowing = ", allowing for the other checks and any tolerance" if self.improvement["high"] < 0 else ""
        smallest = f"{self.smallest_drop:{self.compared.metric.form}}"
        return (
            f"cannot tell{allowing}; {plural(self.compared.cases, 'case')} could have shown a {drop} of {smallest}, "
            "but may miss a smaller one"
        )


@dataclass(frozen=True)
class SettledDrop(_BaselineCheck):
    """The check of a run that stopped early."""

    change: Estimate
    passed: bool | None
    """None where the run stopped for another check's sake."""

    def json(self) -> Json:
        return self.compared.json() | {"difference": self.change, "passed": self.passed}

    def describe(self) -> str:
        change = _in_words(self.compared, self.change)
        if self.passed is None:
            return change
        finding = "no worse than the tolerance allows" if self.passed else "worse by more than noise and the tolerance"
        return f"{change}: {finding}"


def baseline_check_name(metric: Metric) -> str:
    return f"{metric.label}: baseline"


def _in_words(compared: Compared, change: Estimate) -> str:
    form = compared.metric.form
    return f"{compared.metric.label} went from {compared.a:{form}} to {compared.b:{form}}, {Figure(change, '+' + form)}"


type Check = LimitCheck | CasesCheck | DropCheck | SettledDrop
