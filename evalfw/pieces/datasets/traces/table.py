"""Chooses among a project's traces, and fetches those into a table on disk."""

import gc
import heapq
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import batched

from evalfw.core.calling import call
from evalfw.core.errors import EvalError
from evalfw.core.protocols import Row, Table, TraceSource, Window
from evalfw.pieces.datasets.cases import lot
from evalfw.pieces.datasets.spool import Spool
from evalfw.pieces.datasets.traces.rows import UNFINISHED, RowMaker, TraceRequest
from evalfw.pieces.datasets.traces.settings import TraceSettings

SERVICE = "traced in"
PROJECT = "project"
"""Among a dataset's details: the type of tracker that holds its traces, and their project's id there."""
STEPS = "steps"
NOT_READ = "not read"

_OURS = "left out as evalfw's own:"
_OTHER_NAME = "left out by name:"
_NOT_DRAWN = "left out of the sample:"
_GONE = "gone before they were read:"
_BATCH = 100
_SAY_ABOVE = 2000
_MARGIN = timedelta(seconds=1)


class NoTraces(EvalError):
    """Nothing was checked, so the command must not look as if it had passed."""


class TraceTable:
    def __init__(self, source: TraceSource, settings: TraceSettings, request: TraceRequest, now: datetime) -> None:
        self._source = source
        self._settings = settings
        self._request = request
        self._window = settings.window(now)
        self._name = settings.project
        self._counts: Counter[str] = Counter()

    async def read(self, spool: Spool[Row], say: Callable[[str], None]) -> Table:
        """All the rows are fetched before any is stored, so that the store is not locked while the service answers."""
        request = self._request
        project = await call(self._source.project_id)
        starts: dict[str, float] = await call(self._choose)
        if len(starts) > _SAY_ABOVE:
            say(f"Reading {len(starts):,} traces of {self._name}.")
        reads_steps = request.has_outputs and (request.needs_steps or self._settings.read_steps)
        maker = RowMaker(self._name, request, self._counts)
        oldest_first = sorted(starts, key=lambda trace_id: (starts[trace_id], trace_id))
        for ids in batched(oldest_first, _BATCH, strict=False):
            first, last = (datetime.fromtimestamp(starts[each], UTC) for each in (ids[0], ids[-1]))
            traces = await call(self._source.traces, ids, Window(first - _MARGIN, last + _MARGIN), reads_steps)
            by_id = {trace.id: trace for trace in traces}
            for trace_id in ids:
                if trace_id not in by_id:
                    self._counts[_GONE] += 1
                elif row := maker.row(by_id[trace_id]):
                    spool.add(row)
            gc.collect(0)  # An HTTP reply is a cycle of a few large objects, which would pile up by the thousand.

        bounds = {"since": self._window.since.isoformat(), "until": self._window.until.isoformat()}
        counts = {name: f"{count:,}" for name, count in self._counts.items() if count}
        if not maker.size:
            raise NoTraces(self._nothing_to_judge(bounds, counts))
        maker.check()
        details = {SERVICE: self._source.service, PROJECT: project, **bounds, **counts}
        if maker.first_reading:
            details["read as"] = maker.first_reading
        if request.has_outputs and not reads_steps:
            details[STEPS] = NOT_READ
        return Table(self._name, list(maker.columns), spool, details, is_private=True, is_read=True, implied=bounds)

    def _choose(self) -> dict[str, float]:
        """The start of each trace that is to be fetched, by its id. A trace that is listed twice counts once."""
        settings = self._settings
        seed = self._request.seed
        limit = self._request.limit
        starts = {}
        for listed in self._source.listing(self._window):
            if listed.is_ours:
                self._counts[_OURS] += 1
            elif settings.name and listed.name not in settings.name:
                self._counts[_OTHER_NAME] += 1
            elif settings.sample < 1 and lot(listed.id, seed) >= settings.sample:
                self._counts[_NOT_DRAWN] += 1
            elif not listed.is_finished:
                self._counts[UNFINISHED] += 1
            else:
                starts[listed.id] = listed.started
        if limit and limit < len(starts):
            self._counts[_NOT_DRAWN] += len(starts) - limit
            return {each: starts[each] for each in heapq.nsmallest(limit, starts, key=lambda each: lot(each, seed))}
        return starts

    def _nothing_to_judge(self, bounds: dict[str, str], counts: dict[str, str]) -> str:
        found = ", ".join(f"{name} {count}" for name, count in counts.items()) or "none was found"
        return (
            f"{self._name} has no traces to judge from {bounds['since']} to {bounds['until']} ({found}). "
            "Nothing was checked. dataset.since sets how far back to look."
        )
