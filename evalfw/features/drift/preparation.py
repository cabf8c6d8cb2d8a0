"""Refuses a search for drift that could not work, before anything is spent."""

from evalfw.config.spec import JobSpec
from evalfw.engine.hooks import KnownJudgments, Preparation
from evalfw.features.drift.guards import GuardsVerdicts, is_of_decisions
from evalfw.features.drift.times import read_times
from evalfw.store import Run, Store


class DriftPreparation(Preparation):
    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        read_times(run, store)

    def known_judgments(self, run: Run, judge: str) -> KnownJudgments | None:
        return GuardsVerdicts(run, judge) if is_of_decisions(run) else None
