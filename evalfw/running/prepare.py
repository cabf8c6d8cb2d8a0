"""Everything that is done, and can be refused, before a job's first model call."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evalfw.config.job import Job, Plan
from evalfw.datasets.cases import read_cases, sample
from evalfw.datasets.columns import map_columns
from evalfw.records import Case
from evalfw.reporting.folder import claim
from evalfw.running.provenance import git_state, package_versions
from evalfw.running.workshop import Built, Workshop
from evalfw.store import Grading, Run, Store, StoredDataset
from evalfw.text import digest


@dataclass
class ReadyJob:
    job: Job
    run: Run
    target: Built
    judges: dict[str, Built]

    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for built in [self.target, *self.judges.values()] for note in built.notes()))


def new_id() -> str:
    """It starts with a letter, so that no YAML or shell tool takes it for a number."""
    return time.strftime("r%Y%m%d-%H%M%S-") + secrets.token_hex(2)


class Preparer:
    def __init__(self, workshop: Workshop, store: Store) -> None:
        self._workshop = workshop
        self._store = store
        self._datasets: dict[str, StoredDataset] = {}
        self._git = git_state()

    async def prepare(self, plan: Plan, run_id: str, out: Path, sweep: str | None = None) -> ReadyJob:
        job, workshop = plan.job, self._workshop
        target = workshop.target(job.target, "target", job)
        judges = {name: workshop.build("judge", f"judge.{name}", each, job) for name, each in job.judge.items()}

        needs = {field: f"the judge {name}" for name, judge in judges.items() for field in judge.piece.needs}
        needs |= {"input": "every case", "output": "a run with no target of its own"}
        needs = {field: who for field, who in needs.items() if field not in target.piece.gives}
        dataset = await self._dataset(job, needs, dict.fromkeys(getattr(target.piece, "reads", ()), "the target"))
        claim(out)
        for built in [target, *judges.values()]:
            await workshop.open(built)

        gradings = {name: _grading(judge) for name, judge in judges.items()}
        provenance = {"git": self._git, "packages": package_versions()}
        run = Run(run_id, job.snapshot(), dataset, run_id, gradings, time.time(), str(out), provenance)
        return ReadyJob(job, replace(run, sweep=sweep, varied=plan.varied), target, judges)

    async def _dataset(self, job: Job, needs: dict[str, str], may_be_blank: dict[str, str]) -> StoredDataset:
        key = digest([job.dataset, sorted(needs), sorted(may_be_blank), job.run.limit, job.run.seed])
        if key not in self._datasets:
            table = await self._workshop.build("dataset", "dataset", job.dataset, job).piece.load()
            mapping = map_columns(table, job.dataset.columns, may_be_blank | needs)
            cases: Iterable[Case] = read_cases(table, mapping, needs)
            if job.run.limit:
                cases = sample(cases, job.run.limit, job.run.seed)
            stored = replace(
                self._store.add_dataset(cases), name=table.name, columns=mapping, details=dict(table.details)
            )
            if stored not in self._datasets.values():
                self._workshop.progress.say(_describe(stored))
            self._datasets[key] = stored
        return self._datasets[key]


def _describe(dataset: StoredDataset) -> str:
    found = [f"{role} <- {column}" for role, column in dataset.columns.items()]
    found += [f"{name} {value}" for name, value in dataset.details.items()]
    return f"{dataset.size:,} case{'s' * (dataset.size > 1)} from {dataset.name} ({', '.join(found)})"


def _grading(judge: Built) -> Grading:
    low, high = judge.piece.bounds
    models = ", ".join(scheduler.settings.label for scheduler in judge.schedulers)
    return Grading(low, high, judge.piece.threshold, models or None)
