"""The entry point: picks the verb, and turns expected errors into a message and an exit code."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from evalfw.cli.terminal import warn
from evalfw.core.env_file import load_env_file
from evalfw.core.errors import ConfigError, EvalError, Exit, suggest

VERBS_BY_TASK = {
    "get started": {
        "init": "write a small example project into the current folder",
        "list": "list the targets, datasets, judges, models and experiments that you can choose",
        "estimate": "predict the model calls, cost and time of a run, without spending anything",
    },
    "read results": {
        "view": "browse, compare and label the stored runs in your browser",
        "report": "open a run's HTML report, or export its results to a spreadsheet",
    },
    "manage runs": {
        "runs": "list the stored runs, or delete some",
        "resume": "finish an interrupted run, or retry the errors of a finished one",
        "rerun": "repeat a run without the cache, and show what changed",
        "rejudge": "score a run's stored outputs with other judges or models",
        "sync": "upload a stored run to LangSmith or Weave",
    },
    "earn trust in a judge": {
        "label": "grade a sample of a run's outputs yourself, in the browser or a spreadsheet",
        "calibrate": "measure how well a judge agrees with people's labels",
        "align": "improve a judge's rubric from people's labels",
        "probe": "test a judge for biases, such as a preference for long answers",
    },
    "compare and gate": {
        "compare": "tell whether one run is better or worse than another",
        "baseline": "save a run's scores to a file, so that CI can fail a later run that is worse",
        "judgments": "save the relevance grades of a search's hits to a CSV file, for later runs",
    },
    "watch production": {
        "drift": "tell whether quality has fallen over time, since when, and why",
    },
}
VERBS = [verb for verbs in VERBS_BY_TASK.values() for verb in verbs]
_WITH_NEW_RESULTS = ("rerun", "rejudge", "calibrate", "align", "probe", "compare", "drift")


def main() -> NoReturn:
    gc.disable()  # Until `started`: imports make a great many objects and free none.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows, a redirected stream would otherwise be in a code page that lacks most scripts.
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
    code = Exit.INCOMPLETE
    _intercept_hard_exits(lambda: code)
    try:
        load_env_file()
        code = dispatch(sys.argv[1:])
        sys.stdout.flush()
    except EvalError as error:
        warn("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
        code = error.exit_code
    except KeyboardInterrupt as interrupt:
        warn(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
        code = Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = Exit.INCOMPLETE
    gc.freeze()  # Spares the interpreter a last collection on its way out.
    sys.exit(code)


def _intercept_hard_exits(our_code: Callable[[], Exit]) -> None:
    """No handler sees `os._exit(0)`, with which the user's code could make an unfinished run pass for a good one."""
    hard_exit, process = os._exit, os.getpid()

    def exit_with_our_code(status: int) -> NoReturn:
        if os.getpid() != process:  # A forked child ends in this way.
            hard_exit(status)
        warn(f"Your code ended the program with os._exit({status}).")
        hard_exit(our_code())

    os._exit = exit_with_our_code


def started() -> None:
    gc.freeze()
    gc.set_threshold(100_000)  # Calls in flight hold thousands of young objects, which are not garbage either.
    gc.enable()


def command_parser(verb: str, help_text: str) -> argparse.ArgumentParser:
    """The first paragraph of `help_text` is shown above the list of arguments, and the rest below it."""
    description, _, epilog = help_text.partition("\n\n")
    return argparse.ArgumentParser(
        f"evalfw {verb}", description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def dispatch(arguments: list[str]) -> Exit:
    verb = arguments[0] if arguments and arguments[0].isidentifier() else None
    if verb is None:
        return _command("run")(arguments)
    if verb in VERBS and verb not in _WITH_NEW_RESULTS:
        return _command(verb)(arguments[1:])
    from evalfw.commands.out_folder import replacing_results  # It loads Hydra, which some commands do without.

    with replacing_results(arguments):  # An unknown verb is most likely meant to start a run.
        _check_known(verb)
        return _command(verb)(arguments[1:])


def _check_known(verb: str) -> None:
    if verb not in VERBS:
        raise ConfigError(
            f"No command named {verb!r}. {suggest(verb, VERBS)} Settings are written as key=value. "
            "A run needs no command, as in `evalfw experiment=starter`."
        )


def _command(verb: str) -> Callable[[list[str]], Exit]:
    command: Callable[[list[str]], Exit] = import_module(f"evalfw.cli.{verb}").main
    return command
