"""`evalfw calibrate [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.core.errors import Exit
from evalfw.running.execute import execute
from evalfw.running.modes import calibration_order


def main(arguments: list[str]) -> Exit:
    order = calibration_order(
        parse_words("calibrate", arguments, "a run whose outputs were labelled with `evalfw label`")
    )
    return conclude(with_progress(lambda progress: execute(order, progress)))
