"""The metrics that come from people's labels."""

from evalfw.results.metrics import Measurer, Metric, MetricRequest


def kappa(judge: str) -> Metric:
    return Metric(judge, "kappa", (-1, 1), form=".2f")


def corrected_pass_rate(judge: str) -> Metric:
    return Metric(judge, "corrected_pass_rate", needs_every_case=True)


class LabelMetrics(Measurer):
    def __init__(self, request: MetricRequest) -> None:
        self.derived = [metric for judge in request.run.judges for metric in (kappa(judge), corrected_pass_rate(judge))]
