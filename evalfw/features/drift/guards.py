"""Drift in a guard's decisions, whose verdicts are known already."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from evalfw.core.records import Case, Judgment, Status
from evalfw.features.drift.analysis import Drifts
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.blocks import Blocks, Figure, Line, plural
from evalfw.results.metrics import ABSENT, Metric
from evalfw.results.sections import Chart, Json, Place, Section, View, present
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate, mean_of
from evalfw.store import Run
from evalfw.store.decisions import ALLOWING, judge_key

_LATEST = 50
"""If most of so many of the latest decisions are errors, nothing is known of quality now."""


def is_of_decisions(run: Run) -> bool:
    return bool(run.config["dataset"].get("with_verdicts"))


class GuardsVerdicts:
    """Those of a judge that had the very settings which it has in this run.

    An output that was stored redacted would pass the rule that it broke, so its verdict stands whatever the settings.
    """

    def __init__(self, run: Run, judge: str) -> None:
        self._judge = judge
        self._key = judge_key(run.config, judge)

    def __call__(self, case: Case) -> Judgment | None:
        verdict: dict[str, Any] | None = case.extra["guard_verdicts"].get(self._judge)
        if verdict is None or (verdict["key"] != self._key and not case.extra["guard_redacted"]):
            return None
        if verdict["score"] is None:
            return Judgment(self._judge, Status.NOT_APPLICABLE, reasoning="The guard got no verdict.")
        return Judgment(
            self._judge, Status.SCORED, score=verdict["score"], passed=verdict["passed"], reasoning=verdict["reasoning"]
        )


class BlockRate(Section):
    place = Place.UNDER_THE_SCORES

    rate: Estimate | None
    points: Sequence[Json]
    errors: int
    is_failing_now: bool
    shadow_share: float
    """Of the decisions, those that a shadow made, which only say what it would have done."""

    def json(self) -> Json:
        return {"guard": present(block_rate=self.rate, errors=self.errors)}

    def problems(self) -> Iterator[str]:
        if self.is_failing_now:
            yield "Most of the guard's latest decisions had no verdict, so they say nothing of quality now."

    def blocks(self, view: View) -> Blocks:
        errors = f" That leaves out {plural(self.errors, 'decision')} with no verdict." if self.errors else ""
        if self.shadow_share == 0:
            withheld = "withheld"
        elif self.shadow_share == 1:
            withheld = "is a shadow, and would have withheld"
        else:
            withheld = "withheld, or as a shadow would have withheld,"
        yield Line(f"The guard {withheld} {Figure(self.rate)} of the texts that it judged.{errors}")

    def charts(self) -> Iterator[Chart]:
        if len(self.points) > 1:
            yield Chart("timeline", "The guard's block rate over time", {"points": self.points})


class BlockRates(Analysis):
    """It is a share of the decisions that were judged, so it holds whatever share of the traffic a guard samples."""

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._blocked: list[float] = []
        self._by_shadow = 0

    @property
    def reads_rows(self) -> bool:
        return is_of_decisions(self.run)

    def add(self, row: Row) -> None:
        about = row.record.case.extra
        self._blocked.append(
            ABSENT if about["guard_outcome"] == "error" else float(about["guard_action"] not in ALLOWING)
        )
        self._by_shadow += bool(about.get("guard_shadow"))  # Runs that were stored earlier lack it.

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        if not self._blocked or (drifts := self.reader.analysis(Drifts)) is None:
            return
        from evalfw.features.drift.stream import Stream  # It needs NumPy and SciPy.

        clusters = drifts.clusters
        stream = Stream.of(Metric("", "block_rate"), self._blocked, drifts.times, clusters)
        latest = sorted(range(len(self._blocked)), key=drifts.times.__getitem__)[-_LATEST:]
        yield BlockRate(
            rate=mean_of((None if math.isnan(each) else each for each in self._blocked), clusters),
            points=stream.points() if len(stream) else [],
            errors=len(self._blocked) - len(stream),
            is_failing_now=2 * sum(math.isnan(self._blocked[row]) for row in latest) > len(latest),
            shadow_share=self._by_shadow / len(self._blocked),
        )
