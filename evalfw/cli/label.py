"""`evalfw label RUN`, and `evalfw label A B`."""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evalfw.cli import browser
from evalfw.cli.main import command_parser, started
from evalfw.cli.terminal import show, warn
from evalfw.commands.words import split_folder
from evalfw.core.command_line import command_line
from evalfw.core.errors import ConfigError, Exit
from evalfw.core.job import USUAL_STORE
from evalfw.features.calibration.labels import naming
from evalfw.features.labelling.exported import export, read_exported
from evalfw.features.labelling.figures import figures_of
from evalfw.features.labelling.labeller import Labeller
from evalfw.features.labelling.queue import USUAL_GOAL, LabelQueue, of_difference, of_escalated, of_run
from evalfw.features.labelling.session import LabelSession
from evalfw.features.labelling.sheets import FilledSheet, read_sheet, write_sample
from evalfw.pieces.formats.compressed import ending_of
from evalfw.results.blocks import plural
from evalfw.results.lookup import existing_store, find_run
from evalfw.store import FILE
from evalfw.store.labels import LabelStore, newest, person
from evalfw.workflows.compare import paired_runs
from evalfw.workflows.viewer.app import app_routes
from evalfw.workflows.viewer.labelling import GIVEN

_QUEUE = "queue"

_HELP = """\
Shows you a random sample of a run's outputs to grade yourself, in the browser or in a spreadsheet.
Your grades are called labels. `evalfw calibrate` uses them to measure the judge, `evalfw align`
uses them to improve it, and the run's summary uses them to correct the judge's pass rate.

settings:
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  # Label in the browser.
  evalfw label latest --judge correctness
  # Or write a spreadsheet, fill in its label column, and read it back.
  evalfw label latest --judge correctness --sheet sample.csv
  evalfw label latest --judge correctness --import sample.csv"""


class _Work(NamedTuple):
    queue: LabelQueue
    folder: Path
    """Of the store that takes the labels."""
    command: Callable[..., str]
    """Writes the `evalfw label` command for this very queue, with some more words."""
    next_step: str


def main(arguments: list[str]) -> Exit:
    folder, arguments = split_folder("store", arguments)
    arguments = [f"--{word}" if word.startswith(("judge=", "by=")) else word for word in arguments]
    flags = _parser().parse_intermixed_args(arguments)
    if flags.later and flags.doubtful:
        raise ConfigError(
            "--doubtful takes one run. Only labels that are drawn at random can correct a difference between two runs."
        )
    started()
    queue, folder, command, next_step = _work(flags, folder)
    label_store = LabelStore(folder)
    judge = queue.form.judge
    session = LabelSession(queue, Labeller(label_store, flags.by), flags.size)
    if flags.export:
        show([f"Wrote {plural(export(label_store, judge, flags.export), 'label')} to {flags.export}."])
    elif flags.sheet:
        count = write_sample(session, flags.sheet, flags.size)
        importing = command("--import", flags.sheet, *(["--by", flags.by] if flags.by else []))
        show([f"Wrote {plural(count, 'output')} to {flags.sheet}.", f"Once it is filled in: {importing}"])
    else:
        if flags.returned:
            _import(flags.returned, session, label_store, flags.by)
        else:
            _serve(session, folder, flags)
        if session.has_labels():  # Without any, the next step would fail.
            figures = figures_of(queue.run, judge, folder) if queue.run else []
            show([*(f"{name}: {text}" for name, text in figures), next_step])
    return Exit.DONE


def _work(flags: argparse.Namespace, folder: Path | None) -> _Work:
    if flags.later:
        with paired_runs(_outputs_named(flags.run, folder), _outputs_named(flags.later, folder), folder) as runs:
            queue = of_difference(runs, flags.judge)
        command = partial(runs.command, "label", *naming(queue.form.judge, runs.b.run))
        return _Work(queue, runs.b.store.folder, command, f"For the corrected difference: {runs.command('compare')}")
    if flags.run == _QUEUE:
        folder = folder or USUAL_STORE
        queue = of_escalated(folder, flags.judge)
        judge = queue.form.judge
        labelled = ["dataset=labels", f"dataset.judge={judge}", f"judge={judge}", *queue.model_words]
        words = [_QUEUE, "--judge", judge]
    else:
        with find_run(_outputs_named(flags.run, folder), folder) as (store, run):
            queue = of_run(store, run, flags.judge, is_doubtful=flags.doubtful)
            folder = store.folder
        judge = queue.form.judge
        labelled = [run.id, f"only={judge}"] if len(run.judges) > 1 else [run.id]
        words = [run.id, *naming(judge, run)]
    next_step = f"To measure the judge against these labels: {command_line('calibrate', *labelled, store=folder)}"
    return _Work(queue, folder, partial(command_line, "label", *words, store=folder), next_step)


def _serve(session: LabelSession, folder: Path, flags: argparse.Namespace) -> None:
    with existing_store(folder) if (folder / FILE).is_file() else nullcontext() as store:
        settings = {"store": str(folder), "first_screen": {"label": GIVEN}, "has_no_runs": store is None}
        browser.serve(app_routes(store, session.labeller, session), settings, flags, "Label")


def _import(path: Path, session: LabelSession, label_store: LabelStore, by: str | None) -> None:
    if ending_of(path) == ".jsonl":
        sheet = FilledSheet(read_exported(path, session.queue.form.judge))
    else:
        sheet = read_sheet(session, label_store, path, by)
    labels = [each for given in newest(sheet.labels).values() for each in given]  # A sheet may repeat a row.
    outdated = label_store.merge(labels)
    people = ", ".join(sorted({person(each.by): each.by for each in sheet.labels}.values()))
    show([f"Saved {plural(len(labels) - len(outdated), 'label')}, by {people}."])
    if outdated:
        warn(f"Left out {plural(len(outdated), 'label')}, as the store has a newer answer from the same person.")
    if places := sheet.notes_without_label:
        warn(f"A note with no label was not saved, at {', '.join(places[:10])}. Write ? there to keep it.")


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("label", _HELP)
    add = parser.add_argument
    add_file = parser.add_mutually_exclusive_group().add_argument
    add("run", metavar="RUN", help=f"a run's id, `latest` or its out folder; or `{_QUEUE}`, for what guards escalated")
    add("later", nargs="?", metavar="RUN_B", help="a second run, to label only the outputs on which the two differ")
    add("--judge", metavar="NAME", help="the judge whose rubric you label by, if the run has several")
    add("--by", metavar="NAME", help="who is labelling; you then also get outputs that other people have labelled")
    add(
        "--size",
        type=_positive,
        default=USUAL_GOAL,
        metavar="N",
        help=f"how many labels to aim for (default: {USUAL_GOAL})",
    )
    add("--doubtful", action="store_true", help="start with scores near the pass threshold, instead of a random sample")
    add_file("--sheet", type=Path, metavar="FILE", help="write the sample to an .xlsx or a .csv file, to be filled in")
    add_file("--import", dest="returned", type=Path, metavar="FILE", help="read a filled-in sheet or an exported file")
    add_file("--export", type=Path, metavar="FILE", help="write all of this judge's labels to a .jsonl file, for git")
    browser.add_options(parser)
    return parser


def _outputs_named(reference: str, folder: Path | None) -> str:
    """A calibration or a probe holds only some outputs of a run, so `latest` is the run before it."""
    if reference != "latest":
        return reference
    with existing_store(folder) as store:
        for run in reversed(store.runs()):
            if run.mode == "run":
                return run.sweep_or_own_id
    return reference


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("should be a whole number above 0")
    return int(text)
