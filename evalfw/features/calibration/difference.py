"""The difference that people would have found between two runs, from their labels of a random part of what differs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.features.calibration.differing import Differing, PairedRuns, why_not_corrected
from evalfw.features.calibration.labels import Opinions, naming
from evalfw.features.calibration.sample import FEWEST_TO_CORRECT, held_back_in_words, sample_of
from evalfw.features.comparison.conclusions import range_around_zero
from evalfw.features.comparison.pairing import Compared
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, Tone, plural
from evalfw.results.layout import how_sure
from evalfw.results.sections import Answer, Json, Question, Section, View
from evalfw.stats.corrected import Change, corrected_difference
from evalfw.stats.means import Estimate, scaled

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}


class CorrectedMeasure(NamedTuple):
    by_judge: Compared
    difference: Estimate
    """B less A."""

    @property
    def conclusion(self) -> str:
        if self.difference["low"] > 0:
            return "better"
        return "worse" if self.difference["high"] < 0 else "cannot tell"

    @property
    def contradicts_the_judge(self) -> bool:
        return self.conclusion != "cannot tell" and self.difference["value"] * self.by_judge.difference.value < 0

    def cells(self) -> list[Cell]:
        metric = self.by_judge.metric
        bounds = range_around_zero(self.difference)
        both = self.by_judge.difference.estimate(), self.difference
        return [metric.label, self.conclusion, *(Figure(each, f"+{metric.form}", bounds) for each in both)]


class CorrectedDifference(Section):
    judge: str
    command: str
    """The command that draws the labels."""
    differing: int
    labels: int
    """Those that are a random sample of what differs."""
    measures: Sequence[CorrectedMeasure]
    lacking: Sequence[str]
    """The metrics that have too few labels."""
    held_back: int

    def json(self) -> Json:
        measures = {
            each.by_judge.metric.name: {"difference": each.difference, "conclusion": each.conclusion}
            for each in self.measures
        }
        return {"corrected": {self.judge: {"differing": self.differing, "labels": self.labels, "measures": measures}}}

    def outcome(self) -> str | None:
        overruling = self._overruling()
        return overruling and f"B is {overruling.conclusion}, by people's labels"

    def answers(self) -> Iterator[Answer]:
        if overruling := self._overruling():
            metric, tone = overruling.by_judge.metric, _TONES[overruling.conclusion]
            detail = f"By {plural(self.labels, 'label')} from people. {self.judge} prefers the other run"
            yield Answer(Question.BETTER, f"B is {overruling.conclusion}", detail, tone)
            yield how_sure(f"Corrected {metric.label}", f"+{metric.form}", overruling.difference)

    def _overruling(self) -> CorrectedMeasure | None:
        return next((each for each in self.measures if each.contradicts_the_judge), None)

    def blocks(self, view: View) -> Blocks:
        labels = plural(self.labels, "random label")
        if self.measures:
            yield Heading(f"What people would have found, from {labels} of the {self.differing:,} that differ")
            header = ["Measure", "Conclusion", "B less A, by the judge", "Corrected (95% CI)"]
            yield Table(header, [each.cells() for each in self.measures], 2)
        if any(each.contradicts_the_judge for each in self.measures):
            yield Line(f"People and {self.judge} prefer different runs. Go by the corrected figures.", "bad")
        if self.lacking:
            yield Line(
                f"{self.judge} has {labels} of what differs. To correct {' and '.join(self.lacking)}, it needs "
                f"{FEWEST_TO_CORRECT} labels of outputs that change each measure: `{self.command}` draws them.",
                "note",
            )
        if self.held_back:
            yield Line(held_back_in_words(self.held_back, self.command), "note")


class NoLabels(Section):
    commands: Sequence[str]

    def blocks(self, view: View) -> Blocks:
        commands = " or ".join(f"`{command}`" for command in self.commands)
        yield Line(
            "For the difference that people would have found, label some of what differs between the two runs: "
            f"{commands}."
        )


def corrected_differences(runs: PairedRuns) -> Iterator[Section]:
    unlabelled = []
    for judge in runs.b.run.judges:
        if why_not_corrected(runs, judge):
            continue
        command = runs.command("label", *naming(judge, runs.b.run))
        source = runs.labels(judge)
        if not source.given.by_key:  # Finding what differs would read both runs again for nothing.
            unlabelled.append(command)
        elif (differing := Differing(runs, source)).order.keys:
            yield _correct(runs, differing, command)
    if unlabelled:
        yield NoLabels(unlabelled)


def _correct(runs: PairedRuns, differing: Differing, command: str) -> CorrectedDifference:
    judge, fitted_on = differing.source.judge, differing.source.info.fitted_on
    drawn = sample_of(
        differing.order, differing.source.given.by_key, lambda each: each.is_for_difference or each.is_random
    )
    unmarked = {key: differing.source.unmarked(key, differing.items[key].opinions) for key in drawn.keys - fitted_on}
    labels = {key: opinions for key, opinions in unmarked.items() if opinions}
    # The outputs that got an answer also stand for those on which people could not tell.
    answered = len(labels) / max(1, len(drawn.keys))
    chances = {key: chance * answered for key, chance in drawn.chances.items()}
    own_metrics = {metric.name: metric for metric in runs.pairing.metrics if metric.judge == judge}
    measures, lacking = [], []
    for number, metric in enumerate(differing.metrics):
        changes = _changes(differing, number, labels, chances)
        is_shown = metric.is_shown_by(labels.values(), (item.score for item in differing.items.values()))
        if not (is_shown and (by_judge := runs.pairing.compare(own_metrics[metric.name]))):
            continue
        if sum(change.label is not None for change in changes) < min(FEWEST_TO_CORRECT, len(changes)):
            lacking.append(metric.name)
        elif labels:
            estimate = scaled(corrected_difference(changes, differing.sizes), by_judge.metric.span)
            measures.append(CorrectedMeasure(by_judge, estimate))
    return CorrectedDifference(
        judge, command, len(differing.order.keys), len(labels), measures, lacking, drawn.held_back
    )


def _changes(
    differing: Differing, number: int, labels: Mapping[str, Opinions], chances: Mapping[str, float]
) -> list[Change]:
    """Those that matter to the metric with this number."""
    metric = differing.metrics[number]
    return [
        Change(
            gain=item.gains[number],
            judged=metric.judged(item.score),
            label=metric.said(labels[key]) if key in labels else None,
            chance=chances[key],
            cluster=item.cluster,
        )
        for key, item in differing.items.items()
        if item.gains[number]
    ]
