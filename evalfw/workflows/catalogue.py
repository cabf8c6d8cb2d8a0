"""The one place that lists the features: which metrics there are, and what each kind of run is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evalfw.engine.hooks import Preparation
from evalfw.engine.prepare import PreparedRun
from evalfw.engine.resources import ResourcePool
from evalfw.features.app_usage.analysis import AppUsages
from evalfw.features.app_usage.metrics import AppUsage
from evalfw.features.calibration.analysis import Calibrating, Labels
from evalfw.features.calibration.metrics import LabelMetrics
from evalfw.features.calibration.preparation import LabelledCases, LabelPreparation
from evalfw.features.calibration.trust import trust_of_jobs
from evalfw.features.comparison.consensus import find_consensus
from evalfw.features.comparison.kept_scores import KeptScores
from evalfw.features.comparison.winners import find_winners
from evalfw.features.composed import ComposedJudges, Preferences
from evalfw.features.conversations import Conversations
from evalfw.features.gate.abstentions import judges_that_fail_abstentions
from evalfw.features.gate.analysis import ErrorLimit, GateChecks
from evalfw.features.gate.preparation import GatePreparation
from evalfw.features.gate.section import gate_of_sweep
from evalfw.features.gate.settings import gated_names
from evalfw.features.probes.kinship import Kinship
from evalfw.features.query_log.clusters import RepeatClusters
from evalfw.features.query_log.preparation import QueryLog
from evalfw.features.query_log.traffic import Traffic
from evalfw.features.racing.preparation import Racing
from evalfw.features.racing.section import race_result
from evalfw.features.ranking.analysis import MatchingIds, Searches
from evalfw.features.ranking.metrics import RankingMetrics
from evalfw.features.ranking.preparation import QrelsPreparation
from evalfw.features.ranking.section import rankings_of_jobs
from evalfw.features.reliability import PassingEveryTry, Reliabilities
from evalfw.features.trend import Trend
from evalfw.results.analysis import Analysis, RunReader
from evalfw.results.charts import pass_rate_grid
from evalfw.results.metrics import MetricCatalogue
from evalfw.results.remarks import Weights, WorstCases
from evalfw.results.scores import Abstentions, Flips, Scores
from evalfw.results.sweep import SweepAnalysis, SweepReview
from evalfw.store import Run, Store
from evalfw.workflows.tracking.traces import FurtherScores

METRICS = MetricCatalogue(
    measurers=[Scores, Abstentions, ComposedJudges, Flips, PassingEveryTry, RankingMetrics, LabelMetrics, AppUsage],
    required=gated_names,
    failing_abstentions=judges_that_fail_abstentions,
)


class FollowUp(Protocol):
    """Further calls of models, which a run makes once its cases are judged. They share its cache and its budget."""

    async def announce_cost(self, prepared: PreparedRun, pool: ResourcePool, store: Store) -> float:
        """Says what the whole run is likely to cost, and gives that in dollars."""

    async def run(self, prepared: PreparedRun, pool: ResourcePool, reader: RunReader) -> None:
        """An `Outage` leaves the run stopped, and a resume calls this again."""


@dataclass(frozen=True)
class Workflow:
    """A kind of run. The order of each list matters: a step sees what those before it did."""

    title: str
    preparations: Sequence[Preparation]
    analyses: Sequence[type[Analysis]]
    sweep_analyses: Sequence[SweepAnalysis]
    tracker_scores: Sequence[type[FurtherScores]] = ()
    sweep_review: SweepReview | None = None
    follow_up: FollowUp | None = None

    @property
    def file_names(self) -> list[str]:
        return [name for analysis in self.analyses for name in analysis.file_names]

    def reader(self, run: Run, store: Store) -> RunReader:
        return RunReader(run, store, METRICS, self.analyses, self.title)


_OF_EVERY_SWEEP: list[SweepAnalysis] = [rankings_of_jobs, pass_rate_grid, find_consensus, trust_of_jobs, gate_of_sweep]


def workflow_of(mode: str) -> Workflow:
    """By the `mode` that a job's config has. What only one mode needs is imported with it, to keep start-up short."""
    return {"run": _run, "calibrate": _calibrate, "align": _align, "probe": _probe, "drift": _drift}[mode]()


def _run() -> Workflow:
    return Workflow(
        title="run",
        preparations=[
            Conversations(),
            QueryLog(),
            LabelPreparation(),
            QrelsPreparation(),
            RepeatClusters(),
            Traffic(),
            GatePreparation(METRICS),
            Racing(METRICS),
        ],
        analyses=[
            Weights,
            Searches,
            MatchingIds,
            Preferences,
            Reliabilities,
            AppUsages,
            Labels,
            WorstCases,
            ErrorLimit,
            GateChecks,
            Kinship,
            Trend,
            KeptScores,
        ],
        sweep_analyses=[race_result, find_winners, *_OF_EVERY_SWEEP],
    )


def _calibrate() -> Workflow:
    from evalfw.features.calibration.choice import allow_for_choosing, choose_judges
    from evalfw.features.calibration.tracking import AgreementScores
    from evalfw.features.probes.analysis import SelfPreference

    return Workflow(
        title="calibration",
        preparations=[
            Conversations(),
            QueryLog(),
            LabelPreparation(always_reads_columns=True),
            QrelsPreparation(),
            LabelledCases(),
            RepeatClusters(),
            GatePreparation(METRICS),
            Racing(METRICS),
        ],
        analyses=[MatchingIds, Calibrating, SelfPreference, AppUsages, ErrorLimit, GateChecks],
        sweep_analyses=[race_result, *_OF_EVERY_SWEEP, choose_judges],
        tracker_scores=[AgreementScores],
        sweep_review=allow_for_choosing,
    )


def _align() -> Workflow:
    from evalfw.features.alignment.analysis import Aligning
    from evalfw.features.alignment.follow_up import AlignmentSearch
    from evalfw.features.alignment.preparation import AlignPreparation

    return Workflow(
        title="alignment",
        preparations=[
            Conversations(),
            QueryLog(),
            LabelPreparation(always_reads_columns=True),
            QrelsPreparation(),
            LabelledCases(asks_about_familiar=True),
            RepeatClusters(),
            AlignPreparation(),
            GatePreparation(METRICS),
            Racing(METRICS),
        ],
        analyses=[MatchingIds, Aligning, ErrorLimit, GateChecks],
        sweep_analyses=[],
        follow_up=AlignmentSearch(),
    )


def _probe() -> Workflow:
    from evalfw.features.probes.analysis import ProbeEffects
    from evalfw.features.probes.headline import biases_of_jobs
    from evalfw.features.probes.probed import Probing

    return Workflow(
        title="probe",
        preparations=[
            Conversations(),
            QueryLog(),
            LabelPreparation(always_reads_columns=True, may_share_a_column=True),
            QrelsPreparation(),
            RepeatClusters(),
            Traffic(),
            Probing(),
            Racing(METRICS),
        ],
        analyses=[Weights, Searches, MatchingIds, Preferences, Labels, ProbeEffects, ErrorLimit, Kinship],
        sweep_analyses=[biases_of_jobs, *_OF_EVERY_SWEEP],
    )


def _drift() -> Workflow:
    from evalfw.features.drift.analysis import Drifts
    from evalfw.features.drift.guards import BlockRates
    from evalfw.features.drift.preparation import DriftPreparation

    return Workflow(
        title="search for drift",
        preparations=[Conversations(), LabelPreparation(), RepeatClusters(), DriftPreparation()],
        analyses=[Labels, ErrorLimit, Drifts, BlockRates],
        sweep_analyses=[],
    )
