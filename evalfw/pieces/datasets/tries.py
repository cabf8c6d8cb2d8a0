"""Rows that record several tries of one case. On their way into the store they follow each other, with one id."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.core.job import MOST_REPEATS
from evalfw.core.records import Case
from evalfw.core.text import as_number, as_text
from evalfw.pieces.datasets.spool import scratch_file


class _Try(NamedTuple):
    number: int
    offset: int


def try_number(cell: object, where: str) -> int:
    number = None if isinstance(cell, bool) else as_number(cell)
    if number is None or number < 0 or number != int(number):
        raise ConfigError(f"{where}: the repeat should be a whole number, 0 or more, not {as_text(cell)!r:.40}.")
    return int(number)


def gather_tries(rows: Iterable[Case], table_name: str, folder: Path) -> Iterator[Case]:
    """Cases come in the order of their first rows, and each one's tries are numbered again from 0."""
    by_id: dict[str, list[_Try]] = {}
    with scratch_file(folder) as file:
        for row in rows:
            by_id.setdefault(row.id, []).append(_Try(row.repeat, file.tell()))
            file.write(pickle.dumps(row))
        for places in by_id.values():
            tries: list[Case] = []
            for place in sorted(places):
                file.seek(place.offset)
                tries.append(replace(pickle.load(file), repeat=len(tries)))
            _check(tries, f"{table_name}: the id {tries[0].id!r}")
            yield from tries


def by_case(rows: Iterable[Case]) -> Iterator[list[Case]]:
    """Each case's tries. Without a repeat column, each case has one."""
    return (list(tries) for _, tries in groupby(rows, key=lambda row: row.id))


def _check(tries: list[Case], subject: str) -> None:
    if len(tries) > MOST_REPEATS:
        raise ConfigError(f"{subject} has {len(tries):,} tries, and a case may have {MOST_REPEATS:,}.")
    if len({each.group for each in tries}) > 1:
        raise ConfigError(f"{subject} has tries in different groups. The tries of one case share its group.")
    if len({each.weight for each in tries}) > 1:
        raise ConfigError(f"{subject} has tries of different weights. The tries of one case share its weight.")
