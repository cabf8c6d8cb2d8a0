"""The cases that lower a corrected pass rate."""

from collections.abc import Sequence

from evalfw.features.calibration.metrics import corrected_pass_rate
from evalfw.features.calibration.scores import LabelledScores
from evalfw.results.metrics import Metric
from evalfw.results.sections import Section, Selection


class Failures(Section):
    scores: LabelledScores
    outcomes: Sequence[float]
    """The judge's pass or fail for each record."""

    def results_against(self) -> dict[Metric, Selection]:
        """Where people have given a label, it overrules the judge. An error counts as a fail."""
        judge = self.scores.source.judge
        failed = {record for record, outcome in enumerate(self.outcomes) if outcome <= 0}
        for entry in self.scores.entries:
            if entry.opinions and entry.rank == 1 and not entry.opinions.is_split:
                if entry.opinions.passing:
                    failed.discard(entry.record)
                else:
                    failed.add(entry.record)
        title = f"Failed by people or, with no label, by {judge}"
        return {corrected_pass_rate(judge): Selection(f"{judge}:failed", title, judge, sorted(failed), is_offered=True)}
