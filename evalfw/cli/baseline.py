"""`evalfw baseline RUN PATH`."""

from pathlib import Path

from evalfw.cli.main import command_parser, started
from evalfw.cli.terminal import show
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.features.gate.baseline import write_baseline
from evalfw.results.blocks import plural
from evalfw.results.lookup import find_run
from evalfw.workflows.catalogue import METRICS

_HELP = """\
Saves a run's scores to a small file that you can commit. A later run with gate.baseline=PATH is
compared with that file case by case, and exits with 1 if it is worse by more than chance explains.
The file holds the scores and the settings, but no inputs or outputs.

settings:
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  # Save the baseline.
  evalfw baseline latest baseline.json
  # In CI, check a new run against it. The tolerance allows a drop of 3% of the scale.
  evalfw experiment=starter gate.baseline=baseline.json gate.tolerance=0.03"""


def main(arguments: list[str]) -> Exit:
    store_folder, arguments = split_folder("store", arguments)
    parser = command_parser("baseline", _HELP)
    parser.add_argument("run", metavar="RUN", help="the id of a run, `latest`, or the run's out folder")
    parser.add_argument("path", metavar="PATH", type=Path, help="the file to write, such as baseline.json")
    parsed = parser.parse_args(arguments)
    started()
    with find_run(parsed.run, store_folder) as (store, run):
        card, errors = write_baseline(run, store, METRICS, parsed.path.expanduser())
    cases = plural(len(card.cases), "case")
    advice = f"Commit the file, and set gate.baseline={parsed.path} to fail any later run that is worse."
    gaps = [
        f"{judge} had errors on {plural(count, 'case')}, so the file lacks those scores. "
        f"`evalfw resume {card.run}` retries them."
        for judge, count in errors.items()
    ]
    show([f"Wrote the scores of {cases} of {card.run}. {advice}", *gaps])
    return Exit.DONE
