"""Splits the labels into a part to learn from, a part to choose on and a part to test on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from enum import StrEnum
from typing import NamedTuple

from evalfw.core.records import Case
from evalfw.core.text import digest
from evalfw.features.query_log.clusters import REPEAT_GROUPS
from evalfw.features.query_log.recognition import loosely
from evalfw.stats.means import rounded_up
from evalfw.store import Run


class Part(StrEnum):
    LEARN = "learn"
    CHOOSE = "choose"
    TEST = "test"


SHARES = {Part.LEARN: 0.3, Part.CHOOSE: 0.3, Part.TEST: 0.4}
_FEWEST = {Part.LEARN: 10, Part.CHOOSE: 10, Part.TEST: 20}
_FEWEST_OF_A_KIND = 2
_ENOUGH_OF_A_KIND = 15
"""With so many passes or fails in all, each part is likely to get the fewest that it needs."""
_FEWEST_TO_SUGGEST = 5
_MARGIN = 1.2
"""New labels fall into the parts by chance, so a forecast asks for a few more than would just do."""


class Labelled(NamedTuple):
    key: str
    case: Case
    is_good: bool


def split(run: Run, outputs: Sequence[Labelled], learned_from: Set[str] = frozenset()) -> dict[str, Part]:
    """The part of each key. It follows from the row's group or else its input, and not from the other rows."""
    has_own_groups = REPEAT_GROUPS not in run.dataset.details
    has_one_prompt = len({loosely(each.case.input) for each in outputs}) == 1
    found: dict[str, set[Part]] = {}
    for key, case, _ in outputs:
        if has_own_groups and case.group:
            part = _part_of(case.group)
        elif has_one_prompt:  # By their input, all the outputs would fall into one part.
            part = _part_of(key)
        else:
            part = _part_of(loosely(case.input))
        found.setdefault(key, set()).add(part)
    # An output that has been learned from, or that is in groups on both sides, cannot test anything.
    return {key: _settled(drawn, was_learned_from=key in learned_from) for key, drawn in found.items()}


def shortage(outputs: Iterable[Labelled], parts: Mapping[str, Part]) -> str | None:
    """Says how many labels it would take, if these are too few."""
    is_good = {each.key: each.is_good for each in outputs}
    counts = Counter((parts[key], truth) for key, truth in is_good.items())
    sizes = {part: counts[part, True] + counts[part, False] for part in Part}
    if all(sizes[part] >= _FEWEST[part] for part in Part):
        if all(counts[part, truth] >= _FEWEST_OF_A_KIND for part in Part for truth in (True, False)):
            return None
        passes = sum(is_good.values())
        rarer, count = min(("passes", passes), ("fails", len(is_good) - passes), key=lambda each: each[1])
        return (
            f"Too few labels to align: only {count:,} of the {len(is_good):,} are {rarer}, and each of the three "
            f"parts needs {_FEWEST_OF_A_KIND} (one part to learn from, one to choose on and one to test on). "
            f"It would take about {max(_FEWEST_TO_SUGGEST, _ENOUGH_OF_A_KIND - count)} more {rarer}."
        )
    more = rounded_up(max((_FEWEST[part] - sizes[part]) / SHARES[part] for part in Part) * _MARGIN)
    return (
        f"Too few labels to align: the {len(is_good):,} split by group into {sizes[Part.LEARN]} to learn from, "
        f"{sizes[Part.CHOOSE]} to choose on and {sizes[Part.TEST]} to test on, and it needs "
        f"{_FEWEST[Part.LEARN]}, {_FEWEST[Part.CHOOSE]} and {_FEWEST[Part.TEST]}. "
        f"It would take about {more:,} more labels, on other inputs and in other groups. "
        "An output that is repeated in several groups mostly goes to the first part."
    )


def _part_of(content: str) -> Part:
    place = int(digest(["align", content])[:8], 16) / 16**8
    if place < SHARES[Part.TEST]:
        return Part.TEST
    return Part.CHOOSE if place < SHARES[Part.TEST] + SHARES[Part.CHOOSE] else Part.LEARN


def _settled(drawn: set[Part], *, was_learned_from: bool) -> Part:
    if len(drawn) > 1 or (was_learned_from and Part.TEST in drawn):
        return Part.LEARN
    return next(iter(drawn))
