"""`evalfw drift [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.drift import drift
from evalfw.core.errors import Exit


def main(arguments: list[str]) -> Exit:
    words = parse_words("drift", arguments, "a stored run whose cases have a time")
    return conclude(with_progress(lambda progress: drift(words, progress)))
