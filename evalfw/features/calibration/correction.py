"""What people would have given a whole run, from their labels of a random part of it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.features.calibration.correctable import Correctable, of_rankings
from evalfw.features.calibration.labels import Opinions, label_command
from evalfw.features.calibration.metrics import corrected_pass_rate
from evalfw.features.calibration.sample import FEWEST_TO_CORRECT, held_back_in_words, sample_of
from evalfw.features.calibration.scores import Entry, LabelledScores, clusters_of
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, plural
from evalfw.results.metrics import Metric
from evalfw.results.sections import Highlight, Json, Reading, Section, View, of_judge, present
from evalfw.stats.corrected import corrected_mean
from evalfw.stats.means import Estimate, by_cluster, mean_interval

_TITLES = {
    "pass_rate": "Pass rate",
    "hit_pass_rate": "Pass rate of all hits",
    "mean": "Mean",
    "win_rate": "Win rate of A",
}


class LabelCounts(NamedTuple):
    """A label counts once, however often its output is repeated."""

    given: int
    random: int
    fitted_the_threshold: int
    marked: int
    held_back: int

    def json(self) -> Json:
        always = {"given": self.given, "random": self.random, "fitted_the_threshold": self.fitted_the_threshold}
        return always | present(marked=self.marked or None, held_back=self.held_back or None)


class Correction(NamedTuple):
    counts: LabelCounts
    corrected: Mapping[str, Estimate]
    """By the name of the metric that each corrects."""
    hit_pass_rate: Estimate | None
    command: str
    """The command that draws more labels."""


def correct(scores: LabelledScores, names: Iterable[str] = ()) -> Correction | None:
    """`names` are those of the judge's metrics in this run, among which a search has its cut-offs."""
    if not (scores.can_correct and any(entry.opinions for entry in scores.entries)):
        return None
    info = scores.info
    labels = _RandomLabels(scores)
    metrics = [Correctable("pass_rate", info)]
    hit_pass_rate = None
    if any(entry.rank > 1 for entry in scores.entries):
        metrics.append(Correctable("hit_pass_rate", info))
        hit_pass_rate = _hit_pass_rate(scores)
    metrics += [Correctable("win_rate" if info.is_pairwise else "mean", info), *of_rankings(names, info)]
    found = {metric.name: estimate for metric in metrics if (estimate := _corrected(metric, scores, labels))}
    command = label_command(scores.run, scores.source.judge, scores.source.store_folder)
    return Correction(labels.counts, found, hit_pass_rate, command)


class _RandomLabels:
    """Those of a run's labels that are a random sample of its outputs."""

    def __init__(self, scores: LabelledScores) -> None:
        self._scores = scores
        self._fitted_on = scores.info.fitted_on | scores.learned_from
        self._drawn = sample_of(scores.order(), scores.source.given.by_key, lambda label: label.is_random)
        self._declared_share = sum(map(self._is_declared, scores.entries)) / len(scores.entries)
        labelled = {entry.key for entry in scores.entries if entry.opinions}
        random = {entry.key for entry in scores.entries if self._random_opinions(entry)}
        marked = sum(any(each.is_marked for each in scores.source.given.by_key.get(key, ())) for key in labelled)
        self.counts = LabelCounts(
            len(labelled | random), len(random), len(random & self._fitted_on), marked, self._drawn.held_back
        )

    def of(self, entry: Entry) -> Opinions | None:
        return None if entry.key in self._fitted_on else self._random_opinions(entry)

    def chance(self, entry: Entry) -> float:
        """Of its being labelled in the dataset, or drawn by `evalfw label`."""
        return self._declared_share + (1 - self._declared_share) * self._drawn.chances[entry.key]

    def _random_opinions(self, entry: Entry) -> Opinions | None:
        is_random = self._is_declared(entry) or entry.key in self._drawn.keys
        return self._scores.source.unmarked(entry.key, entry.opinions) if is_random else None

    def _is_declared(self, entry: Entry) -> bool:
        scores = self._scores
        return scores.is_declared_random and entry.is_from_columns and not scores.source.has_marked_columns


def _corrected(metric: Correctable, scores: LabelledScores, labels: _RandomLabels) -> Estimate | None:
    counted = (entry for entry in scores.entries if entry.counts_in_ranking or not metric.is_of_ranking)
    entries = [entry for entry in counted if entry.weight and metric.weight_at(entry.rank)]
    sample = {entry.key: opinions for entry in entries if (opinions := labels.of(entry))}
    if len(sample) < FEWEST_TO_CORRECT or not metric.is_shown_by(sample.values(), (entry.score for entry in entries)):
        return None
    weights = [entry.weight * metric.weight_at(entry.rank) for entry in entries]
    estimate = corrected_mean(
        judged=[metric.judged(entry.score) for entry in entries],
        labelled=[metric.said(opinions) if opinions else None for opinions in map(labels.of, entries)],
        clusters=clusters_of(entries),
        weights=weights,
        chances=[labels.chance(entry) for entry in entries],
    )
    if metric.name != "hit_pass_rate":
        cases = [
            (case.weight, cluster)
            for case, cluster in zip(scores.cases, scores.clusters, strict=True)
            if (case.is_ranked if metric.is_of_ranking else case.status.is_decided)
        ]
        estimate = _with_empty_places(estimate, entries, weights, cases)
    if not metric.is_of_scores or metric.is_of_ranking:
        return estimate
    value, low, high = (metric.info.low + estimate[end] * metric.info.span for end in ("value", "low", "high"))
    return Estimate(value=value, low=low, high=high)


def _with_empty_places(
    estimate: Estimate, entries: Sequence[Entry], weights: Sequence[float], cases: Sequence[tuple[float, int]]
) -> Estimate:
    """People would give nothing for a crash either, or for the ranks that a short list leaves empty.

    `cases` has the weight and the cluster of each case that counts.
    The estimate and the share of places that are filled are taken at their lowest together, and at their highest.
    """
    sizes, _ = by_cluster([weight for weight, _ in cases], [cluster for _, cluster in cases])
    totals = [0.0] * len(sizes)
    for entry, weight in zip(entries, weights, strict=True):
        totals[entry.cluster] += weight
    filled = mean_interval(totals, sizes)
    if math.isclose(filled["value"], 1):
        return estimate
    return Estimate(
        value=estimate["value"] * filled["value"],
        low=estimate["low"] * filled["low"],
        high=estimate["high"] * filled["high"],
    )


def _hit_pass_rate(scores: LabelledScores) -> Estimate | None:
    hits = scores.entries
    passed = (hit.score >= scores.info.threshold for hit in hits)
    totals, sizes = by_cluster(passed, [hit.cluster for hit in hits], (hit.weight for hit in hits))
    return mean_interval(totals, sizes) if any(sizes) else None


class Corrected(Section):
    judge: str
    correction: Correction
    uncorrected: Mapping[str, Estimate]
    bounds: Sequence[float]
    error_share: float

    def json(self) -> Json:
        counts, corrected, hit_pass_rate, _ = self.correction
        figures = {f"corrected_{name}": estimate for name, estimate in corrected.items()}
        return of_judge(self.judge, labels=counts.json(), hit_pass_rate=hit_pass_rate, **figures)

    def readings(self) -> dict[Metric, Reading]:
        """The estimate is of the cases that have no error, and a gate counts the others as fails."""
        if estimate := self.correction.corrected.get("pass_rate"):
            return {corrected_pass_rate(self.judge): Reading.of(estimate).times(1 - self.error_share)}
        return {}

    def highlights(self) -> Iterator[Highlight]:
        for name in ("win_rate", "pass_rate"):
            if estimate := self.correction.corrected.get(name):
                yield Highlight(20, f"Corrected {name.replace('_', ' ')} of {self.judge}", ".1%", estimate)

    def blocks(self, view: View) -> Blocks:
        counts = self.correction.counts
        yield from self._estimates()
        if counts.marked:
            yield Line(
                f"Left out of corrected estimates: {plural(counts.marked, 'label')} given with the verdict seen or on "
                "a picked case. Such a label may be biased. If the person gave an earlier answer without seeing the "
                "verdict, that answer counts in its place."
            )
        if counts.held_back:
            yield Line(held_back_in_words(counts.held_back, self.correction.command), "note")

    def _estimates(self) -> Blocks:
        counts, corrected, hit_pass_rate, command = self.correction
        if not corrected:
            fitted = f", and {counts.fitted_the_threshold:,} of those fitted the threshold or the rubric"
            yield Line(
                f"{self.judge} has {plural(counts.given, 'label')} here, with {counts.random:,} known to be "
                f"random{fitted if counts.fitted_the_threshold else ''}. "
                f"A corrected estimate needs {FEWEST_TO_CORRECT}: `{command}` draws them. "
                "That estimate uses random labels to correct the judge's figures for its mistakes.",
                "note",
            )
            return
        rows: list[list[Cell]] = []
        for name, estimate in corrected.items():
            by_judge = hit_pass_rate if name == "hit_pass_rate" else self.uncorrected.get(name)
            rows.append([_TITLES.get(name, name), self._figure(name, by_judge), self._figure(name, estimate)])
        usable = counts.random - counts.fitted_the_threshold
        yield Heading(f"What people would have given, from {usable:,} random labels for {self.judge}")
        yield Table(["", "By the judge", "Corrected (95% CI)"], rows)

    def _figure(self, name: str, estimate: Estimate | None) -> Figure:
        if name == "mean":
            return Figure(estimate, ".2f", self.bounds)
        return Figure(estimate, ".1%" if name.endswith("rate") else ".3f")
