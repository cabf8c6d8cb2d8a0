"""Shows the app's latency, tokens and cost, and says which of them are unknown."""

from collections.abc import Iterator, Mapping, Sequence

from evalfw.features.app_usage.metrics import DOLLARS, P95_SECONDS, TOKENS, AppUsage
from evalfw.results.analysis import Analysis
from evalfw.results.blocks import Blocks, Figure, Line, clip
from evalfw.results.estimates import Estimates
from evalfw.results.metrics import ERROR, Metric
from evalfw.results.sections import Place, Reading, Section, View
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate

_TITLES = {P95_SECONDS: "p95 seconds", TOKENS: "tokens per case", DOLLARS: "dollars per case"}
_FEWEST_TO_BOUND_A_P95 = 72
"""With fewer, there is over a 2.5% chance that even the slowest is below the true 95th percentile."""


class AppFigures(Section):
    place = Place.TABLES
    is_shown_in_sweeps = True

    found: Mapping[Metric, Estimate]
    why_unknown: Mapping[Metric, str]
    """For each metric whose value is lacking in some case that the app answered."""
    remarks: Sequence[str]
    has_few_cases: bool

    def blocks(self, view: View) -> Blocks:
        if parts := [self._in_words(metric, estimate) for metric, estimate in self.found.items()]:
            whose = "The target" if view.job is None else f"Job {view.job}'s target"
            yield Line(f"{whose}: {'; '.join(parts)}. The ranges are 95% confidence intervals.")

    def notes(self) -> Sequence[str]:
        return self.remarks

    def readings(self) -> dict[Metric, Reading]:
        return {metric: Reading(None, why_unknown=why) for metric, why in self.why_unknown.items()}

    def _in_words(self, metric: Metric, estimate: Estimate) -> str:
        figure = str(Figure(estimate, metric.form))
        if metric == P95_SECONDS and self.has_few_cases:
            figure = f"{estimate['value']:{metric.form}} ({estimate['low']:{metric.form}} or more)"
        return f"{_TITLES[metric]} {figure}"


class AppUsages(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        measurer = next(each for each in self.reader.metrics.measurers if isinstance(each, AppUsage))
        if not measurer.metrics or (estimates := summary.find(Estimates)) is None:
            return
        found = {metric: estimates.found[metric] for metric in measurer.metrics if metric in estimates.found}
        why_unknown, remarks = {}, []
        if lacking := self._lacking(TOKENS):
            why_unknown[TOKENS] = why_unknown[DOLLARS] = f"the target did not report its tokens for {lacking}"
            if TOKENS in found:
                remarks.append(f"The target did not report its tokens for {lacking}, which its figures leave out.")
        if unpriced := clip(", ".join(sorted(measurer.prices.unpriced)), 80):
            fix = "Set target.price.input and target.price.output, in dollars per million tokens"
            why_unknown[DOLLARS] = f"the price of {unpriced} is not known. {fix}"
            remarks.append(f"The target's cost leaves out the cases that used {unpriced}, which has no price. {fix}.")
        if guessed := ", ".join(f"{model} at {provider}" for model, provider in measurer.prices.guessed.items()):
            remarks.append(
                f"The target's cost takes the list price of {clip(guessed, 120)}. target.price sets another."
            )
        clusters = max(self.reader.measurements.design.clusters) + 1
        yield AppFigures(found, why_unknown, remarks, has_few_cases=clusters < _FEWEST_TO_BOUND_A_P95)

    def _lacking(self, metric: Metric) -> str:
        """In words, how many answers have no value. Empty if all have one, and there is one at all."""
        measurements = self.reader.measurements
        series = measurements.series[metric]
        unknown = sum(value == ERROR for value in series) - len(measurements.crashes)
        if not (known := sum(value > ERROR for value in series)):
            return "any answer"
        return f"{unknown:,} of {known + unknown:,} answers" if unknown else ""
