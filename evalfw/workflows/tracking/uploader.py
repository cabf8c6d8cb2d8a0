"""Sends one run to one tracker, in chunks that count as sent only once they are acknowledged."""

import asyncio
import inspect
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

from evalfw.core.errors import ConfigError, describe
from evalfw.core.masking import redact
from evalfw.core.protocols import Trace, Tracker
from evalfw.core.settings import TrackerSettings
from evalfw.core.text import digest
from evalfw.store import Run, Store
from evalfw.workflows.tracking.section import UploadStatus
from evalfw.workflows.tracking.traces import Tracer
from evalfw.workflows.tracking.write_back import tracker_for

_MISTAKES = (AttributeError, NameError, TypeError)
"""In a tracker's code, which another try would only repeat."""
_CHUNK = 200
_LOOK_EVERY_S = 1.0
_RETRY_AFTER_S = (0.5, 2.0)


class Uploader:
    def __init__(
        self, name: str, settings: TrackerSettings, run: Run, tracer: Tracer, store: Store, say: Callable[[str], None]
    ) -> None:
        self.name = name
        self.error: str | None = None
        self._key = f"{name} {digest(settings)}"  # Another project is another upload.
        self._settings = settings
        self._run = run
        self._store = store
        self._say = say
        self._upload = store.upload(run.id, self._key)
        self._tracer = tracer
        self._tracker: Tracker | None = None
        self._is_started = False

    def use(self, build: Callable[[], Tracker]) -> None:
        try:
            tracker = build()
            for method in ("start", "send", "finish"):
                if not inspect.iscoroutinefunction(getattr(tracker, method, None)):
                    raise ConfigError(f"a tracker needs `async def {method}`")
            self._tracker = tracker_for(self._run, self._settings, tracker)
        except Exception as error:
            self._fail(error)

    async def follow(self, starting: asyncio.Lock, run_over: asyncio.Event) -> None:
        """Uploads while the run goes on. A fault here never stops the run."""
        while not run_over.is_set() and not self.error:
            await self.catch_up(starting)
            with suppress(TimeoutError):
                await asyncio.wait_for(run_over.wait(), _LOOK_EVERY_S)

    async def catch_up(self, starting: asyncio.Lock, summary: dict[str, Any] | None = None) -> None:
        """Sends the complete records that are missing, and then any `summary` if that was all of them."""
        if (tracker := self._tracker) is None or self._upload.finished:
            return
        try:
            if not self._is_started:
                async with starting:  # The jobs of a sweep would otherwise race to create one dataset.
                    await self._start(tracker)
            while chunk := self._next_chunk():
                await _with_retries(lambda: self._send(tracker, chunk))
            if summary and self._upload.acknowledged == self._run.size and (ended := self._run.ended):
                await _with_retries(lambda: tracker.finish(summary, ended))
                self._upload.finished = True
                self._save()
            self.error = None
        except Exception as error:
            self._fail(error)

    def status(self) -> UploadStatus:
        upload = self._upload
        error = None if self._upload.finished else self.error
        return UploadStatus(upload.acknowledged - upload.skipped, upload.finished, upload.link or None, error)

    async def _start(self, tracker: Tracker) -> None:
        experiment = self._tracer.experiment(self._upload.state, self._save)
        self._upload.link = await _with_retries(lambda: tracker.start(experiment))
        self._is_started = True
        self._save()
        if self._upload.link:
            self._say(f"{self.name}: {self._upload.link}")

    def _next_chunk(self) -> list[Trace | None]:
        """A chunk that may have arrived is sent again as it was. None stands for a record that will never be judged."""
        upload = self._upload
        unacknowledged = upload.attempted - upload.acknowledged
        records = islice(self._store.records(self._run, upload.acknowledged), unacknowledged or _CHUNK)
        traces = map(self._tracer.trace, records)
        if self._run.settled and self._run.status == "finished":
            return list(traces)
        return list(takewhile(bool, traces))  # An incomplete record may yet be judged, and they go in order.

    async def _send(self, tracker: Tracker, chunk: list[Trace | None]) -> None:
        upload = self._upload
        traces = list(filter(None, chunk))
        resent = upload.attempted > upload.acknowledged
        upload.attempted = upload.acknowledged + len(chunk)
        self._save()
        if traces:
            await tracker.send(traces, resent)
        upload.acknowledged = upload.attempted
        upload.skipped += len(chunk) - len(traces)
        self._save()

    def _save(self) -> None:
        self._store.save_upload(self._run.id, self._key, self._upload)

    def _fail(self, error: Exception) -> None:
        if self.error is None and not self._run.ended:
            self._say(f"{self.name}: {_cause(error)} The run goes on, and can be sent later with `evalfw sync`.")
        self.error = _cause(error)


def _cause(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, _MISTAKES) else []
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return " ".join(redact(describe(error)).split())[:400].rstrip(".") + place + "."


async def _with_retries[T](attempt: Callable[[], Awaitable[T]]) -> T:
    for pause_s in _RETRY_AFTER_S:
        try:
            return await attempt()
        except _MISTAKES:
            raise
        except Exception:
            await asyncio.sleep(pause_s)
    return await attempt()
