"""All that `evalfw compare` finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.features.comparison.changed_cases import NOW_FAIL
from evalfw.features.comparison.changes import SettingChanges, differing, setting_lines
from evalfw.features.comparison.conclusions import Concluded, conclude
from evalfw.features.comparison.flips import Flips, Side
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.queries import QueryChanges
from evalfw.features.comparison.scorecard import has_source
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.comparison.versions import differing_versions
from evalfw.features.ranking.metrics import QRELS, grader_in_words, grader_name
from evalfw.results.blocks import Blocks, Cell, Heading, Line, Table, Tone, clip, plural
from evalfw.results.layout import how_sure
from evalfw.results.metrics import Metric
from evalfw.results.sections import Answer, Json, Question, Section, View, merged
from evalfw.results.stopping import widening_of
from evalfw.results.summary import FORMAT, Summary
from evalfw.stats.means import excludes_zero

_COLUMNS = ["Conclusion", "A", "B", "B less A (95% CI)", "p, corrected", "Cases"]


class CaseCounts(NamedTuple):
    paired: int
    only_a: int
    only_b: int
    changed: int

    @property
    def left_out(self) -> int:
        return self.only_a + self.only_b + self.changed


class JudgeErrors(NamedTuple):
    """How many paired cases a judge's errors left out of its measures."""

    judge: str
    cases: int
    in_a: int
    in_b: int

    @classmethod
    def of(cls, judge: str, unscored: Iterable[Unscored]) -> JudgeErrors:
        own = [each for each in unscored if each.metric.judge == judge]
        in_a, in_b = {row for each in own for row in each.in_a}, {row for each in own for row in each.in_b}
        return cls(judge, len(in_a | in_b), len(in_a), len(in_b))

    def json(self) -> Json:
        return {"cases": self.cases, "in_a": self.in_a, "in_b": self.in_b}

    def describe(self) -> str:
        return (
            f"Judge errors leave {plural(self.cases, 'case')} out of the figures from {grader_in_words(self.judge)}: "
            f"{self.in_a:,} in A and {self.in_b:,} in B. `evalfw resume RUN` retries a run's errors."
        )


class InSlice(NamedTuple):
    column: str
    value: str
    concluded: Concluded


@dataclass(frozen=True)
class Comparison(Summary):
    a: str
    b: str
    pairing: Pairing
    cases: CaseCounts
    errors: Sequence[JudgeErrors]
    stopped_early: Sequence[str]
    weighted_by: str | None
    not_compared: dict[str, str]
    metrics: Sequence[Concluded]
    slices: Sequence[InSlice]
    flips: Sequence[Flips]
    config: SettingChanges
    versions: SettingChanges | None
    kind: str = "comparison"
    sections: Sequence[Section] = ()
    """Further findings, which other features add."""

    @classmethod
    def of(cls, a: Side, b: Side) -> Comparison:
        stopped = [run for run in (a.run, b.run) if run and run.settled]
        pairing = Pairing(a.card, b.card, widening=max(map(widening_of, stopped), default=1))
        found = pairing.differences()
        # Latency and cost are corrected as a family of their own, so that they do not weaken the tests of quality.
        of_quality = [each for each in found if has_source(each.metric)]
        of_running = [each for each in found if not has_source(each.metric)]
        has_scores = bool(a.card.sources or b.card.sources)
        if not found or (has_scores and not of_quality):
            raise ConfigError(_why_nothing(pairing))
        paired = max(each.cases for each in found) if stopped else len(pairing.ids)
        columns = b.run.dataset.columns if b.run else b.card.config["dataset"]["columns"]
        unscored = {metric: Unscored.of(pairing, metric) for metric in pairing.metrics}
        by_quality = [
            each.allowing_for(unscored[each.compared.metric].gap_in(each.compared)) for each in conclude(of_quality)
        ]
        errors = (JudgeErrors.of(judge, unscored.values()) for judge in b.card.sources)
        return cls(
            a=a.card.run,
            b=b.card.run,
            pairing=pairing,
            cases=CaseCounts(paired, len(pairing.only_a), len(pairing.only_b), len(pairing.changed)),
            errors=[each for each in errors if each.cases],
            stopped_early=[run.id for run in stopped],
            weighted_by=columns.get("weight"),
            not_compared=pairing.not_compared,
            metrics=[*by_quality, *conclude(of_running)],
            slices=_by_slice(pairing, unscored),
            flips=[Flips.of(pairing, metric, a, b) for metric in pairing.metrics if metric.name == "pass_rate"],
            config=differing(a.card.config, b.card.config),
            versions=differing_versions(a, b),
            sections=[changes] if (changes := QueryChanges.of(pairing, a, b)) else [],
        )

    @property
    def id(self) -> str:
        return f"{self.a}..{self.b}"

    @property
    def deciding(self) -> Sequence[Concluded]:
        """The scores, if there are any. Latency differs between any two runs, as the machine's load does."""
        return [each for each in self.metrics if has_source(each.compared.metric)] or self.metrics

    def outcome(self) -> str:
        return f"{self._finding()}, with some cases lost to judge errors" if self.errors else self._finding()

    def _finding(self) -> str:
        if overruling := next(filter(None, (section.outcome() for section in self.sections)), None):
            return overruling
        found = {each.conclusion for each in self.deciding} - {"cannot tell"}
        if len(found) > 1:
            return "B is better in some ways and worse in others"
        return f"B is {found.pop()}" if found else "Cannot tell A from B"

    def json(self) -> Json:
        own = {
            "format": FORMAT,
            "run": self.id,
            "exit_code": self.exit_code,
            "a": self.a,
            "b": self.b,
            "cases": self.cases._asdict(),
            "weighted_by": self.weighted_by,
            "not_compared": self.not_compared,
            "measures": [each.json() for each in self.metrics],
            "slices": [{"slice": column, "value": value} | each.json() for column, value, each in self.slices],
            "flips": {flips.judge: flips.json() for flips in self.flips},
            "config": self.config,
            "versions": self.versions,
        }
        if self.errors:
            own["judge_errors"] = {grader_name(each.judge): each.json() for each in self.errors}
        return merged([own, *(section.json() for section in self.sections)])

    def files(self) -> list[tuple[str, Iterable[bytes]]]:
        return [file for section in self.sections for file in section.files()]

    def blocks(self, *, is_brief: bool = True) -> Blocks:
        cases = self.cases
        weights = f", and both weighted by B's {self.weighted_by}" if self.weighted_by else ""
        yield Heading(f"A is {self.a}, and B is {self.b}")
        yield Table(["Measure", *_COLUMNS], [_cells(each) for each in self.metrics], 2)
        yield Line(f"{plural(cases.paired, 'case')} paired by id{weights}.")
        for errors in self.errors:
            yield Line(errors.describe(), "note")
        yield Line("Each difference is B minus A, with its 95% confidence interval (CI).")
        yield Line(
            "The p-value says how often chance alone gives a difference that large. "
            "It is corrected for testing several measures, and a conclusion needs 0.05 or less."
        )
        for run in self.stopped_early:
            yield Line(f"{run} stopped early. Only its cases are paired, and the figures allow for that.", "note")
        if cases.left_out:
            sides = f"{cases.only_a:,} only in A, {cases.only_b:,} only in B"
            changed = f"{cases.changed:,} whose input, reference, context or qrels changed"
            yield Line(f"Left out: {sides}, and {changed}.", "note")
        for judge, reason in self.not_compared.items():
            yield Line(f"Not compared: {grader_in_words(judge)}, as {reason}.", "note")
        for section in self.sections:
            yield from section.blocks(View(is_brief))
        if self.slices:
            rows = [[clip(f"{column}: {value}", 50), *_cells(each)] for column, value, each in self.slices]
            yield Heading("By slice")
            yield Table(["Slice", "Measure", *_COLUMNS], rows, 3)
        for flips in self.flips:
            yield from flips.blocks(is_brief=is_brief)
        yield Heading("What differs in the set-up")
        if self.versions is None and not self.config:
            yield Line("The settings are the same, but your code may differ: one side has no record of it.", depth=1)
        else:
            yield from setting_lines(self.config | (self.versions or {}))
        if is_brief:
            yield Heading("")

    def answers(self) -> list[Answer]:
        found = {each.conclusion for each in self.deciding}
        tone: Tone = "note"
        if "worse" in found:
            tone = "bad"
        elif "better" in found:
            tone = "good"
        surest = min(self.deciding, key=lambda each: each.p)
        metric, change = surest.compared.metric, surest.compared.difference.estimate()
        sureness = how_sure(metric.label, "+" + metric.form, change)
        if surest.conclusion == "cannot tell" and excludes_zero(change):
            caveat = f". With {len(self.deciding)} measures tested, that could still be noise"
            if surest.unscored:
                caveat = f". That leaves out {plural(surest.unscored, 'case')} with judge errors"
            sureness = sureness._replace(detail=sureness.detail + caveat)
        left_out = self.cases.left_out
        counts = f"{left_out:,} left out"
        if unscored := self.cases.paired - min(each.compared.cases for each in self.deciding):
            counts += f", and up to {unscored:,} have no score on one side"
        now_fail, now_pass = sum(each.now_fail for each in self.flips), sum(each.now_pass for each in self.flips)
        failing = NOW_FAIL if now_fail else None
        own = [
            Answer(Question.BETTER, self.outcome(), f"On {plural(len(self.deciding), 'measure')}", tone),
            sureness,
            Answer("On what?", plural(self.cases.paired, "case"), counts, "note" if left_out or unscored else ""),
            Answer("What flipped?", f"{now_fail:,} now fail", f"{now_pass:,} now pass", cases=failing),
        ]
        overruling = {answer.question: answer for section in self.sections for answer in section.answers()}
        return [overruling.get(answer.question, answer) for answer in own]


def _by_slice(pairing: Pairing, unscored: Mapping[Metric, Unscored]) -> list[InSlice]:
    found = [
        (column, value, compared, unscored[metric].gap_in(compared, rows))
        for column, value, rows in pairing.design.slices()
        for metric in pairing.metrics
        if metric.is_compared_by_slice and (compared := pairing.compare(metric, rows))
    ]
    concluded = conclude([compared for _, _, compared, _ in found])
    return [
        InSlice(column, value, each.allowing_for(gap))
        for (column, value, _, gap), each in zip(found, concluded, strict=True)
    ]


def _cells(each: Concluded) -> list[Cell]:
    compared, form = each.compared, each.compared.metric.form
    sides = f"{compared.a:{form}}", f"{compared.b:{form}}"
    return [compared.metric.label, each.in_words, *sides, each.figure, each.p_text, f"{compared.cases:,}"]


def _why_nothing(pairing: Pairing) -> str:
    if not any(map(has_source, pairing.metrics)) and (pairing.not_compared or not pairing.metrics):
        reasons = "; ".join(f"{grader_in_words(judge)}: {reason}" for judge, reason in pairing.not_compared.items())
        fix = f"Score both with one judge, using `evalfw rejudge {pairing.a.run} judge=NAME model=NAME`."
        if QRELS in pairing.not_compared:
            fix = "Run both searches with the same dataset.qrels and retrieval settings; cached verdicts cost nothing."
        return f"These runs' scores are not of one kind ({reasons or 'they have no judge'}). {fix}"
    return (
        f"These runs have no scored case in common: {len(pairing.only_a):,} are only in the first, "
        f"{len(pairing.only_b):,} only in the second, and {len(pairing.changed):,} have the same id "
        "but another input, reference, context or qrels."
    )
