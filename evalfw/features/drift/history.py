"""Follows a stream through its rises, outages and recurring dips, to tell whether quality is down now."""

from typing import NamedTuple

from evalfw.features.drift.stream import Stream
from evalfw.stats.change import Fall

_CLOSE_TO_BEFORE = 1 / 3
"""Quality can have recovered only if what is left of a fall is under this share of it."""
_CYCLES = {"week": 7 * 86_400, "day": 86_400}
_EARLIER_DIPS = 2
"""A dip that came only once before may be an outage that has come back."""


class Episode(NamedTuple):
    """A fall, with the part of the stream in which it was found."""

    stream: Stream
    fall: Fall
    recovered: float | None = None
    """When it was made good again, if it was."""
    cycle: str | None = None
    """`week` or `day`, if quality dips like this every time."""

    @property
    def since(self) -> float:
        return float(self.stream.times[self.fall.start])


def latest_fall(whole: Stream, level: float) -> Episode | None:
    """The fall that lasts, or else the latest one that does not.

    A test sets all that came before a time against all that came after, so a bad start or an outage can hide
    a fall. Each is cut out in turn, and the rest is tested again.
    """
    stream = whole
    passing: list[Episode] = []
    while True:
        if (fall := stream.fall(level)) is None:
            if (rise := stream.rise(level)) is None:
                return max(passing, key=lambda episode: episode.since, default=None)
            stream = stream[rise.start :]
        elif (back := _end_of_outage(stream, fall, level)) is not None:
            outage = stream[:back]
            passing.append(Episode(outage, outage.fall(level) or fall, recovered=float(stream.times[back])))
            stream = stream.without(fall.start, back)
        elif cycle := _cycle_of(Episode(stream, fall), whole, level):
            passing.append(Episode(stream, fall, cycle=cycle))
            stream = stream[: fall.start]
        else:
            return _from_its_height(stream, fall, level)


def _end_of_outage(stream: Stream, fall: Fall, level: float) -> int | None:
    """Where quality rose again, if what follows can be set against what came before the fall."""
    if (rise := stream[fall.start :].rise(level)) is None:
        return None
    back = fall.start + rise.start
    lowest, latest = 1 - rise.before, 1 - rise.after
    if fall.before - latest < _CLOSE_TO_BEFORE * (fall.before - lowest):
        return back
    # It is not back where it was, so the outage is cut out only if a fall still shows without it.
    return back if stream.without(fall.start, back).fall(level) else None


def _cycle_of(episode: Episode, whole: Stream, level: float) -> str | None:
    """Whether the same hours of the weeks or days before were as bad, as when weekends bring harder questions."""
    fall, ages = episode.fall, episode.since - whole.times
    duration = float(episode.stream.times[-1]) - episode.since
    halfway = (fall.before + fall.after) / 2
    for name, length in _CYCLES.items():
        if duration >= length:
            continue
        earlier = [
            whole[(ages <= count * length) & (ages >= count * length - duration)]
            for count in range(1, _EARLIER_DIPS + 1)
        ]
        has_recurred = all(len(dip) and dip.merits.mean() < halfway for dip in earlier)
        if has_recurred and not whole[-ages % length <= duration].fall(level):
            return name
    return None


def _from_its_height(stream: Stream, fall: Fall, level: float) -> Episode:
    """An app that got better before it got worse has fallen from its better level."""
    if rise := stream[: fall.start].rise(level):
        improved = stream[rise.start :]
        if steeper := improved.fall(level):
            return Episode(improved, steeper)
    return Episode(stream, fall)
