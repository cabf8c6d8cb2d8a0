"""What the commands that serve the browser app have in common."""

import argparse
import asyncio
import html
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalfw.cli.terminal import show
from evalfw.results.sections import Json
from evalfw.workflows.viewer.server import Routes, serving


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, help="the port to listen on (default: any free port)")
    parser.add_argument("--no-open", action="store_true", help="do not open a browser")


def serve(routes: Routes, settings: Json, flags: argparse.Namespace, verb: str) -> None:
    """Until Ctrl-C. The first line that it prints is the `verb` and the link."""
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(routes, settings, flags.port, verb, opens=sys.stdout.isatty() and not flags.no_open))


async def _serve(routes: Routes, settings: Json, port: int, verb: str, *, opens: bool) -> None:
    async with serving(routes, settings, port) as link:
        show([f"{verb} at {link}", "Each label is saved at once. Ctrl-C ends the server."])
        with TemporaryDirectory() as private:
            if opens:  # Through a file, since other users can read a browser's command line, and so the token.
                page = Path(private, "evalfw.html")
                page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">')
                asyncio.get_running_loop().run_in_executor(None, webbrowser.open, page.as_uri())
            await asyncio.Event().wait()
