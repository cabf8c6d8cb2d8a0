"""`evalfw baseline RUN PATH`."""

import argparse
from pathlib import Path

from evalfw.cli.main import VERBS, started
from evalfw.cli.terminal import show
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.features.gate.baseline import write_baseline
from evalfw.results.blocks import plural
from evalfw.results.lookup import find_run
from evalfw.workflows.catalogue import METRICS


def main(arguments: list[str]) -> Exit:
    store_folder, arguments = split_folder("store", arguments)
    parser = argparse.ArgumentParser(
        "evalfw baseline", description=VERBS["baseline"], epilog="store=FOLDER chooses the store."
    )
    parser.add_argument("run", help="a run's id, `latest`, or its out folder")
    parser.add_argument("path", type=Path, help="the file to write, such as baseline.json")
    parsed = parser.parse_args(arguments)
    started()
    with find_run(parsed.run, store_folder) as (store, run):
        card = write_baseline(run, store, METRICS, parsed.path.expanduser())
    cases = plural(len(card.cases), "case")
    show([f"Wrote the scores of {cases} of {card.run}. Commit the file, and set gate.baseline={parsed.path}."])
    return Exit.DONE
