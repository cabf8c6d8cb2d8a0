"""What the app asks for in order to let a person work through a queue of outputs."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import closing
from functools import partial
from pathlib import Path

from aiohttp import web

from evalfw.core.calling import BoundlessPool
from evalfw.core.errors import ConfigError
from evalfw.features.labelling.figures import figures_of
from evalfw.features.labelling.labeller import Labeller
from evalfw.features.labelling.queue import USUAL_GOAL, LabelQueue, of_difference, of_run
from evalfw.features.labelling.session import LabelSession
from evalfw.results.sections import Json
from evalfw.store import Run, Store
from evalfw.workflows.compare import paired_runs
from evalfw.workflows.viewer.answers import answer_in, posted
from evalfw.workflows.viewer.pages import runs_of_page
from evalfw.workflows.viewer.server import Route, Routes
from evalfw.workflows.viewer.slow_work import SlowWork

GIVEN = "given"
"""In an address, the name of the session that `evalfw label` was started with."""


class Labelling:
    """Each request names its queue by `label`, which is a run, `A..B` or `given`, and by `judge`."""

    def __init__(self, store: Store | None, labeller: Labeller, given: LabelSession | None = None) -> None:
        """A folder in which only guards have worked has no store of runs."""
        self._store = store
        self._labeller = labeller
        self._given = given
        self._sessions: dict[Hashable, LabelSession] = {}
        self._making = SlowWork[LabelQueue]()
        self._threads = BoundlessPool()

    def routes(self) -> Routes:
        return {
            ("GET", "/judges"): self._judges,
            ("GET", "/state"): self._in_session(self._state),
            ("POST", "/label"): self._in_session(self._label),
            ("POST", "/undo"): self._in_session(self._undo),
            ("GET", "/figures"): self._in_session(self._figures),
            ("GET", "/own-labels"): self._in_session(self._own_labels),
            ("GET", "/own-label"): self._in_session(self._own_label),
            ("POST", "/own-label"): self._in_session(self._change),
        }

    async def _judges(self, request: web.BaseRequest) -> list[str]:
        name = request.query["label"]
        return [] if name == GIVEN else list(self._runs(name)[-1].judges)

    async def _state(self, session: LabelSession, request: web.BaseRequest) -> Json:
        return session.state(_tab(request)) | {"problem": None}

    async def _label(self, session: LabelSession, request: web.BaseRequest) -> Json:
        body = await self._posted(session, request)
        answer = answer_in(body, session.queue.form, self._labeller)
        problem = session.label(body["key"], answer, _tab(request), is_retry=bool(body.get("is_retry")))
        return session.state(_tab(request)) | {"problem": problem}

    async def _undo(self, session: LabelSession, request: web.BaseRequest) -> Json:
        problem = session.undo(_tab(request))
        return session.state(_tab(request)) | {"problem": problem}

    async def _figures(self, session: LabelSession, request: web.BaseRequest) -> list[tuple[str, str]]:
        if (run := session.queue.run) is None:
            return []
        assert self._store
        work = partial(figures_of, run, session.queue.form.judge, self._store.folder)
        figures: list[tuple[str, str]] = await asyncio.wrap_future(self._threads.submit(work))
        if figures:
            self._labeller.sees_figures()
        return figures

    async def _own_labels(self, session: LabelSession, request: web.BaseRequest) -> Json:
        return session.own_labels(max(0, int(request.query.get("start", 0))))

    async def _own_label(self, session: LabelSession, request: web.BaseRequest) -> Json:
        return session.own_label(request.query["key"], shows_verdict="verdict" in request.query)

    async def _change(self, session: LabelSession, request: web.BaseRequest) -> Json:
        body = await self._posted(session, request)
        session.change(body["key"], answer_in(body, session.queue.form, self._labeller), _tab(request))
        return session.own_label(body["key"], shows_verdict=False)

    async def _posted(self, session: LabelSession, request: web.BaseRequest) -> Json:
        """An answer that is tried again says what an earlier server had shown."""
        body = await posted(request)
        if body.get("is_seen"):
            self._labeller.sees_verdict(session.queue.form.judge, body["key"])
        return body

    def _in_session(self, handle: Callable[[LabelSession, web.BaseRequest], Awaitable[object]]) -> Route:
        async def route(request: web.BaseRequest) -> object:
            session = await self._session(request.query.get("label", GIVEN), request.query.get("judge"))
            return await handle(session, request) if session else {"is_working": True}

        return route

    async def _session(self, name: str, judge: str | None) -> LabelSession | None:
        """None while its queue is being made."""
        if name == GIVEN:
            if self._given is None:
                raise ConfigError("This page was opened by `evalfw label`. Start that again, or choose a run here.")
            return self._given
        runs = self._runs(name)
        key = name, judge, *(run.ended for run in runs)
        if key not in self._sessions:
            assert self._store
            queue = await self._making.result(key, partial(_make_queue, self._store.folder, runs, judge))
            if queue is None:
                return None
            self._sessions.setdefault(key, LabelSession(queue, self._labeller, USUAL_GOAL))
        return self._sessions[key]

    def _runs(self, name: str) -> list[Run]:
        if self._store is None:
            raise ConfigError("This store has no runs.")
        return runs_of_page(self._store, name)


def _tab(request: web.BaseRequest) -> str:
    return request.query.get("tab", "")


def _make_queue(folder: Path, runs: list[Run], judge: str | None) -> LabelQueue:
    if len(runs) == 2:
        with paired_runs(runs[0].id, runs[1].id, folder) as paired:
            return of_difference(paired, judge)
    with closing(Store(folder)) as store:
        return of_run(store, runs[0], judge, is_doubtful=False)
