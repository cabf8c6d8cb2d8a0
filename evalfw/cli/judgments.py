"""`evalfw judgments RUN FILE`."""

from pathlib import Path

from evalfw.cli.main import command_parser, started
from evalfw.cli.terminal import show
from evalfw.commands.words import split_folder, split_value
from evalfw.core.errors import Exit
from evalfw.features.ranking.qrels_rows import JUDGE, PERSON
from evalfw.results.blocks import clip, plural
from evalfw.workflows.judgments import write_judgments

_HELP = """\
Saves the relevance grades of a search run to a CSV file that you can commit and correct by hand.
The file is a judgment list, also called qrels: it has one grade for each query and document, from
the judge or from people's labels. Later runs with dataset.qrels=FILE are measured against it.

settings:
  judge=NAME              whose grades to write, if the run has several judges
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  # Run the retail search demo, and save its grades.
  evalfw
  evalfw judgments latest judgments.csv"""


def main(arguments: list[str]) -> Exit:
    store_folder, arguments = split_folder("store", arguments)
    judge, arguments = split_value("judge", arguments)
    parser = command_parser("judgments", _HELP)
    parser.add_argument("run", metavar="RUN", help="the id of a run or a sweep, `latest`, or the run's out folder")
    parser.add_argument("file", metavar="FILE", type=Path, help="the CSV file to write or to update")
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
