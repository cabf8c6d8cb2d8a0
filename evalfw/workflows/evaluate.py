"""Runs jobs together. A single run is a sweep of one job."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

from evalfw.config.spec import JobSpec, LauncherChoice, SweepSpec
from evalfw.core.errors import ConfigError, EvalError, Outage
from evalfw.core.job import Job
from evalfw.core.masking import redact
from evalfw.core.records import Charge
from evalfw.core.text import leaves
from evalfw.engine.batching.checks import check_workflow
from evalfw.engine.estimate import estimate
from evalfw.engine.pipeline import run_jobs
from evalfw.engine.prepare import PreparedRun, Preparer, new_id, uses_batches
from evalfw.engine.progress import Progress, Resumable
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.budget import Budget
from evalfw.results import folder
from evalfw.results.files import write_results
from evalfw.results.sweep import AnalysedRun, SweepJobs, SweepSummary
from evalfw.store import Run, Store, Sweep, UnstartedJob, in_use, working_on
from evalfw.store.deletion import delete_cases_without_run
from evalfw.workflows.catalogue import Workflow, workflow_of
from evalfw.workflows.recap import Recap, publish
from evalfw.workflows.tracking.sync import TrackerSync

_ASK_ABOVE_USD = 10
_CASES_FOR_ASKING = 300
"""The size of the sample from which that cost is estimated."""

type Amend = Callable[[AnalysedRun], None]
"""Adds to a job's summary before it is shown."""


async def evaluate(spec: SweepSpec, progress: Progress, amend: Amend | None = None) -> Recap:
    first = spec.jobs[0].job
    run_id = new_id()
    workflow = workflow_of(first.mode)
    jobs = [each.job for each in spec.jobs]
    if len({(job.store, job.out, job.run.budget_usd, job.run.max_calls) for job in jobs}) > 1:
        raise ConfigError(
            "The jobs of a sweep share one `store`, one `out` and one budget. These settings cannot be swept."
        )
    for preparation in workflow.preparations:
        preparation.check_sweep(spec)
    out = (first.out or first.store / "runs" / run_id).expanduser()
    for job in jobs:
        folder.check_spares(out, leaves([job.target.model_dump(mode="json"), job.dataset.model_dump(mode="json")]))
    with folder.about_to_claim(out):
        async with opened(first, progress) as (store, pool):
            with working_on(store.folder, run_id):
                evaluation = Evaluation(workflow, spec.launcher, pool, store)
                place = folder.pointer(out, store.folder)
                folder.check(out, workflow.file_names)
                if spec.is_sweep:
                    sweep = Sweep(run_id, place)
                    runs = await evaluation.admit(dict(enumerate(spec.jobs)), sweep)
                else:
                    sweep = None
                    runs = [await evaluation.preparer.prepare(spec.jobs[0], run_id, place)]
                    await evaluation.open(runs[0])
                return await evaluation.complete(runs, sweep, amend)


class Evaluation:
    """Takes runs from their preparation to their files, whether they are new or taken up again."""

    def __init__(self, workflow: Workflow, launcher: LauncherChoice | None, pool: ResourcePool, store: Store) -> None:
        self.preparer = Preparer(pool, store, workflow.preparations)
        self._workflow = workflow
        self._launcher = launcher
        self._pool = pool
        self._store = store

    async def open(self, prepared: PreparedRun) -> None:
        if uses_batches(prepared, self._store):
            check_workflow(has_launcher=bool(self._launcher), has_follow_up=bool(self._workflow.follow_up))
        if not self._launcher:  # Each worker opens its own pieces.
            await self.preparer.open(prepared)

    async def admit(self, jobs: dict[int, JobSpec], sweep: Sweep) -> list[PreparedRun]:
        """The numbered jobs that can start. One that cannot is noted in the sweep, and does not hold up the others."""
        admitted = []
        sweep.refused = []
        home = self._store.folder
        for number, spec in jobs.items():
            out = folder.follow(sweep.out, home) / str(number)
            try:
                folder.check(out, self._workflow.file_names)
                prepared = await self.preparer.prepare(spec, f"{sweep.id}-{number}", folder.pointer(out, home))
                await self.open(prepared)
            except EvalError as error:
                refused = UnstartedJob(
                    job=number,
                    config=spec.job.snapshot(),
                    varied=spec.varied,
                    rejudges=spec.rejudges,
                    exit_code=error.exit_code,
                    cause=redact(str(error)),
                )
                sweep.refused.append(refused)
            else:
                prepared.run.sweep, prepared.run.job = sweep.id, number
                admitted.append(prepared)
        return admitted

    async def complete(self, runs: list[PreparedRun], sweep: Sweep | None, amend: Amend | None = None) -> Recap:
        """Does what is left of these runs, and writes their files."""
        store = self._store
        due = [prepared for prepared in runs if prepared.run.status != "finished"]
        if sweep:
            self.preparer.join(sweep, due)
        await self._confirm_spending(due)
        self._start(runs, due, sweep)
        trackers = TrackerSync(self._pool, store, self._workflow.tracker_scores)
        for prepared in runs:
            # An error that is about to be retried must not be uploaded meanwhile.
            trackers.add(prepared.job.tracker, prepared.run, follows=prepared.retries_errors_from is None)
        await self._run(due)

        analysed = self._analyse([prepared.run for prepared in runs], sweep)  # These come first, as a tracker may hang.
        for job in analysed:
            job.summary = await trackers.finish(job.summary)
            if amend:
                amend(job)
        if sweep is None:
            return publish(analysed[0].summary, analysed[0].out, analysed)
        summary = SweepSummary.of(sweep, store.folder, analysed, self._workflow.sweep_analyses)
        return publish(summary, folder.follow(sweep.out, store.folder), analysed)

    async def _confirm_spending(self, runs: list[PreparedRun]) -> None:
        pool = self._pool
        confirm = None if pool.budget.is_capped else pool.progress.confirm
        is_paid = any(not scheduler.small for prepared in runs for scheduler in prepared.schedulers)
        likely_usd = 0.0
        if follow_up := self._workflow.follow_up:
            likely_usd = sum([await follow_up.announce_cost(prepared, pool, self._store) for prepared in runs])
        elif confirm and is_paid:
            likely_usd = (await estimate(runs, pool, self._store, _CASES_FOR_ASKING)).known_usd
        question = f"This is likely to cost about ${likely_usd:,.0f}. Go on?"
        if confirm and likely_usd > _ASK_ABOVE_USD and not confirm(question):
            raise ConfigError("Nothing was spent. run.budget_usd sets a cap, and run.limit takes a sample.")

    def _start(self, runs: list[PreparedRun], due: list[PreparedRun], sweep: Sweep | None) -> None:
        store, home = self._store, self._store.folder
        if sweep:
            folder.claim(folder.follow(sweep.out, home), sweep.id, home)
            store.save_sweep(sweep)
        for prepared in runs:
            folder.claim(folder.follow(prepared.run.out, home), prepared.run.id, home, self._workflow.file_names)
        for prepared in due:
            prepared.run.status = "running"
            prepared.run.stopped_by = None
            prepared.run.ended = None
            prepared.run.in_batches = Charge()  # Another run may have taken them over. Rounds count them anew.
            store.save_run(prepared.run)
        if runs:
            self._pool.progress.resumable = Resumable(sweep.id if sweep else runs[0].run.id, home)

    async def _run(self, runs: list[PreparedRun]) -> None:
        is_through = False
        started = time.time()
        pool = self._pool
        try:
            if self._launcher and runs:
                from evalfw.engine.cluster import run_elsewhere  # It loads all of Hydra.

                await run_elsewhere(runs, self._launcher, self._workflow.preparations, pool, self._store)
            else:
                pool.progress.start(sum(prepared.run.size for prepared in runs))
                if any(uses_batches(prepared, self._store) for prepared in runs):
                    from evalfw.engine.batching.rounds import run_in_rounds  # Few runs need all that it loads.

                    await run_in_rounds(runs, pool, self._store)
                else:
                    await run_jobs(runs, self._store, pool.progress)
            for prepared in runs:
                await self._follow_up(prepared)
            is_through = True
        finally:
            for prepared in runs:
                run = prepared.run
                run.ended = time.time()
                run.notes = prepared.notes()
                run.seconds += run.ended - started
                if is_through:
                    run.status = "stopped" if run.stopped_by else "finished"
                else:
                    run.status = "interrupted"
                self._store.save_run(run)

    async def _follow_up(self, prepared: PreparedRun) -> None:
        run, follow_up = prepared.run, self._workflow.follow_up
        if follow_up and not run.stopped_by:
            try:
                await follow_up.run(prepared, self._pool, self._workflow.reader(run, self._store))
            except Outage as outage:
                run.stopped_by = redact(str(outage))

    def _analyse(self, runs: list[Run], sweep: Sweep | None) -> list[AnalysedRun]:
        jobs = {run.id: self._read(run) for run in runs}
        if sweep and (review := self._workflow.sweep_review):
            for changed in list(review(SweepJobs.of(sweep, list(jobs.values())))):
                self._store.save_run(changed.reader.run)
                jobs[changed.reader.run.id] = self._read(changed.reader.run)
        for job in jobs.values():
            for analysis in job.reader.analyses:
                job.summary = analysis.keep(job.summary)
        return list(jobs.values())

    def _read(self, run: Run) -> AnalysedRun:
        return write_results(self._workflow.reader(run, self._store), folder.follow(run.out, self._store.folder))


@asynccontextmanager
async def opened(job: Job, progress: Progress) -> AsyncIterator[tuple[Store, ResourcePool]]:
    with closing(Store(job.store.expanduser())) as store:
        try:
            with in_use(store.folder):
                async with ResourcePool(store.folder, progress, Budget.of(job.run), cache=store) as pool:
                    yield store, pool
        finally:
            with suppress(Outage):  # The next run tries again, and this must not hide what ended this one.
                delete_cases_without_run(store)
