"""`evalfw resume RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.core.errors import Exit
from evalfw.running.lookup import find_runs
from evalfw.running.resume import resume


def main(arguments: list[str]) -> Exit:
    reference, store_folder, words = parse("resume", arguments, "a new budget, timeout, limit or address")
    with find_runs(reference, store_folder, whole_sweep=True) as (store, runs, sweep):
        return conclude(with_progress(lambda progress: resume(store, runs, sweep, words, progress)))
