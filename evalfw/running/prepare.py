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
from evalfw.running.workshop import Built, Workshop
from evalfw.store import Grading, Run, StoredDataset
from evalfw.text import digest


@dataclass
class ReadyJob:
    job: Job
    run: Run
    out: Path
    target: Built
    judges: dict[str, Built]

    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for built in [self.target, *self.judges.values()] for note in built.notes()))


def new_id() -> str:
    """It starts with a letter, so that no YAML or shell tool takes it for a number."""
    return time.strftime("r%Y%m%d-%H%M%S-") + secrets.token_hex(2)


async def prepare(plan: Plan, run_id: str, out: Path, workshop: Workshop) -> ReadyJob:
    job = plan.job
    target_key = digest(job.target)
    if target_key not in workshop.targets:
        workshop.targets[target_key] = workshop.build("target", "target", job.target, job)
    target = workshop.targets[target_key]
    judges = {name: workshop.build("judge", f"judge.{name}", settings, job) for name, settings in job.judge.items()}

    needs = {field: f"the judge {name}" for name, judge in judges.items() for field in sorted(judge.piece.needs)}
    needs |= {"input": "every case", "output": "a run with no target of its own"}
    dataset = await _dataset(job, {field: needs[field] for field in needs if field not in target.piece.gives}, workshop)
    claim(out)
    for built in [target, *judges.values()]:
        await workshop.open(built)

    gradings = {name: _grading(judge) for name, judge in judges.items()}
    run = Run(run_id, job.snapshot(), dataset, run_id, gradings, time.time(), varied=plan.varied)
    return ReadyJob(job, run, out, target, judges)


def _grading(judge: Built) -> Grading:
    low, high = judge.piece.bounds
    return Grading(low, high, judge.piece.threshold, judge.model_label)


async def _dataset(job: Job, needs: dict[str, str], workshop: Workshop) -> StoredDataset:
    key = digest([job.dataset, sorted(needs), job.run.limit, job.run.seed])
    if key not in workshop.datasets:
        table = await workshop.build("dataset", "dataset", job.dataset, job).piece.load()
        mapping = map_columns(table, job.dataset.columns, needs)
        cases: Iterable[Case] = read_cases(table, mapping, needs)
        if job.run.limit:
            cases = sample(cases, job.run.limit, job.run.seed)
        stored = replace(
            workshop.store.add_dataset(cases), name=table.name, columns=mapping, details=dict(table.details)
        )
        if stored not in workshop.datasets.values():
            found = [f"{role} <- {column}" for role, column in mapping.items()]
            found += [f"{name} {value}" for name, value in stored.details.items()]
            workshop.progress.say(
                f"{stored.size:,} case{'s' * (stored.size > 1)} from {table.name} ({', '.join(found)})"
            )
        workshop.datasets[key] = stored
    return workshop.datasets[key]
