"""Says of each difference whether it is more than noise."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from evalfw.features.comparison.pairing import Compared
from evalfw.features.comparison.unscored import Gap
from evalfw.results.blocks import Figure, plural
from evalfw.results.sections import Json
from evalfw.stats.means import Estimate
from evalfw.stats.paired import holm

LEVEL = 0.05
_ROUNDING = 1e-9
_LEAST_REACH = 0.5
"""Of the range that a difference is drawn on, so that a small difference looks small."""


class Concluded(NamedTuple):
    compared: Compared
    p: float
    conclusion: Literal["better", "worse", "cannot tell"]
    more_cases: int | None = None
    """How many it would take to tell, where a difference was seen."""
    unscored: int = 0
    """The cases that judge errors left out."""

    def allowing_for(self, gap: Gap) -> Concluded:
        """A judge may fail on just the outputs that got worse, so the cases that it did score cannot speak for them."""
        if gap.could_undo_it:
            return Concluded(self.compared, self.p, "cannot tell", unscored=gap.cases)
        return self._replace(unscored=gap.cases)

    def json(self) -> Json:
        found = self.compared.json() | {"p": self.p, "conclusion": self.conclusion}
        if self.unscored:
            found["unscored"] = self.unscored
        return found | {"more_cases": self.more_cases} if self.conclusion == "cannot tell" else found

    @property
    def in_words(self) -> str:
        if self.conclusion != "cannot tell":
            return self.conclusion
        if self.more_cases:
            return f"cannot tell: needs about {self.more_cases:,} more cases"
        if self.unscored:
            return f"cannot tell: errors on {plural(self.unscored, 'case')}"
        return "cannot tell" if abs(self.compared.difference.value) > _ROUNDING else "cannot tell: no difference"

    @property
    def figure(self) -> Figure:
        estimate = self.compared.difference.estimate()
        return Figure(estimate, "+" + self.compared.metric.form, range_around_zero(estimate))

    @property
    def p_text(self) -> str:
        return "<0.001" if self.p < 0.001 else f"{self.p:.3f}"


def range_around_zero(difference: Estimate) -> tuple[float, float]:
    """The range that a difference is drawn on."""
    reach = max(abs(difference["low"]), abs(difference["high"]), _LEAST_REACH)
    return -reach, reach


def conclude(found: Sequence[Compared], tests: int | None = None) -> list[Concluded]:
    """For a family of comparisons, which share one 5% chance of a false finding."""
    concluded = []
    for each, p_value in zip(found, holm([each.difference.p_value() for each in found], tests), strict=True):
        if p_value > LEVEL:
            more = each.difference.more_cases(each.cases, LEVEL / (tests or len(found)))
            concluded.append(Concluded(each, p_value, "cannot tell", more))
        else:
            is_better = each.difference.value * each.metric.better.sign > 0
            concluded.append(Concluded(each, p_value, "better" if is_better else "worse"))
    return concluded
