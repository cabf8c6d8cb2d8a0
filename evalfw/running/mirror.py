"""Keeps the trackers of a sweep's runs up to date."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any

from evalfw.config.job import Job
from evalfw.core.protocols import Tracker
from evalfw.running.workshop import Workshop
from evalfw.store import Run, Store
from evalfw.tracking.uploader import Uploader


class Mirror:
    def __init__(self, workshop: Workshop, store: Store) -> None:
        self._workshop = workshop
        self._store = store
        self._uploaders: defaultdict[str, list[Uploader]] = defaultdict(list)
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._run_over = asyncio.Event()
        self._following: list[asyncio.Task[None]] = []

    def add(self, job: Job, run: Run, follows: bool) -> None:
        """If it `follows` the run, cases are sent as they are done, and not only by `finish`."""
        for name, settings in job.tracker.items():
            uploader = Uploader(name, settings, run, self._store, self._workshop.progress.say)
            uploader.use(partial(self._build, name, job))
            self._uploaders[run.id].append(uploader)
            if follows:
                self._following.append(asyncio.create_task(uploader.follow(self._starting[name], self._run_over)))
                self._workshop.callback(self._following[-1].cancel)

    async def finish(self, run: Run, summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Sends the rest, with one more try for a tracker that failed earlier, and gives each one's status."""
        self._run_over.set()
        await asyncio.gather(*self._following)
        uploaders = self._uploaders[run.id]
        await asyncio.gather(*(each.catch_up(self._starting[each.name], summary) for each in uploaders))
        return {each.name: each.status() for each in uploaders}

    def _build(self, name: str, job: Job) -> Tracker:
        tracker: Tracker = self._workshop.build("tracker", f"tracker.{name}", job.tracker[name], job).piece
        return tracker
