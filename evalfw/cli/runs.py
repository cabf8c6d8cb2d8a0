"""`evalfw runs [delete RUN ... | clear-cache]`."""

import time
from pathlib import Path

from evalfw.cli.main import command_parser
from evalfw.cli.terminal import show, table
from evalfw.commands.words import split_folder
from evalfw.core.errors import Exit
from evalfw.results.blocks import clip, setting_words
from evalfw.results.lookup import existing_store, find_runs
from evalfw.store import Run, Store, status_of
from evalfw.store.deletion import clear_cache, delete_runs

_HELP = """\
Lists the stored runs, with the ids that other commands take. It can also delete runs, or empty the
cache of verdicts, which spares a later run from asking a model the same question again.

settings:
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw runs
  evalfw runs delete latest"""


def main(arguments: list[str]) -> Exit:
    folder, arguments = split_folder("store", arguments)
    parser = command_parser("runs", _HELP)
    actions = parser.add_subparsers(dest="action")
    deleting = actions.add_parser(
        "delete",
        help="delete runs, and their files in the store",
        description="Deletes runs, and their files in the store. Cached verdicts and people's labels are kept.",
    )
    deleting.add_argument(
        "runs", nargs="+", metavar="RUN", help="the id of a run or a sweep, `latest`, or an out folder"
    )
    actions.add_parser(
        "clear-cache",
        help="delete every cached verdict",
        description="Deletes every cached verdict, so that later runs ask the model again. Stored runs are kept.",
    )
    flags = parser.parse_args(arguments)
    if flags.action == "delete":
        for reference in flags.runs:
            _delete(reference, folder)
        show(
            ["Cached verdicts stay, and may quote these runs. `evalfw runs clear-cache` deletes them. Labels stay too."]
        )
        return Exit.DONE
    with existing_store(folder) as store:
        if flags.action == "clear-cache":
            clear_cache(store)
            show(["The verdict cache is empty."])
        else:
            header = ["Run", "Started", "Status", "Dataset", "Target", "Judges", "Note", "Cases"]
            show(table([header, *(_row(run, store) for run in store.runs())], left_aligned=7))
    return Exit.DONE


def _delete(reference: str, folder: Path | None) -> None:
    with find_runs(reference, folder) as found, found.locked():
        store, runs, sweep = found
        if sweep:  # With the parents of its jobs.
            runs = [run for run in store.runs() if run.sweep == sweep.id]
        delete_runs(store, runs)
        show(f"Deleted {run.id}" for run in runs)


def _row(run: Run, store: Store) -> list[str]:
    notes = setting_words(run.varied)
    if run.parent:
        notes.append(f"retries {run.parent}")
    if run.rejudges:
        notes.append(f"rejudges {run.rejudges}")
    if run.mode != "run":
        notes.append(run.mode)
    texts = [run.dataset.name, run.config["target"]["type"], ", ".join(run.judges), " ".join(notes)]
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
    return [run.id, started, status_of(run, store.folder), *(clip(text, 50) for text in texts), f"{run.dataset.size:,}"]
