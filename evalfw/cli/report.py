"""`evalfw report RUN`."""

import sys
import webbrowser
from pathlib import Path

from evalfw.cli.main import command_parser, started
from evalfw.cli.terminal import show
from evalfw.commands.export import result_rows
from evalfw.commands.result import Result
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.pieces.formats.writing import write_sheet
from evalfw.workflows.report import rebuild

_HELP = """\
Writes the files of a stored run again, and opens its report.html in your browser. The report is a
single file that works offline, so you can send it to others. The command calls no model.

settings:
  out=FOLDER              where the report and the other files go
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw report
  evalfw report latest --csv results.csv"""


def main(arguments: list[str]) -> Exit:
    store, arguments = split_folder("store", arguments)
    out, arguments = split_folder("out", arguments)
    parser = command_parser("report", _HELP)
    parser.add_argument(
        "run",
        nargs="?",
        default="latest",
        metavar="RUN",
        help="the id of a run or a sweep, the run's out folder, or `latest` (the default)",
    )
    parser.add_argument(
        "--csv", "--export", type=Path, metavar="FILE", help="also export the results to a new .csv or .xlsx file"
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
