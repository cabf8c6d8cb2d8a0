"""`evalfw view [RUN]`."""

from contextlib import ExitStack

from evalfw.cli import browser
from evalfw.cli.main import command_parser, started
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.features.labelling.labeller import Labeller
from evalfw.results.lookup import existing_store, find_runs
from evalfw.store.labels import LabelStore
from evalfw.workflows.viewer.app import app_routes

_HELP = """\
Opens the stored runs in your browser, where you can read each case, compare two runs and label
outputs. The command starts a web server that only this machine can reach, and runs until Ctrl-C.

settings:
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw view
  evalfw view latest --port 8765 --no-open"""


def main(arguments: list[str]) -> Exit:
    folder, arguments = split_folder("store", arguments)
    parser = command_parser("view", _HELP)
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="a run or a sweep to open first: its id, `latest`, or its out folder"
    )
    parser.add_argument("--by", metavar="NAME", help="the name to save with your labels (default: your login)")
    browser.add_options(parser)
    flags = parser.parse_intermixed_args(arguments)
    started()
    with ExitStack() as stack:
        if flags.run:
            found = stack.enter_context(find_runs(flags.run, folder))
            store = found.store
            first_screen = {"run": found.named.id}
        else:
            store = stack.enter_context(existing_store(folder))
            first_screen = None
        routes = app_routes(store, Labeller(LabelStore(store.folder), flags.by))
        browser.serve(routes, {"store": str(store.folder), "first_screen": first_screen}, flags, "View")
    return Exit.DONE
