"""Says whether a judge can be trusted, or how many more labels it would take to tell."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from evalfw.results.blocks import Figure, Tone
from evalfw.stats.means import Estimate, rounded_up

FEWEST_LABELS = 30
FEWEST_OF_A_KIND = 5
TONES: dict[str, Tone] = {"trusted": "good", "not trusted": "bad"}
_NEARLY_ALL = 0.85
_SMALLEST_GAP = 0.02
"""A kappa this close to the bar is taken to be this far from it, which keeps the forecast finite."""


class Conclusion(NamedTuple):
    conclusion: str
    bar: float
    more_labels: int | None = None
    is_lopsided: bool | None = None
    """Whether too few labels differ from the commonest one. That is also so where there are few labels at all."""
    is_nearly_uniform: bool | None = None

    def in_words(self, kappa: Estimate | None) -> str:
        found = f"kappa is {Figure(kappa, '.2f')}"
        if self.conclusion == "trusted":
            return f"Trusted: {found}, which is {self.bar:g} or more throughout its 95% confidence interval."
        if self.conclusion == "not trusted":
            return f"Not trusted: {found}, which is under {self.bar:g} throughout its 95% confidence interval."
        if self.is_nearly_uniform:
            why = "nearly all the labels are the same"
        elif self.is_lopsided:
            why = f"at least {FEWEST_OF_A_KIND} must differ from the commonest label before kappa can be judged"
        elif kappa is None:
            why = "kappa cannot be measured yet"
        else:
            why = (
                f"{found} against a bar of {self.bar:g}, which its whole 95% confidence interval must reach on at "
                f"least {FEWEST_LABELS} labels"
            )
        return f"Too few labels to tell: {why}. It would take about {self.more_labels:,} more labels."


def conclude(kappa: Estimate | None, truths: Iterable[float], bar: float) -> Conclusion:
    """Trusted if the whole interval of kappa reaches the bar, and not trusted if none of it does."""
    counts = Counter(truths)
    count = counts.total()
    rarer = count - max(counts.values(), default=0)
    needed = count * FEWEST_OF_A_KIND / max(rarer, 1)
    if kappa and rarer >= FEWEST_OF_A_KIND:
        if kappa["high"] < bar:
            return Conclusion("not trusted", bar)
        if kappa["low"] >= bar and count >= FEWEST_LABELS:
            return Conclusion("trusted", bar)
        reach = kappa["value"] - kappa["low"] if kappa["value"] >= bar else kappa["high"] - kappa["value"]
        needed = count * (reach / max(abs(kappa["value"] - bar), _SMALLEST_GAP)) ** 2
    more = rounded_up(max(needed, FEWEST_LABELS, 1.1 * count) - count)
    is_lopsided = count > 0 and rarer < FEWEST_OF_A_KIND
    is_nearly_uniform = is_lopsided and count >= 2 * FEWEST_OF_A_KIND and count - rarer >= _NEARLY_ALL * count
    return Conclusion("too few labels", bar, more, is_lopsided or None, is_nearly_uniform or None)
