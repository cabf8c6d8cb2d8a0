"""Runs jobs in rounds: go through the cases, send what is missing in batches, wait, and go through them again.

A judge whose reply is missing gives up, and its judgment is not stored. In the next round it starts again and finds
that reply. So a judge that needs several replies in turn takes several rounds, and no case waits in memory.
"""

from contextlib import ExitStack
from dataclasses import dataclass

from evalfw.core.errors import Outage
from evalfw.core.protocols import Reply
from evalfw.engine.batching.allowance import Allowance
from evalfw.engine.batching.answers import BatchAnswers
from evalfw.engine.batching.backlog import Backlog
from evalfw.engine.batching.checks import schedulers_of
from evalfw.engine.batching.pipeline import PipelineInRounds
from evalfw.engine.batching.sender import Sender
from evalfw.engine.pipeline import run_together
from evalfw.engine.prepare import PreparedRun, sharing_outputs, uses_batches
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.pieces.datasets.spool import spooling
from evalfw.store import Store


async def run_in_rounds(jobs: list[PreparedRun], pool: ResourcePool, store: Store) -> None:
    """As `run_jobs`, for jobs of which some use batches."""
    store.batches.create()
    await run_together([Rounds(jobs, pool, store).run()], store, pool.progress)


@dataclass
class _BatchedModel:
    scheduler: Scheduler
    answers: BatchAnswers
    sender: Sender

    @property
    def steps(self) -> int:
        return self.sender.steps + self.sender.batches.collected


class Rounds:
    def __init__(self, jobs: list[PreparedRun], pool: ResourcePool, store: Store) -> None:
        self._jobs = jobs
        self._store = store
        self._progress = pool.progress
        self._batched = [prepared for prepared in jobs if uses_batches(prepared, store)]
        self._runs = runs = {prepared.run.id for prepared in self._batched}
        self._allowance = Allowance(pool.budget, [prepared.run for prepared in self._batched], store)
        self._pipelines = [PipelineInRounds(group, store, pool.progress, runs) for group in sharing_outputs(jobs)]
        self._own_cache = _OwnCache(store, jobs[0].run.sweep_or_own_id)
        self._models: list[_BatchedModel] = []
        for prepared in self._batched:
            for scheduler in schedulers_of(prepared.judges):
                if scheduler.batch_api and not scheduler.answers_from_batches:
                    cache = store if prepared.job.run.cache else self._own_cache
                    sender = Sender(scheduler, cache, store, self._allowance, pool.progress)
                    answers = BatchAnswers(scheduler, cache, sender.batches, self._allowance, runs)
                    scheduler.answers_from_batches = answers.ask
                    self._models.append(_BatchedModel(scheduler, answers, sender))

    async def run(self) -> None:
        going_live = {prepared.run.id for prepared in self._batched if not prepared.job.run.batch}
        with ExitStack() as ending:
            for model in self._models:
                ending.callback(model.sender.batches.release_all)
            ending.callback(self._allowance.update)  # It also writes what was changed under the locks.
            for model in self._models:
                await model.sender.batches.take_over(self._runs, cancelling=going_live)
            if going_live:  # Live calls must know what the batches have left of the budget.
                await self._on_each_model(sends=False)
            while await self._round():
                pass
            if not any(prepared.run.stopped_by for prepared in self._jobs):
                await self._on_each_model(sends=False)  # An earlier process may have left files to delete.
                self._own_cache.clear()
                for model in self._models:
                    model.sender.batches.mention_others()

    async def _round(self) -> bool:
        """Whether another round is needed."""
        released, steps = self._released(), self._steps()
        with ExitStack() as files:
            for model in self._models:
                model.answers.backlog = Backlog(files.enter_context(spooling(self._store.folder)))
                model.answers.waiting_runs.clear()
            self._allowance.update()
            workers = [worker for pipeline in self._pipelines for worker in pipeline.workers()]
            await run_together(workers, self._store, self._progress)
            self._allowance.update()  # It also stores the target's outputs, before any request about them goes.
            going_on = {prepared.run.id for prepared in self._jobs if not prepared.run.stopped_by}
            waiting = {run for model in self._models for run in model.answers.waiting_runs}
            if not waiting & going_on:
                return bool(going_on) and self._released() != released
            if not waiting <= going_on:  # The next round leaves out what only the stopped runs wanted.
                return True
            await self._exchange()
        if self._steps() == steps:
            self._stop_waiting_runs()
        return True

    async def _exchange(self) -> None:
        is_waiting = any(model.sender.batches.is_waiting for model in self._models)
        sends = not (is_waiting and self._allowance.budget.is_capped)  # What is left of a cap is not yet known.
        for model in self._models:
            model.sender.batches.release(but=model.answers.backlog.earlier_batches)
            if sends:
                await model.sender.start(model.answers.backlog)
        await self._on_each_model(sends)

    async def _on_each_model(self, sends: bool) -> None:
        async def exchange(model: _BatchedModel) -> None:
            try:
                if sends:
                    await model.sender.send(model.answers.backlog)
                await model.sender.batches.wait()
            except Outage as outage:
                model.sender.batches.give_up(outage)

        await run_together(map(exchange, self._models), self._store, self._progress)

    def _stop_waiting_runs(self) -> None:
        for model in self._models:
            if cause := model.sender.batches.outage or model.sender.shortage:
                for prepared in self._jobs:
                    if prepared.run.id in model.answers.waiting_runs and not prepared.run.stopped_by:
                        prepared.run.stopped_by = model.scheduler.endpoint.give_up(cause)

    def _released(self) -> list[int]:
        return [prepared.stop_rule.released for prepared in self._jobs if prepared.stop_rule]

    def _steps(self) -> int:
        return sum(model.steps for model in self._models)


class _OwnCache:
    """Under `run.cache=false`, it lets identical requests of one run or sweep share a reply, across resumes too."""

    def __init__(self, store: Store, owner: str) -> None:
        self._store = store
        self._prefix = f"{owner} "

    def cached_reply(self, key: str) -> Reply | None:
        return self._store.cached_reply(self._prefix + key)

    def cache_reply(self, key: str, reply: Reply) -> None:
        self._store.cache_reply(self._prefix + key, reply)

    def clear(self) -> None:
        self._store.write("DELETE FROM replies WHERE key BETWEEN ? AND ?", self._prefix, f"{self._prefix}~")
