"""Looks for a fall in quality, and after one asks whether the judge still scores outputs as it did."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from evalfw.config.spec import SweepSpec
from evalfw.core.errors import ConfigError, EvalError
from evalfw.core.job import Job
from evalfw.core.judging import judge_output, parts_of
from evalfw.core.masking import redact
from evalfw.core.records import Charge, Judgment
from evalfw.engine.accounts import charge_of, remaining_budget
from evalfw.engine.prepare import how_to_complete
from evalfw.engine.progress import Progress
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.budget import Budget
from evalfw.features.drift.guards import is_of_decisions
from evalfw.features.drift.section import Drift, FallFound
from evalfw.features.drift.settings import DriftSettings
from evalfw.results import folder
from evalfw.results.files import write_pages, write_results
from evalfw.results.summary import RunSummary
from evalfw.results.sweep import AnalysedRun
from evalfw.store import Recheck, Record, Run, Store
from evalfw.store.deletion import delete_runs
from evalfw.workflows.catalogue import workflow_of
from evalfw.workflows.evaluate import evaluate
from evalfw.workflows.judge_tests import without_gate
from evalfw.workflows.recap import Recap
from evalfw.workflows.tracking.section import Uploads

_CHANGES_TO_SEE = 20
"""The sample is large enough to hold so many changed verdicts if the judge alone made the fall."""
_FEWEST_RECHECKED, _MOST_RECHECKED = 50, 400


def drifting(job: Job) -> Job:
    """The job as one that looks for drift."""
    if not job.judge:
        raise ConfigError("Name the judge whose scores to watch, as in judge=relevance.")
    if job.target.type != "recorded":
        raise ConfigError(
            "Drift is found in the outputs that an app gave over time, and a live target would give them all now. "
            "Add target=recorded, with traces, a guard's decisions or a log as the dataset."
        )
    dataset = job.dataset
    if dataset.type == "decisions":
        if dict(dataset)["only"] != "all":
            raise ConfigError("Drift is measured on all of a guard's decisions, so leave dataset.only out.")
        dataset = dataset.model_copy(update={"with_verdicts": True})
    job = job.model_copy(update={"mode": "drift", "dataset": dataset})
    return without_gate(job)


async def find_drift(spec: SweepSpec, progress: Progress) -> Recap:
    if spec.is_sweep:
        raise ConfigError("`evalfw drift` takes one run. For several judges, write judge=a,b without -m.")
    analysed: list[AnalysedRun] = []
    recap = await evaluate(spec, progress, analysed.append)
    job = spec.jobs[0].job
    summary = analysed[0].summary
    with closing(Store(summary.store_folder)) as store:
        _delete_earlier_checks(summary.run, store)
        budget = remaining_budget(job.run, [summary.run], store)
        if not await _recheck(summary, lambda: job, store, budget, progress):
            return recap
        store.save_run(summary.run)
        return _write(summary.run, store, recap.out, summary.all(Uploads))


def _delete_earlier_checks(run: Run, store: Store) -> None:
    """Each has a copy of a guard's decisions. Made every hour, they would fill the disk and outlive `keep_days`."""
    if run.status != "finished" or not is_of_decisions(run):
        return
    earlier = [each for each in store.runs() if each.started < run.started and each.status == "finished"]
    if replaced := [each for each in earlier if _watched(each) == _watched(run)]:
        delete_runs(store, replaced)


def _watched(run: Run) -> object:
    return run.mode, run.config["dataset"], sorted(run.judges)


async def find_drift_in(
    run: Run, job_of: Callable[[], Job], store: Store, out: Path | None, progress: Progress
) -> Recap:
    """The run's own record stays as it is. `job_of` is called only if its judges are to be asked again."""
    if run.status != "finished" or run.settled:
        raise ConfigError(f"{run.id} did not judge all of its cases. {how_to_complete(run)}")
    if not run.scoring_judges:
        raise ConfigError(f"{run.id} has no judge whose scores to watch. Add one with `evalfw rejudge`.")
    run = replace(run, rechecks={}, config=run.config | {"mode": "drift"})
    summary = workflow_of("drift").reader(run, store).read()
    out = out or store.folder / "drift" / run.id
    folder.claim(out, run.id, store.folder)
    await _recheck(summary, job_of, store, Budget.of(run.settings.run), progress)
    return _write(run, store, out)


def _write(run: Run, store: Store, out: Path, uploads: Iterable[Uploads] = ()) -> Recap:
    analysed = write_results(workflow_of("drift").reader(run, store), out)
    analysed.summary = analysed.summary.adding(*uploads)
    write_pages(analysed.summary, out, [analysed])
    return Recap.of(analysed.summary, out)


async def _recheck(
    summary: RunSummary, job_of: Callable[[], Job], store: Store, budget: Budget, progress: Progress
) -> bool:
    """Adds to the run's `rechecks`, and tells whether there was any to make."""
    run = summary.run
    chosen = summary.run.section(DriftSettings).recheck
    falls = {each.judge: each.fall for each in summary.all(Drift) if each.fall and run.judges[each.judge].model}
    if not falls or chosen == 0 or run.status != "finished":
        return False
    started = time.time()
    async with ResourcePool(store.folder, progress, budget) as pool:  # It has no cache, and so leaves that as it is.
        for name, fall in falls.items():
            records = _sample(run, name, store, fall, chosen)
            progress.say(f"Judging {len(records):,} outputs again, to see whether {name} has changed.")
            try:
                run.rechecks[name] = await _judge_again(records, name, job_of(), pool)
            except EvalError as error:
                run.rechecks[name] = Recheck({}, Charge(), redact(str(error)).rstrip("."))
    run.seconds += time.time() - started
    return True


def _sample(run: Run, judge: str, store: Store, fall: FallFound, chosen: int | None) -> dict[int, Record]:
    """Scored records from before the fall and from since, by their numbers."""
    needed = math.ceil(_CHANGES_TO_SEE / abs(fall.causes.whole))
    size = chosen or min(_MOST_RECHECKED, max(_FEWEST_RECHECKED, needed))
    rng = random.Random(run.settings.run.seed)
    rows = {row for side in (fall.rows_before, fall.rows_since) for row in rng.sample(side, min(size, len(side)))}
    drawn = ((row, record) for row, record in enumerate(store.records(run)) if row in rows)
    return {row: record for row, record in drawn if record.output and record.top(judge).score is not None}


async def _judge_again(records: dict[int, Record], name: str, job: Job, pool: ResourcePool) -> Recheck:
    judge = pool.judge(job.judge[name], f"judge.{name}", job)
    await pool.open(judge)

    async def ask(record: Record) -> Judgment:
        assert record.output
        return await judge_output(name, judge.piece, record.case, *parts_of(record.output)[0])

    judgments = dict(zip(records, await asyncio.gather(*map(ask, records.values())), strict=True))
    scores = {row: judgment.score for row, judgment in judgments.items() if judgment.score is not None}
    error = next((judgment.error for judgment in judgments.values() if judgment.error), None)
    if 2 * len(scores) < len(judgments):  # So few would not show a change, and would pass for a judge that has held.
        scores = {}
    return Recheck(scores, charge_of(judgments.values()), error and error.rstrip("."))
