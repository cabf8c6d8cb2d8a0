"""How the target fared."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping

from evalfw.core.records import Trial
from evalfw.core.text import digest
from evalfw.results.blocks import Blocks, Cases, Heading, Line, clip
from evalfw.results.sections import Json, Place, Section, Selection, View, as_json, present
from evalfw.results.spending import Latency
from evalfw.results.spots import Spots, commonest
from evalfw.results.stopping import is_over
from evalfw.store import Run

_CAUSES_SHOWN = 3
OUTAGE_SHARE = 0.5
"""A target that fails on more of the cases than this is taken to be down, and the run is incomplete."""


def is_crash(trial: Trial) -> bool:
    return trial.output is None and not trial.is_users_error


class TargetSummary(Section):
    place = Place.ERRORS
    is_shown_in_sweeps = True

    run: Run
    tried: int
    crashes: Selection
    causes: Mapping[str, Selection]
    """By the error, the commonest first."""
    latency: Latency | None

    def json(self) -> Json:
        causes = [{"error": error, "count": len(results.records)} for error, results in self.causes.items()]
        return present(
            target_latency_s=as_json(self.latency),
            target_errors=len(self.crashes.records) or None,
            target_error_causes=causes or None,
        )

    def problems(self) -> Iterator[str]:
        crashes = len(self.crashes.records)
        if self.run.status == "finished" and is_over(crashes, self.tried, OUTAGE_SHARE, self.run):
            cases = "every case" if crashes == self.tried else f"{crashes:,} of {self.tried:,} cases"
            yield f"The target failed on {cases}: {next(iter(self.causes))}"

    def cases_behind_problems(self) -> Cases:
        return Cases(self.crashes.key)

    def selections(self) -> list[Selection]:
        return [self.crashes, *self.causes.values()]

    def blocks(self, view: View) -> Blocks:
        if crashes := len(self.crashes.records):
            where = "" if view.job is None else f" in job {view.job}"
            yield Heading(f"Target errors{where}: {crashes:,} of {self.run.size:,} cases")
            for error, results in self.causes.items():
                yield Line(f"{len(results.records):,} x target: {clip(error, 400)}", "bad", 1, view.cases(results.key))


class TrialCounter:
    def __init__(self) -> None:
        self._seconds = array("d")
        self._crashes = Spots()
        self._by_error: defaultdict[str, Spots] = defaultdict(Spots)

    def add(self, number: int, trial: Trial) -> None:
        self._seconds.append(trial.seconds)
        if is_crash(trial):
            self._crashes.add(number)
            self._by_error[str(trial.error)].add(number)

    def summary(self, run: Run) -> TargetSummary:
        crashes = self._crashes.selection("target-errors", "The target failed", "", is_offered=True)
        causes = {
            error: spots.selection(f"target-errors:{digest(error)[:8]}", f"Target: {clip(error, 60)}", "")
            for error, spots in commonest(self._by_error, _CAUSES_SHOWN)
        }
        return TargetSummary(run, len(self._seconds), crashes, causes, Latency.of(self._seconds))
