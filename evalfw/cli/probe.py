"""`evalfw probe [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.core.errors import Exit
from evalfw.running.execute import execute
from evalfw.running.modes import probe_order


def main(arguments: list[str]) -> Exit:
    order = probe_order(parse_words("probe", arguments, "a run whose stored outputs to use"))
    return conclude(with_progress(lambda progress: execute(order, progress)))
