"""What the verbs that take a stored run have in common."""

import argparse
import asyncio
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.cli.main import command_parser, started
from evalfw.cli.progress import ShownProgress
from evalfw.cli.terminal import confirm
from evalfw.commands.words import split_folder
from evalfw.core.command_line import command_line
from evalfw.core.errors import EvalError, describe
from evalfw.core.isolation import EngineLoop


class Arguments(NamedTuple):
    run: str
    store: Path | None
    words: list[str]


def parse(verb: str, arguments: list[str], help_text: str) -> Arguments:
    parser = command_parser(verb, help_text)
    parser.add_argument("run", metavar="RUN", help="the id of a run or a sweep, `latest`, or the run's out folder")
    parser.add_argument("words", nargs="*", metavar="key=value", help="the settings below")
    parser.add_argument("-m", "--multirun", action="store_true", help=argparse.SUPPRESS)
    parsed = parser.parse_intermixed_args(arguments)
    store, words = split_folder("store", words_of(parsed))
    return Arguments(parsed.run, store, words)


def parse_words(verb: str, arguments: list[str], help_text: str) -> list[str]:
    """For a verb that takes the words of a run, perhaps after a stored run."""
    parser = command_parser(verb, help_text)
    parser.usage = f"evalfw {verb} [RUN] [-m] [key=value ...]"
    parser.add_argument("words", nargs="*", metavar="key=value", help="the settings of a run; the main ones are below")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep: make one run for each value in key=a,b,c")
    parsed = parser.parse_intermixed_args(arguments)
    return words_of(parsed)


def words_of(flags: argparse.Namespace) -> list[str]:
    return [*flags.words, "-m"] if flags.multirun else list(flags.words)


def with_progress[T](work: Callable[[ShownProgress], Coroutine[Any, Any, T]]) -> T:
    progress = ShownProgress(confirm=confirm if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None)
    started()
    try:
        with asyncio.Runner(loop_factory=EngineLoop) as runner:
            return runner.run(work(progress))
    except (KeyboardInterrupt, EvalError, SystemExit) as error:
        failure = error
        if isinstance(error, SystemExit):
            failure = EvalError(f"A plugin tried to end the program ({describe(error)}), so the run is incomplete.")
        if progress.batches:
            failure.add_note("The provider goes on with the batches that it was sent.")
        if resumable := progress.resumable:
            resuming = command_line("resume", resumable.run, store=resumable.store)
            failure.add_note(f"What was done is in the store. To go on: {resuming}")
        raise failure from None
    finally:
        progress.stop()
