"""The order in which `evalfw label` draws outputs, and which of the labels given are a random sample."""

from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from evalfw.core.text import digest
from evalfw.results.blocks import plural
from evalfw.stats.sampling import RandomOrder
from evalfw.store.labels import GivenLabel

FEWEST_TO_CORRECT = 10
_DIGITS = 13
"""Of a key, in base 16. A float holds no more."""


class Sample(NamedTuple):
    keys: Set[str]
    chances: Mapping[str, float]
    """Of being drawn, for every output that could have been."""
    held_back: int
    """How many drawn labels lie beyond a marked one, at which the sample ends."""


def random_order(sizes: Mapping[str, float]) -> RandomOrder[str]:
    """Keys are hashes, so each serves as its output's lot, and is the same one in every run."""
    return RandomOrder(sizes, _lot)


def sample_of(
    order: RandomOrder[str], given: Mapping[str, list[GivenLabel]], was_drawn: Callable[[GivenLabel], bool]
) -> Sample:
    """Any start of the order with no gap in its labels is a random sample, wherever some of those labels came from.

    It ends at a label that `was_drawn`, since those after it are there only because they were picked.
    A marked label is a gap. Stepping over it would bias the sample, since people pick the judge's failures.
    """
    unmarked = {key: list(filter(None, (each.unmarked() for each in labels))) for key, labels in given.items()}
    drawn = held_back = 0
    for number, key in enumerate(order.keys, start=1):
        if not unmarked.get(key):
            if key in given:
                held_back = sum(any(map(was_drawn, unmarked.get(later, ()))) for later in order.keys[number:])
            break
        if any(map(was_drawn, unmarked[key])) or number == len(order.keys):
            drawn = number
    return Sample(set(order.keys[:drawn]), order.chances(drawn), held_back)


def held_back_in_words(held_back: int, command: str) -> str:
    return (
        f"The random sample ends at a marked label, which holds back {plural(held_back, 'later label')}. "
        "A label is marked if it was given with the judge's verdict seen, or on a picked case. "
        f"`{command}` offers that output again."
    )


def _lot(key: str) -> float:
    try:
        number = int(key[:_DIGITS], 16)
    except ValueError:  # A dataset may bring keys of its own.
        number = int(digest(key)[:_DIGITS], 16)
    return (number + 0.5) / float(16**_DIGITS)
