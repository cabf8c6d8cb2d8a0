"""Builds the pieces of jobs, and owns the models and connections that the jobs of a sweep share."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import Any

from evalfw.config.job import Job
from evalfw.core import registry
from evalfw.core.code_version import source_of
from evalfw.core.masking import redact
from evalfw.core.protocols import Judge, Reply, Target
from evalfw.core.settings import JudgeSettings, ModelSettings, PieceSettings, TargetSettings
from evalfw.core.text import digest
from evalfw.engine.scheduling.budget import Budget
from evalfw.engine.scheduling.endpoint import Endpoint
from evalfw.engine.scheduling.limiter import Limiter
from evalfw.engine.scheduling.scheduler import Cache, Scheduler
from evalfw.running.progress import Progress


class _MemoryCache(dict[str, Reply]):
    def cached_reply(self, key: str) -> Reply | None:
        return self.get(key)

    def cache_reply(self, key: str, reply: Reply) -> None:
        self[key] = reply


class Workshop(AsyncExitStack):
    """Leaving it closes every piece that it opened."""

    def __init__(self, folder: Path, cache: Cache | None, progress: Progress, budget: Budget) -> None:
        super().__init__()
        self.folder = folder
        self.progress = progress
        self.budget = budget
        self._cache = cache
        self._targets: dict[str, Built] = {}
        self._models: dict[str, tuple[Built, Scheduler]] = {}
        self._limiters: dict[tuple[str, str], Limiter] = {}
        self._opened: set[Built] = set()

    def build(self, kind: registry.Kind, key: str, settings: PieceSettings, job: Job) -> Built:
        built = Built(self, job, key)
        built.piece = registry.build(kind, settings, built)
        built.version = getattr(built.piece, "version", None)
        is_users_class = kind == "judge" and ":" in settings.type
        if is_users_class and built.version is None:
            built.version = source_of(type(built.piece))
        return built

    def target(self, settings: TargetSettings, key: str, job: Job) -> Built:
        if (identity := digest(settings)) not in self._targets:
            self._targets[identity] = self.build("target", key, settings, job)
        return self._targets[identity]

    def model(self, settings: ModelSettings, key: str, job: Job) -> tuple[Built, Scheduler]:
        if (identity := digest([settings, job.run.cache])) not in self._models:
            model = self.build("model", key, settings, job)
            limiter = self._limiters.setdefault((model.piece.endpoint, settings.name), Limiter())
            limiter.restrict(job.run.concurrency, settings.limits)
            endpoint = Endpoint(model.piece, settings, limiter, self.budget, model.note)
            self._models[identity] = model, Scheduler(endpoint, self._cache if job.run.cache else self._for_hits(job))
        return self._models[identity]

    def _for_hits(self, job: Job) -> Cache | None:
        """Even past the cache, a query and a document are judged once, so that all jobs share their grade."""
        return _MemoryCache() if self._cache and getattr(job.target, "limit", 1) != 1 else None

    async def open(self, built: Built) -> None:
        """Connects a piece and those that it uses, each only once."""
        for used in built.uses:
            await self.open(used)
        if isinstance(built.piece, AbstractAsyncContextManager) and built not in self._opened:
            await self.enter_async_context(built.piece)
            self._opened.add(built)


class Built:
    """A piece, with the `Resources` that it was lent and what it did with them."""

    piece: Any
    version: Any
    """What a judge's verdicts depend on, beside its settings."""

    def __init__(self, workshop: Workshop, job: Job, key: str) -> None:
        self.key = key
        self.folder = workshop.folder
        self.uses: list[Built] = []
        self.schedulers: list[Scheduler] = []
        self._notes: dict[str, None] = {}
        self._workshop = workshop
        self._job = job

    def model(self, own: ModelSettings | None = None, params: Mapping[str, Any] | None = None) -> Scheduler:
        settings = own or self._job.model
        settings = settings.model_copy(update={"params": {**settings.params, **(params or {})}})
        model, scheduler = self._workshop.model(settings, f"{self.key}.model" if own else "model", self._job)
        self.uses.append(model)
        self.schedulers.append(scheduler)
        return scheduler

    def target(self, settings: TargetSettings) -> Target:
        self.uses.append(self._workshop.target(settings, self.key, self._job))
        target: Target = self.uses[-1].piece
        return target

    def judge(self, name: str, settings: JudgeSettings) -> Judge:
        self.uses.append(member := self._workshop.build("judge", f"{self.key}.{name}", settings, self._job))
        self.schedulers += member.schedulers
        judge: Judge = member.piece
        return judge

    @property
    def uses_runs_model(self) -> bool:
        return any(used.key == "model" or used.uses_runs_model for used in self.uses)

    def note(self, text: str) -> None:
        self._notes[redact(text)] = None

    def say(self, text: str) -> None:
        self._workshop.progress.say(text)

    def notes(self) -> list[str]:
        return [*self._notes, *(note for used in self.uses for note in used.notes())]
