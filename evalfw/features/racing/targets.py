"""A race of targets under one judge, on the measure that a full sweep would lead with."""

from array import array
from collections.abc import Sequence

import numpy as np

from evalfw.features.ranking.metrics import QRELS, grader_name
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.metrics import Metric, MetricCatalogue, RunMetrics, by_priority
from evalfw.results.stopping import heaviest_weight, merit_and_weight
from evalfw.stats.racing import Merits
from evalfw.stats.ranking import NEEDING_A_POOL
from evalfw.store import Record, Run, Store


class BestTarget:
    """An error or an abstention counts as the worst value, so that no job can win by leaving out the hard cases."""

    def __init__(self, runs: Sequence[Run], store: Store, catalogue: MetricCatalogue) -> None:
        self._runs = runs
        self._store = store
        self._catalogue = catalogue
        self._heaviest = heaviest_weight(runs[0], store)
        self._grader = next(iter(runs[0].scoring_judges), QRELS)
        self._metric: Metric | None = None
        self._metrics: list[RunMetrics] = []
        self._unmeasured: list[list[list[Record]]] = [[] for _ in runs]
        self._values = [array("d") for _ in runs]
        self._weights = [array("d") for _ in runs]

    @property
    def name(self) -> tuple[str, str]:
        assert self._metric
        return grader_name(self._grader), self._metric.name

    def add(self, job: int, repeats: list[Record]) -> None:
        self._unmeasured[job].append(repeats)

    def merits(self, jobs: Sequence[int]) -> Merits | None:
        self._metric = self._metric or self._choose_metric()
        if self._metric is None:
            return None
        for job in jobs:
            for repeats in self._unmeasured[job]:
                merit, weight = self._merit(job, repeats, self._metric)
                self._values[job].append(merit)
                self._weights[job].append(weight * repeats[0].case.weight / self._heaviest)
            self._unmeasured[job].clear()
        weights = np.min([self._weights[job] for job in jobs], axis=0)
        return Merits(np.array([self._values[job] for job in jobs]), weights)

    def _merit(self, job: int, repeats: list[Record], metric: Metric) -> tuple[float, float]:
        metrics = self._metrics[job]
        place = metrics.metrics.index(metric)
        return merit_and_weight([metrics.measure(record)[place] for record in repeats], metric)

    def _choose_metric(self) -> Metric | None:
        """Not before the first outputs are in, as only those show whether an app is a search."""
        self._store.flush()
        self._metrics = [self._catalogue.of(run, self._store) for run in self._runs]
        first, *others = self._metrics
        candidates = [each for each in first.metrics if all(each in other.metrics for other in others)]
        if self._runs[0].section(RetrievalSettings).fill:  # Each job would be held to an ideal of its own hits.
            candidates = [each for each in candidates if not each.name.startswith(NEEDING_A_POOL)]
        for metric in by_priority(candidates, self._grader):
            if any(self._applies(metric, job) for job in range(len(self._runs))):
                return metric
        return None

    def _applies(self, metric: Metric, job: int) -> bool:
        cases = (repeats for repeats in self._unmeasured[job] if repeats[0].output)
        return any(self._merit(job, repeats, metric)[1] for repeats in cases)
