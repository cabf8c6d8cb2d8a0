"""Refuses a race that could not be fair, before anything is spent, and starts one that can."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalfw.config.spec import SweepSpec
from evalfw.core.errors import ConfigError
from evalfw.core.text import digest, normalised
from evalfw.engine.hooks import Preparation, StopRule
from evalfw.features.comparison.pairing import incomparable
from evalfw.features.comparison.scorecard import sources_of
from evalfw.features.gate.settings import GateSettings
from evalfw.results.metrics import MetricCatalogue
from evalfw.store import Run, Store, Sweep


@dataclass(frozen=True)
class Racing(Preparation):
    catalogue: MetricCatalogue

    def check_sweep(self, sweep: SweepSpec) -> None:
        jobs = [spec.job for spec in sweep.jobs]
        if len(jobs) < 2 or not any(job.run.race for job in jobs):
            return
        if len({(job.run.race, job.run.race_tolerance, job.run.seed, job.run.batch) for job in jobs}) > 1:
            raise ConfigError(
                "The jobs of a race share one run.race, run.race_tolerance, run.seed and run.batch. "
                "These settings cannot be swept."
            )
        if jobs[0].mode not in ("run", "calibrate"):
            raise ConfigError(f"run.race is for a sweep of runs or of calibrations, and not for `{jobs[0].mode}`.")
        if sweep.launcher:
            raise ConfigError("run.race takes cases in one order, so it cannot run under a launcher.")
        if any(job.section(GateSettings).is_set for job in jobs):
            raise ConfigError(
                "run.race judges only enough cases to find the winner, which is too few to check a gate. "
                "Race without the gate, and then gate the winner in a run of its own."
            )

    def sweep_stop_rules(self, sweep: Sweep, runs: Sequence[Run], store: Store) -> Sequence[StopRule] | None:
        if len(runs) + len(sweep.refused) < 2 or not any(run.settings.run.race for run in runs):
            return None
        if sweep.refused:
            first = sweep.refused[0]
            raise ConfigError(f"A race needs all of its jobs, and job {first.job} cannot start: {first.cause}")
        if obstacle := obstacle_to_racing(runs, store):
            raise ConfigError(obstacle)
        # These need NumPy, and the judges' race needs SciPy.
        from evalfw.features.racing.race import Race

        if runs[0].mode == "calibrate":
            from evalfw.features.racing.judges import BestJudge

            return Race(runs, store, BestJudge(runs, store)).rules
        from evalfw.features.racing.targets import BestTarget

        return Race(runs, store, BestTarget(runs, store, self.catalogue)).rules


def obstacle_to_racing(runs: Sequence[Run], store: Store) -> str | None:
    """Why these jobs cannot be raced, if they cannot."""
    is_of_judges = runs[0].mode == "calibrate"
    for run in runs:
        if len(judges := run.judges if is_of_judges else run.scoring_judges) > 1:
            return f"run.race needs one judge in each job, but job {run.job} has {', '.join(judges)}. Choose one."
        if not is_of_judges and not sources_of(run):
            return "run.race needs a judge or qrels to tell the jobs apart."
        if not is_of_judges and incomparable(sources_of(runs[0]), sources_of(run)):
            return (
                f"run.race compares targets under one judge, but jobs {runs[0].job} and {run.job} have different "
                "judges, models or thresholds. A judge that gives higher scores is not a better one: "
                "race judges against people's labels with `evalfw calibrate -m`."
            )
    # The first job of each different dataset speaks for it.
    first, *others = {run.dataset.id: run for run in reversed(runs)}.values()
    inputs = _inputs(first, store) if others else {}
    for other in others:
        if differing := sorted(inputs.items() ^ _inputs(other, store).items()):
            jobs = " and ".join(map(str, sorted([first.job, other.job])))
            return (
                f"run.race needs the same cases in every job, but jobs {jobs} differ in the case {differing[0][0]}: "
                "one lacks it, or has another input, reference, weight or qrels for it."
            )
    return None


def _inputs(run: Run, store: Store) -> dict[str, str]:
    """A hash of what each case asks and expects, by its id. Recorded tries may each have an input of their own."""
    hashes = {}
    for _, case in store.cases(run.dataset):
        texts = [] if run.dataset.tries else [normalised(case.input), normalised(case.reference)]
        hashes[case.id] = digest([texts, case.weight, sorted((case.qrels or {}).items())])
    return hashes
