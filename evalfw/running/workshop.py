"""Builds the pieces of jobs, and owns what the jobs of a sweep share."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from evalfw import registry
from evalfw.config.job import Job
from evalfw.models.limiter import Limiter
from evalfw.models.scheduler import Scheduler
from evalfw.running.progress import Progress
from evalfw.settings import ModelSettings
from evalfw.store import Store, StoredDataset
from evalfw.text import digest


@dataclass
class Workshop:
    store: Store
    progress: Progress
    stack: AsyncExitStack
    datasets: dict[str, StoredDataset] = field(default_factory=dict)
    targets: dict[str, "Built"] = field(default_factory=dict)
    _models: dict[str, tuple["Built", Scheduler]] = field(default_factory=dict)
    _limiters: dict[tuple[str, str], Limiter] = field(default_factory=dict)
    _opened: set["Built"] = field(default_factory=set)

    def build(self, kind: registry.Kind, key: str, settings: Any, job: Job) -> "Built":
        built = Built(self, job, key)
        built.piece = registry.build(kind, settings, built)
        return built

    def model(self, settings: ModelSettings, key: str, job: Job) -> tuple["Built", Scheduler]:
        identity = digest([settings, job.run.cache])
        if identity not in self._models:
            model = self.build("model", key, settings, job)
            ceiling = min(job.run.concurrency, settings.limits.concurrency or job.run.concurrency)
            limiter = Limiter(ceiling, settings.limits.requests_per_minute)
            limiter = self._limiters.setdefault((model.piece.endpoint, settings.name), limiter)
            cache = self.store if job.run.cache else None
            self._models[identity] = model, Scheduler(model.piece, settings, limiter, cache, model.note)
        return self._models[identity]

    async def open(self, built: "Built") -> None:
        """Connects a piece and its models, each only once, until the end of the sweep."""
        for each in [*built.models, built]:
            if isinstance(each.piece, AbstractAsyncContextManager) and each not in self._opened:
                await self.stack.enter_async_context(each.piece)
                self._opened.add(each)


class Built:
    """A piece, with the `Resources` that it was lent and what it did with them."""

    piece: Any

    def __init__(self, workshop: Workshop, job: Job, key: str) -> None:
        self.key = key
        self.folder = workshop.store.folder
        self.models: dict[Built, Scheduler] = {}
        self._notes: dict[str, None] = {}
        self._workshop = workshop
        self._job = job

    def model(self, own: ModelSettings | None = None, params: Mapping[str, Any] | None = None) -> Scheduler:
        settings = own or self._job.model
        settings = settings.model_copy(update={"params": {**settings.params, **(params or {})}})
        model, scheduler = self._workshop.model(settings, f"{self.key}.model" if own else "model", self._job)
        self.models[model] = scheduler
        return scheduler

    def note(self, text: str) -> None:
        self._notes[text] = None

    def say(self, text: str) -> None:
        self._workshop.progress.say(text)

    def notes(self) -> list[str]:
        return [*self._notes, *(note for model in self.models for note in model.notes())]

    @property
    def model_label(self) -> str | None:
        return ", ".join(scheduler.settings.label for scheduler in self.models.values()) or None
