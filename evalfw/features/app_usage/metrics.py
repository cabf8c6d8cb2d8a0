"""What each call of the app took."""

import math

from evalfw.core.records import Case, Trial
from evalfw.features.app_usage.pricing import AppPrices
from evalfw.pieces.datasets.turns import scripted_turns
from evalfw.results.metrics import ABSENT, ERROR, RUN, Better, Measurer, Metric, MetricRequest
from evalfw.results.reducers import P95
from evalfw.store import Record

_NO_TOP = (0, math.inf)
_READ_FROM_FILES = ("recorded", "trec_run")

P95_SECONDS = Metric(RUN, "p95_seconds", _NO_TOP, Better.LOWER, reduce=P95, form=".3f", is_sliced=False)
TOKENS = Metric(RUN, "tokens_per_case", _NO_TOP, Better.LOWER, form=",.0f")
DOLLARS = Metric(RUN, "usd_per_case", _NO_TOP, Better.LOWER, form=".6f")
_METRICS = (P95_SECONDS, TOKENS, DOLLARS)


class AppUsage(Measurer):
    def __init__(self, request: MetricRequest) -> None:
        self._target = request.run.settings.target
        self.prices = AppPrices(self._target)
        if self._target.type not in _READ_FROM_FILES:
            self.metrics = _METRICS

    def measure(self, record: Record) -> list[float]:
        if record.trial is None:
            return [ABSENT] * len(_METRICS)
        seconds, output = self._seconds(record.trial, record.case), record.output
        if output is None or (usage := output.usage) is None:
            return [seconds, ERROR, ERROR]
        costs = [cost for call in output.model_calls if (cost := self.prices.cost_usd(call)) is not None]
        dollars = sum(costs) if len(costs) == len(output.model_calls) else ERROR
        return [seconds, usage.input_tokens + usage.output_tokens, dollars]

    def why_not(self, name: str) -> str | None:
        if not self.metrics and Metric(RUN, name) in _METRICS:
            return "a live target: recorded outputs do not say what they took"
        return None

    def _seconds(self, trial: Trial, case: Case) -> float:
        """An answer that never came counts as the longest wait that is allowed, however soon the app crashed."""
        if trial.is_users_error:
            return ERROR
        if trial.output is not None:
            return trial.seconds
        turns = max(1, len(scripted_turns(case) or ()), self._target.most_simulated_turns)
        return max(trial.seconds, turns * self._target.timeout_s)
