"""Gives weighted cases their bands of traffic, and samples them for `run.limit`."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalfw.config.spec import JobSpec
from evalfw.core.records import Case
from evalfw.core.settings import TRAFFIC_BAND
from evalfw.core.text import fold
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.pieces.datasets.cases import lot
from evalfw.pieces.datasets.spool import spooling
from evalfw.pieces.datasets.tries import by_case
from evalfw.stats.traffic import bands, weighted_sample
from evalfw.store import Run, Store

_SAMPLED = "sampled by weight from"


class Traffic(Preparation):
    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        if "weight" in reading.columns:
            return _by_traffic(cases, reading)
        _imply_slices(reading, has_bands=False)
        return cases

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        if whole := run.dataset.details.get(_SAMPLED):
            run.notes.append(
                f"These {run.dataset.size:,} cases were drawn from {whole} in proportion to their weights, "
                "and reweighted so that the estimates are for all of those."
            )


def _by_traffic(cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
    run = reading.job.run
    weights, lots = array("d"), array("d")
    with spooling(reading.store_folder) as spool:
        for tries in by_case(cases):
            for case in tries:
                spool.add(case)
            weights.append(tries[0].weight)
            lots.append(lot(tries[0].id, run.seed))
        is_uneven = len(set(weights)) > 1
        _imply_slices(reading, has_bands=is_uneven)
        if not is_uneven:
            yield from spool
            return

        band_of = bands(weights)
        drawn = None
        if run.limit and run.limit < len(weights):
            drawn = weighted_sample(weights, lots, run.limit)
            reading.counts[_SAMPLED] = len(weights)
        for position, tries in enumerate(by_case(spool)):
            if drawn is not None and position not in drawn:
                continue
            for case in tries:
                extra = {TRAFFIC_BAND: band_of[case.weight]} | case.extra  # The dataset's own column of that name wins.
                yield replace(case, extra=extra, weight=drawn[position] if drawn else case.weight)


def _imply_slices(reading: DatasetReading, *, has_bands: bool) -> None:
    """A config that was written for weighted cases has the slice already, and may since have got other cases."""
    slices = list(reading.job.dataset.slices)
    others = [column for column in slices if fold(column) != TRAFFIC_BAND]
    if has_bands and others == slices:
        reading.implied.setdefault("dataset", {})["slices"] = [*slices, TRAFFIC_BAND]
    elif not has_bands and others != slices and TRAFFIC_BAND not in map(fold, reading.table.columns):
        reading.implied.setdefault("dataset", {})["slices"] = others
