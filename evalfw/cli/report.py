"""`evalfw report RUN`."""

import argparse
import sys
import webbrowser
from pathlib import Path

from evalfw.cli.main import VERBS, started
from evalfw.cli.terminal import show
from evalfw.commands.export import result_rows
from evalfw.commands.result import Result
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.pieces.formats.writing import write_sheet
from evalfw.workflows.report import rebuild


def main(arguments: list[str]) -> Exit:
    store, arguments = split_folder("store", arguments)
    out, arguments = split_folder("out", arguments)
    epilog = "store=FOLDER chooses the store, and out=FOLDER where the files go."
    parser = argparse.ArgumentParser("evalfw report", description=VERBS["report"], epilog=epilog)
    parser.add_argument("run", nargs="?", default="latest", help="a run's or a sweep's id, `latest`, or an out folder")
    parser.add_argument(
        "--csv", "--export", type=Path, metavar="FILE", help="write the results to a .csv or an .xlsx file"
    )
    parser.add_argument("--no-open", action="store_true", help="do not open a browser")
    flags = parser.parse_args(arguments)
    started()
    recap = rebuild(flags.run, store, out)
    page = recap.out / "report.html"
    if flags.csv:
        write_sheet(flags.csv, result_rows(Result.of(recap)))
    elif sys.stdout.isatty() and not flags.no_open:
        webbrowser.open(page.resolve().as_uri())
    show([f"Wrote {path}" for path in (page, flags.csv) if path])
    return Exit.DONE
