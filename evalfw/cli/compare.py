"""`evalfw compare A B`."""

import argparse

from evalfw.cli.main import VERBS
from evalfw.cli.stored import with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.compare import compare_runs
from evalfw.core.errors import Exit


def main(arguments: list[str]) -> Exit:
    parser = argparse.ArgumentParser("evalfw compare", description=VERBS["compare"])
    parser.add_argument("a", metavar="A", help="the earlier run: an id, `latest`, its out folder, or a baseline file")
    parser.add_argument("b", metavar="B", help="the later one")
    parser.add_argument(
        "words",
        nargs="*",
        metavar="key=value",
        help="store=FOLDER, out=FOLDER; judge=pairwise model=NAME asks a model instead",
    )
    parsed = parser.parse_args(arguments)
    return conclude(with_progress(lambda progress: compare_runs(parsed.a, parsed.b, parsed.words, progress)))
