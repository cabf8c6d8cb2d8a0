"""What people would have given a whole run, from their labels of a random part of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.features.calibration.labels import Opinions
from evalfw.features.calibration.metrics import corrected_pass_rate
from evalfw.features.calibration.scores import Entry, LabelledScores
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, plural
from evalfw.results.metrics import Metric
from evalfw.results.sections import Highlight, Json, Reading, Section, View, of_judge
from evalfw.stats.corrected import corrected_mean
from evalfw.stats.means import Estimate, mean_of

FEWEST_TO_CORRECT = 10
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


class Correction(NamedTuple):
    counts: LabelCounts
    corrected: Mapping[str, Estimate]
    """By the name of the metric that each corrects."""
    hit_pass_rate: Estimate | None


def correct(scores: LabelledScores) -> Correction | None:
    labelled = [entry for entry in scores.entries if entry.opinions]
    if not (scores.can_correct and labelled):
        return None
    info, drawn, fitted_on = scores.info, scores.random_keys(), scores.info.fitted_on
    random = [
        entry for entry in labelled if (scores.is_declared_random and entry.is_from_columns) or entry.key in drawn
    ]
    keys = {entry.key for entry in random}
    counts = LabelCounts(len({entry.key for entry in labelled}), len(keys), len(keys & fitted_on))
    sample = {id(entry): entry.opinions for entry in random if entry.opinions and entry.key not in fitted_on}

    def estimate(
        entries: list[Entry], judged: Callable[[float], float], said: Callable[[Opinions], float]
    ) -> Estimate | None:
        if len({entry.key for entry in entries if id(entry) in sample}) < FEWEST_TO_CORRECT:
            return None
        labels = [said(sample[id(entry)]) if id(entry) in sample else None for entry in entries]
        return corrected_mean([judged(entry.score) for entry in entries], labels, [entry.cluster for entry in entries])

    def pass_rate(entries: list[Entry]) -> Estimate | None:
        return estimate(entries, lambda score: score >= info.threshold, lambda opinions: opinions.passing)

    hits, top = scores.entries, [entry for entry in scores.entries if entry.rank == 1]
    found, hit_pass_rate = {"pass_rate": _with_crashes(pass_rate(top), top, scores.crashes)}, None
    if len(top) < len(hits):
        hit_pass_rate = mean_of([entry.score >= info.threshold for entry in hits], [entry.cluster for entry in hits])
        found["hit_pass_rate"] = pass_rate(hits)
    label_bounds = {label.bounds or (0, 1) for opinions in sample.values() for label in opinions.by.values()}
    if label_bounds == {info.bounds}:  # Passes and fails say nothing of a mean on a finer scale.
        share = _with_crashes(estimate(top, info.share_of, lambda opinions: opinions.mean_share), top, scores.crashes)
        if share:
            value, low, high = (info.low + end * info.span for end in (share["value"], share["low"], share["high"]))
            found["win_rate" if info.is_pairwise else "mean"] = Estimate(value=value, low=low, high=high)
    return Correction(counts, {name: each for name, each in found.items() if each}, hit_pass_rate)


def _with_crashes(estimate: Estimate | None, entries: list[Entry], crashes: list[int]) -> Estimate | None:
    """People would fail a crash too. Both shares are taken at their lowest together, and at their highest."""
    if not (estimate and crashes):
        return estimate
    answered = mean_of([1] * len(entries) + [0] * len(crashes), [entry.cluster for entry in entries] + crashes)
    assert answered
    return Estimate(
        value=estimate["value"] * answered["value"],
        low=estimate["low"] * answered["low"],
        high=estimate["high"] * answered["high"],
    )


class Corrected(Section):
    judge: str
    correction: Correction
    uncorrected: Mapping[str, Estimate]
    bounds: Sequence[float]
    error_share: float

    def json(self) -> Json:
        counts, corrected, hit_pass_rate = self.correction
        figures = {f"corrected_{name}": estimate for name, estimate in corrected.items()}
        return of_judge(self.judge, labels=counts._asdict(), hit_pass_rate=hit_pass_rate, **figures)

    def readings(self) -> dict[Metric, Reading]:
        """The estimate is of the cases that have no error, and a gate counts the others as fails."""
        if estimate := self.correction.corrected.get("pass_rate"):
            return {corrected_pass_rate(self.judge): Reading(estimate["value"] * (1 - self.error_share))}
        return {}

    def highlights(self) -> Iterator[Highlight]:
        for name in ("win_rate", "pass_rate"):
            if estimate := self.correction.corrected.get(name):
                yield Highlight(20, f"Corrected {name.replace('_', ' ')} of {self.judge}", ".1%", estimate)

    def blocks(self, view: View) -> Blocks:
        counts, corrected, hit_pass_rate = self.correction
        if not corrected:
            fitted = f", and {counts.fitted_the_threshold:,} of those fitted the threshold"
            yield Line(
                f"{self.judge} has {plural(counts.given, 'label')} here, with {counts.random:,} known to be random"
                f"{fitted if counts.fitted_the_threshold else ''}. "
                f"A corrected estimate needs {FEWEST_TO_CORRECT}: `evalfw label` draws them.",
                "note",
            )
            return
        rows: list[list[Cell]] = []
        for name, estimate in corrected.items():
            both = hit_pass_rate if name == "hit_pass_rate" else self.uncorrected.get(name), estimate
            figures = (Figure(each, ".2f", self.bounds) if name == "mean" else Figure(each) for each in both)
            rows.append([_TITLES[name], *figures])
        usable = counts.random - counts.fitted_the_threshold
        yield Heading(f"What people would have given, from {usable:,} random labels for {self.judge}")
        yield Table(["", "By the judge", "Corrected (95% CI)"], rows)
