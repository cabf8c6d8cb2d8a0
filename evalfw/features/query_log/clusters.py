"""Puts the cases that repeat an input into one group, so that they are not taken for independent evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalfw.core.fields import STANDARD_FIELDS
from evalfw.core.records import Case
from evalfw.core.text import digest, fold
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.features.query_log.recognition import has_queries, loosely
from evalfw.pieces.datasets.spool import spooling
from evalfw.pieces.datasets.tries import by_case

REPEAT_GROUPS = "groups of repeats:"
"""Among a dataset's details, where its groups are these and not its own."""


class RepeatClusters(Preparation):
    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        return _clustered(cases, reading) if "input" in reading.columns else cases


class _Questions:
    """What a case asks. A query is the same whatever its locale, but `Summarise this` is not whatever its text."""

    def __init__(self, reading: DatasetReading) -> None:
        self._is_query = has_queries(reading)
        needed = (fold(field) for field in reading.needs if field not in STANDARD_FIELDS)
        self._columns = [*reading.readers.target, *needed]

    def of(self, case: Case) -> str | None:
        if not (text := loosely(case.input)):
            return None
        if self._is_query:
            return digest(text)[:12]
        return digest([text, case.reference, case.context, *map(case.extra.get, self._columns)])[:12]


def _clustered(cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
    """A dataset that has groups of its own keeps them."""
    group_of = _Questions(reading).of
    has_groups = False
    sizes: Counter[str | None] = Counter()
    with spooling(reading.store_folder) as spool:
        for tries in by_case(cases):
            for case in tries:
                spool.add(case)
            has_groups = has_groups or tries[0].group is not None
            sizes[group_of(tries[0])] += 1
        if len(sizes) == 1 and None not in sizes and reading.has_outputs:
            # Such a dataset is about its one prompt, and each different output is evidence of that.
            group_of = _by_output
            sizes = Counter(group_of(tries[0]) for tries in by_case(spool))
        repeated = {group for group, size in sizes.items() if group and size > 1}
        if has_groups or not repeated:
            yield from spool
            return
        reading.counts[REPEAT_GROUPS] = len(repeated)
        for tries in by_case(spool):
            group = group_of(tries[0])
            yield from (replace(case, group=group) if group in repeated else case for case in tries)


def _by_output(case: Case) -> str | None:
    return None if case.output is None else digest([case.output, case.output_b])[:12]
