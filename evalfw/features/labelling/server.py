"""Serves a session on loopback, to whoever has its link."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from pydantic_core import to_json

from evalfw.core.errors import ConfigError, EvalError
from evalfw.features.labelling.session import LabelSession
from evalfw.results.render.html import for_browser, page

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serving(session: LabelSession, port: int = 0) -> AsyncIterator[str]:
    """Gives the link."""
    token = secrets.token_urlsafe(24)

    async def handle(request: web.BaseRequest) -> web.Response:
        # The host stops a site whose name is made to lead here, and the origin one that posts from another tab.
        is_local = request.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        own = f"http://{request.headers.get('Host')}"
        has_token = secrets.compare_digest(request.query.get("token", "").encode(errors="replace"), token.encode())
        if not (is_local and has_token and request.headers.get("Origin", own) == own):
            return web.Response(status=403, text="Use the link that `evalfw label` printed.", headers=_HEADERS)
        try:
            return await _answer(request, session)
        except (ValueError, TypeError, LookupError, EvalError) as error:
            return web.Response(status=400, text=f"Not saved. {error}", headers=_HEADERS)

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except (OSError, OverflowError) as error:
            raise ConfigError(f"Cannot listen on port {port}: {error}. Leave out --port to take a free one.") from None
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/?token={token}"
    finally:
        await runner.cleanup()


async def _answer(request: web.BaseRequest, session: LabelSession) -> web.Response:
    tab, problem = request.query.get("tab", ""), None
    match request.method, request.path:
        case "GET", "/":
            return web.Response(body=b"".join(page("label", ["label"])), content_type="text/html", headers=_HEADERS)
        case "POST", "/label":
            given = await request.json()
            problem = session.label(given["key"], given["label"], tab)
        case "POST", "/undo":
            problem = session.undo(tab)
        case "GET", "/state" | "/figures":
            pass
        case _:
            return web.Response(status=404, headers=_HEADERS)
    answer = session.figures() if request.path == "/figures" else session.state(tab) | {"problem": problem}
    body = for_browser(to_json(answer, inf_nan_mode="null"))
    return web.Response(body=body, content_type="application/json", headers=_HEADERS)
