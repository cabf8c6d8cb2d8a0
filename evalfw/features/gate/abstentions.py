"""Keeps an app from passing a gate by giving a judge nothing to decide."""

import math

from evalfw.features.comparison.scorecard import Scorecard
from evalfw.features.gate.settings import GateSettings
from evalfw.results.scores import ABSTENTION_RATE, abstention_rate
from evalfw.store import Run


def judges_that_fail_abstentions(run: Run) -> list[str]:
    """In a gate, an abstention counts as a fail unless the user has set a ceiling on them."""
    gate = run.section(GateSettings)
    return [
        name
        for name, info in run.scoring_judges.items()
        if info.lets_app_abstain and gate.limit(name, ABSTENTION_RATE) is None
    ]


def count_abstentions_as_fails(baseline: Scorecard, judge: str) -> None:
    """As they are in the run. If only the run's were, an app that abstains by chance would always seem worse."""
    if (abstentions := abstention_rate(judge)) not in baseline.metrics:
        return
    for metric in baseline.metrics:
        if metric.judge != judge or metric == abstentions or not metric.is_held_to_baseline:
            continue
        values = baseline.values(metric)
        for number, share in enumerate(baseline.values(abstentions)):
            if share > 0:
                answered = 0 if math.isnan(values[number]) else values[number]
                values[number] = round(share * metric.worst + (1 - share) * answered, 6)
