"""Divides a fall among the traffic, the judge and the app."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from evalfw.features.drift.stream import Stream
from evalfw.results.design import SampleDesign
from evalfw.stats.means import Estimate, excludes_zero
from evalfw.stats.paired import Difference

type Cause = Literal["traffic", "judge", "app"]

_FEWEST_IN_A_SLICE = 10
_LEAST_OVERLAP = 0.2
"""Below this share of the later cases in slices that were there before, a column marks a release and not a mix."""


class Mix(NamedTuple):
    """What a change in the mix of one column's slices accounts for."""

    column: str
    change: float
    grown_slice: str
    share_before: float
    share_after: float


class Rejudged(NamedTuple):
    """How the same outputs score now, less how they scored."""

    before: Estimate
    since: Estimate | None
    """For those since the fall. They score better if the judge was harsher for a while, and is no longer."""

    @property
    def change(self) -> float:
        """The part of the fall that is gone when today's judge scores both sides of it."""
        return _beyond_noise(self.before) - _beyond_noise(self.since)


class Causes(NamedTuple):
    """Each change is a share of the scale, and below 0 for a fall."""

    whole: float
    mix: Mix | None
    """None where the run has no slices that could tell."""
    rejudged: Rejudged | None
    """None where no output was judged again."""

    @property
    def parts(self) -> dict[Cause, float]:
        traffic = self.mix.change if self.mix else 0.0
        judge = self.rejudged.change if self.rejudged else 0.0
        return {"traffic": traffic, "judge": judge, "app": self.whole - traffic - judge}

    @property
    def main(self) -> Cause:
        parts = self.parts
        return min(parts, key=parts.__getitem__)


def change_by_recheck(merits_now: Mapping[int, float], before: Stream, since: Stream) -> Rejudged | None:
    """`merits_now` are those of the rechecked records, by their numbers."""
    earlier = _shift(merits_now, before)
    return Rejudged(earlier, _shift(merits_now, since)) if earlier else None


def _beyond_noise(shift: Estimate | None) -> float:
    return shift["value"] if shift and excludes_zero(shift) else 0.0


def _shift(merits_now: Mapping[int, float], stream: Stream) -> Estimate | None:
    place_of = {row: place for place, row in enumerate(stream.rows.tolist())}
    totals: defaultdict[int, float] = defaultdict(float)
    sizes: defaultdict[int, float] = defaultdict(float)
    for row, merit in merits_now.items():
        if (place := place_of.get(row)) is not None:
            totals[stream.clusters[place]] += merit - stream.merits[place]
            sizes[stream.clusters[place]] += 1
    return Difference(list(totals.values()), list(sizes.values()), 1).estimate() if sizes else None


def change_by_mix(before: Stream, after: Stream, design: SampleDesign) -> Mix | None:
    """By the column that accounts for the most."""
    by_column: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for column, name, rows in design.slices():
        by_column[column][name] = rows
    mixes = (_mix(column, slices, before, after) for column, slices in by_column.items())
    return min(filter(None, mixes), key=lambda mix: mix.change, default=None)


def _mix(column: str, slices: dict[str, list[int]], before: Stream, after: Stream) -> Mix | None:
    """The later traffic is scored at each slice's earlier quality. A new slice has only its own quality to go by."""
    large: dict[str, tuple[Stream, Stream]] = {}
    for name, rows in slices.items():
        then, now = before[np.isin(before.rows, rows)], after[np.isin(after.rows, rows)]
        if max(len(then), len(now)) >= _FEWEST_IN_A_SLICE:
            large[name] = then, now
    in_large = [row for name in large for row in slices[name]]
    parts = large | {"(others)": (before[~np.isin(before.rows, in_large)], after[~np.isin(after.rows, in_large)])}

    expected, overlap = 0.0, 0.0
    for then, now in parts.values():
        if len(then) >= _FEWEST_IN_A_SLICE:
            expected += len(now) / len(after) * float(then.merits.mean())
            overlap += len(now) / len(after)
        else:
            expected += float(now.merits.sum()) / len(after)
    if overlap < _LEAST_OVERLAP or not large:
        return None
    shares = {name: (len(then) / len(before), len(now) / len(after)) for name, (then, now) in parts.items()}
    grown = max(shares, key=lambda name: shares[name][1] - shares[name][0])
    return Mix(column, expected - float(before.merits.mean()), grown, *shares[grown])
