"""Finds the outputs and hits on which two runs differ. No other label can change the difference between them."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evalfw.core.command_line import command_line
from evalfw.features.calibration.correctable import Correctable, counted_ranks, of_rankings
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.calibration.labels import LabelSource, Opinions
from evalfw.features.calibration.place import Place
from evalfw.features.calibration.sample import random_order
from evalfw.features.calibration.scores import can_correct
from evalfw.features.comparison.flips import Side, StoredRun
from evalfw.features.comparison.pairing import Pairing
from evalfw.store import Record

_ROUNDING = 1e-9


class PairedRuns(NamedTuple):
    a: StoredRun
    b: StoredRun
    pairing: Pairing

    @classmethod
    def of(cls, a: Side, b: Side) -> PairedRuns | None:
        """None where either is a baseline file."""
        if not (a.stored and b.stored):
            return None
        return cls(a.stored, b.stored, Pairing(a.card, b.card, pools=False))

    def labels(self, judge: str) -> LabelSource:
        """They are kept in B's store."""
        return LabelSource(self.b.run, judge, self.b.store.folder)

    def command(self, verb: str, *words: str | Path) -> str:
        """A command takes one `store=`, so runs of two stores are named by their folders."""
        a, b = self.a, self.b
        if a.store.folder.resolve() == b.store.folder.resolve():
            return command_line(verb, a.run.id, b.run.id, *words, store=b.store.folder)
        return command_line(verb, *(os.path.normpath(store.folder / run.out) for store, run in (a, b)), *words)


def why_not_corrected(runs: PairedRuns, judge: str) -> str | None:
    """Why no labels could correct the difference by one of B's judges."""
    if judge not in runs.a.run.judges:
        return "only one side has it"
    for _, run in (runs.a, runs.b):
        if not can_correct(run, judge):
            return f"{run.id} stopped early" if run.settled else f"{run.id} asked it about only some hits"
    if reason := runs.pairing.not_compared.get(judge):
        return reason
    if runs.b.run.judges[judge].is_pairwise:
        return "it compares two outputs itself"
    return None if runs.pairing.ids else "they have no case in common"


@dataclass(slots=True)
class ChangedItem:
    """An output or a hit that only one run has, or that moved."""

    place: Place
    """One where it can be found."""
    cluster: int
    score: float
    opinions: Opinions | None
    gains: list[float]
    """For each metric, its weight in B less its weight in A."""


class _Found(NamedTuple):
    """An item of one case in one run."""

    place: Place
    item: Item
    score: float
    weights: list[float]
    """For each metric, how much of the case's value it decides."""


class Differing:
    """By one judge. The cases, their groups and their weights are those of the comparison."""

    def __init__(self, runs: PairedRuns, source: LabelSource) -> None:
        self.source = source
        self.metrics = _metrics(runs.pairing, source)
        self.items: dict[str, ChangedItem] = {}
        self.sizes = [0.0] * len(runs.pairing.ids)
        """The weight of each cluster."""
        design = runs.pairing.design
        for (in_a, in_b), cluster, weight in zip(_paired_records(runs), design.clusters, design.weights, strict=True):
            before, after = self._found(runs.a, in_a), self._found(runs.b, in_b)
            if weight and before is not None and after is not None:
                self._add_case(before, after, cluster, weight)
        # An item that changes a metric more is likelier to be drawn, so a hit that only moved a little seldom is.
        self.order = random_order({key: max(map(abs, changed.gains)) for key, changed in self.items.items()})

    def item(self, key: str) -> Item:
        return self.items[key].place.item(self.source.judge, self.source.info)

    def _add_case(self, before: list[_Found], after: list[_Found], cluster: int, weight: float) -> None:
        by_key: defaultdict[str, list[tuple[int, _Found]]] = defaultdict(list)
        for sign, side in ((1, after), (-1, before)):
            for found in side:
                by_key[found.item.key].append((sign, found))
        # The same output under another id is no further evidence, so its case joins the cluster of the first.
        cluster = next((self.items[key].cluster for key in by_key if key in self.items), cluster)
        self.sizes[cluster] += weight
        for key, signed in by_key.items():
            gains = [
                math.fsum(sign * found.weights[number] for sign, found in signed) for number in range(len(self.metrics))
            ]
            if max(map(abs, gains)) < _ROUNDING:
                continue
            if key not in self.items:
                _, first = signed[0]
                opinions = self.source.opinions(first.item, key)
                self.items[key] = ChangedItem(first.place, cluster, first.score, opinions, [0.0] * len(gains))
            for number, gain in enumerate(gains):
                if abs(gain) >= _ROUNDING:
                    self.items[key].gains[number] += weight * gain

    def _found(self, side: StoredRun, repeats: Sequence[Record]) -> list[_Found] | None:
        """A case's value is the mean of its repeats that were judged. None if none was."""
        judged = [(record, ranks) for record in repeats if (ranks := self._counted_ranks(record)) is not None]
        found = []
        for record, ranks in judged:
            for item in items_of(record, self.source.judge, self.source.info):
                weights = [metric.weight_at(item.rank) / len(judged) for metric in self.metrics]
                if item.rank in ranks and item.judgment.score is not None and any(weights):
                    place = Place(side.store.folder, side.run, record.position, record.case.repeat, item.rank)
                    found.append(_Found(place, item, item.judgment.score, weights))
        return found if judged else None

    def _counted_ranks(self, record: Record) -> set[int] | None:
        if self.metrics[0].is_of_ranking:
            return counted_ranks(record, self.source.judge)
        return {1} if record.top(self.source.judge).status.is_decided else None


def _metrics(pairing: Pairing, source: LabelSource) -> list[Correctable]:
    """Two searches are compared on their rankings, and not on their top hits."""
    names = [metric.name for metric in pairing.metrics if metric.judge == source.judge]
    metrics = of_rankings(names, source.info) or [Correctable(name, source.info) for name in ("mean", "pass_rate")]
    return [metric for metric in metrics if metric.is_asked_about]


def _paired_records(runs: PairedRuns) -> Iterator[tuple[list[Record], list[Record]]]:
    """Each paired case's repeats in A and in B."""
    a, b, pairing = runs
    for in_a, in_b in zip(pairing.in_a, pairing.in_b, strict=True):
        yield a.store.repeats_at(a.run, in_a), b.store.repeats_at(b.run, in_b)
