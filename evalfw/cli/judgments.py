"""`evalfw judgments RUN FILE`."""

import argparse
from pathlib import Path

from evalfw.cli.main import VERBS, started
from evalfw.cli.terminal import show
from evalfw.commands.words import split_folder, split_value
from evalfw.core.errors import Exit
from evalfw.features.ranking.qrels_rows import JUDGE, PERSON
from evalfw.results.blocks import clip, plural
from evalfw.workflows.judgments import write_judgments


def main(arguments: list[str]) -> Exit:
    store_folder, arguments = split_folder("store", arguments)
    judge, arguments = split_value("judge", arguments)
    epilog = "store=FOLDER chooses the store, and judge=NAME whose grades to write if the run has several judges."
    parser = argparse.ArgumentParser("evalfw judgments", description=VERBS["judgments"], epilog=epilog)
    parser.add_argument("run", help="a run's or a sweep's id, `latest`, or its out folder")
    parser.add_argument("file", type=Path, help="the CSV file to write or to update, such as judgments.csv")
    parsed = parser.parse_args(arguments)
    started()
    update, notes = write_judgments(parsed.run, parsed.file.expanduser(), judge, store_folder)
    if overruled := update.overruled:
        notes.append(
            f"{plural(len(overruled), 'label')} differed from what a person had typed into the file, which stays: "
            f"{clip(', '.join(overruled), 200)}"
        )
    show(
        [
            f"Added {plural(update.added, 'grade')} to {parsed.file}, and replaced {update.replaced:,}. "
            f"It has {update.sources[PERSON]:,} by people and {update.sources[JUDGE]:,} by a judge.",
            *notes,
            f"Commit the file, and set dataset.qrels={parsed.file}.",
        ]
    )
    return Exit.DONE
