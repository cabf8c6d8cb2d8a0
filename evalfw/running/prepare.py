"""Everything that is done, and can be refused, before a job's first model call."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evalfw.config.job import Job, Plan
from evalfw.core.text import digest
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.gating.minimums import refuse_sure_passes
from evalfw.measuring.measures import Measurer
from evalfw.pieces.judges.probes import Probed
from evalfw.reporting.folder import pointer
from evalfw.running.baseline import load_baseline
from evalfw.running.checks import check_judges, check_prices, check_stored
from evalfw.running.grading import DEMO_LABELS, bare_grading, grading_of
from evalfw.running.loading import Loader
from evalfw.running.provenance import git_state, own_files, package_versions
from evalfw.running.workshop import Built, Workshop
from evalfw.store import Run, Store, StoredDataset

if TYPE_CHECKING:
    from evalfw.gating.early_stop import EarlyStop


@dataclass
class ReadyJob:
    job: Job
    run: Run
    target: Built | None
    """None where every output is stored already."""
    judges: dict[str, Built]
    early_stop: EarlyStop | None = None
    retries_errors_from: int | None = None
    """Judge errors are asked again in the records from this one on."""

    @property
    def pieces(self) -> list[Built]:
        return [*self.judges.values(), *filter(None, [self.target])]

    @property
    def schedulers(self) -> list[Scheduler]:
        return [scheduler for judge in self.judges.values() for scheduler in judge.schedulers]

    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.run.notes, *(note for built in self.pieces[::-1] for note in built.notes())]))


def new_id() -> str:
    """It starts with a letter, so that no YAML or shell tool takes it for a number."""
    return time.strftime("r%Y%m%d-%H%M%S-") + secrets.token_hex(2)


def sharing_outputs(jobs: Iterable[ReadyJob]) -> list[list[ReadyJob]]:
    groups: dict[str, list[ReadyJob]] = {}
    for ready in jobs:
        groups.setdefault(ready.run.outputs, []).append(ready)
    return list(groups.values())


class Preparer:
    """Builds jobs' pieces. Nothing is connected or downloaded until `open`."""

    def __init__(self, workshop: Workshop, store: Store) -> None:
        self._workshop = workshop
        self._store = store
        self._loader = Loader(workshop, store)
        self._outputs: dict[str, str] = {}
        self._git = git_state()

    async def prepare(self, plan: Plan, run_id: str, out: Path) -> ReadyJob:
        job, earlier = plan.job, plan.rejudges
        judges = self._judges(job)
        needs = {field: f"the judge {name}" for name, judge in judges.items() for field in judge.piece.needs}
        if earlier:
            check_judges(plan, judges, is_live=earlier.config["target"]["type"] != "recorded")
            check_stored(self._store.records(earlier), earlier, needs)
            target, dataset, outputs = None, earlier.dataset, earlier.outputs
        else:
            target = self._workshop.target(job.target, "target", job)
            check_judges(plan, judges, bool(target.piece.gives), getattr(target.piece, "lacks_text", False))
            dataset = await self._dataset(job, target, judges, needs)
            outputs = self._outputs.setdefault(_outputs_key(job, dataset), f"{run_id} outputs")
        gradings = {name: grading_of(name, judge, plan, dataset, self._store) for name, judge in judges.items()}
        config = job.snapshot()
        provenance = {"git": self._git, "packages": package_versions(), "files": own_files(config["target"])}
        run = Run(run_id, config, dataset, outputs, gradings, time.time(), pointer(out, self._store.folder), provenance)
        if dataset.name == DEMO_LABELS:
            run.notes.append("The demo's rows are model-labelled, so its calibration proves nothing, and is not kept.")
        run.varied, run.rejudges = plan.varied, earlier.id if earlier else None
        run.experiment = plan.experiment
        if job.gate.baseline:
            baseline = load_baseline(job.gate, run, self._store.folder)
            run.baseline = self._store.keep_text(baseline.dump().decode())
        return self._with_gate(ReadyJob(job, run, target, judges))

    def take_up(self, job: Job, run: Run) -> ReadyJob:
        """A stored run, to go on with. Its cases are in the store, so the dataset is not read again."""
        self._outputs[_outputs_key(job, run.dataset)] = run.outputs
        lacks_outputs = not run.rejudges and any(record.trial is None for record in self._store.records(run))
        target = self._workshop.target(job.target, "target", job) if lacks_outputs else None
        ready = ReadyJob(job, run, target, self._judges(job))
        then, now = run.provenance["files"], own_files(run.config["target"])
        edited = [file for file in then if now.get(file, then[file]) != then[file]]
        edited += [
            f"The judge {name}"
            for name, judge in ready.judges.items()
            if bare_grading(job.judge[name], judge).fingerprint != run.judges[name].fingerprint
        ]
        if run.status != "finished" and edited:
            run.is_mixed = True
            run.notes.append(f"{', '.join(edited)} changed before this run was resumed: its results mix two versions.")
        if run.status != "finished":
            return self._with_gate(ready)
        if job.gate.is_set:
            refuse_sure_passes(run, Measurer(run, self._store))
        return ready

    def _with_gate(self, ready: ReadyJob) -> ReadyJob:
        if ready.job.gate.is_set:
            refuse_sure_passes(ready.run, Measurer(ready.run, self._store))
        if ready.job.gate.early_stop:
            from evalfw.gating.early_stop import EarlyStop

            ready.early_stop = EarlyStop(ready.run, self._store)
        return ready

    async def open(self, ready: ReadyJob, runs_elsewhere: bool = False) -> None:
        for built in () if runs_elsewhere or ready.run.status == "finished" else ready.pieces:
            await self._workshop.open(built)

    async def _dataset(self, job: Job, target: Built, judges: dict[str, Built], needs: dict[str, str]) -> StoredDataset:
        gives, readers = (
            target.piece.gives,
            {"the target": target, **{f"the judge {name}": judges[name] for name in judges}},
        )
        reads = {column: who for who, each in readers.items() for column in getattr(each.piece, "reads", ())}
        if needs or gives or not judges:  # Recorded scores alone need no text.
            needs = needs | {"input": "every case", "output": "a run with no target of its own"}
        needs = {field: who for field, who in needs.items() if field not in gives}
        return await self._loader.load(job, needs, reads, is_recorded="output" not in gives)

    def _judges(self, job: Job) -> dict[str, Built]:
        judges = {name: self._workshop.build("judge", f"judge.{name}", each, job) for name, each in job.judge.items()}
        check_prices(job, judges)
        for judge in judges.values() if job.mode == "probe" else ():
            judge.piece = Probed(judge.piece)
        return judges


def _outputs_key(job: Job, dataset: StoredDataset) -> str:
    return digest([job.target, dataset.id, job.run.repeats, job.gate.early_stop and job.run.seed])
