"""Keeps the trackers of a sweep's runs up to date."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from evalfw.core.settings import TrackerSettings
from evalfw.engine.resources import ResourcePool
from evalfw.results.summary import RunSummary
from evalfw.store import Run, Store
from evalfw.workflows.tracking.section import Uploads
from evalfw.workflows.tracking.traces import FurtherScores, Tracer
from evalfw.workflows.tracking.uploader import Uploader


class TrackerSync:
    def __init__(self, pool: ResourcePool, store: Store, further: Sequence[type[FurtherScores]]) -> None:
        self._pool = pool
        self._store = store
        self._further = further
        self._uploaders: defaultdict[str, list[Uploader]] = defaultdict(list)
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._run_over = asyncio.Event()
        self._following: list[asyncio.Task[None]] = []

    def add(self, trackers: Mapping[str, TrackerSettings], run: Run, *, follows: bool) -> None:
        """If it `follows` the run, cases are sent as they are done, and not only by `finish`."""
        for name, settings in trackers.items():
            tracer = Tracer(run, self._store, [kind(run, self._store) for kind in self._further])
            uploader = Uploader(name, settings, run, tracer, self._store, self._pool.progress.say)
            uploader.use(partial(self._pool.tracker, name, settings))
            self._uploaders[run.id].append(uploader)
            if follows:
                self._following.append(asyncio.create_task(uploader.follow(self._starting[name], self._run_over)))
                self._pool.callback(self._following[-1].cancel)

    async def finish(self, summary: RunSummary) -> RunSummary:
        """Sends the rest, with one more try for a tracker that failed earlier, and adds each one's status."""
        if not (uploaders := self._uploaders[summary.id]):
            return summary
        self._run_over.set()
        await asyncio.gather(*self._following)
        figures = summary.json()
        async with asyncio.TaskGroup() as tasks:
            for uploader in uploaders:
                tasks.create_task(uploader.catch_up(self._starting[uploader.name], figures))
        return summary.adding(Uploads({each.name: each.status() for each in uploaders}, summary.run.size))
