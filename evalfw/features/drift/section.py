"""What `evalfw drift` found for one judge."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from evalfw.core.errors import Exit
from evalfw.features.drift.times import iso_time, readable_time
from evalfw.results.blocks import Blocks, Cases, Figure, Heading, Line, clip, plural
from evalfw.results.layout import how_sure
from evalfw.results.metrics import Metric
from evalfw.results.sections import (
    Answer,
    Chart,
    Json,
    Place,
    Question,
    Section,
    Selection,
    TestCase,
    View,
    of_judge,
    present,
)
from evalfw.stats.means import Estimate, scaled

if TYPE_CHECKING:
    from evalfw.features.drift.causes import Causes

_WORTH_NAMING = 1 / 3
"""Of the fall, for a cause beside the main one."""


class FallFound(NamedTuple):
    """Its figures are on the metric's own scale."""

    metric: Metric
    since: float
    earliest: float
    latest: float
    before: float
    after: float
    change: Estimate
    records_since: Sequence[int]
    rows_before: Sequence[int]
    rows_since: Sequence[int]
    """The numbers of the records that are surely from before it, and of those that are surely not."""
    causes: Causes
    recovered: float | None
    """When it was made good again, if it was."""
    cycle: str | None
    """`week` or `day`, if quality dips like this every time."""

    @property
    def is_lasting(self) -> bool:
        return self.recovered is None and self.cycle is None

    def on_scale(self, share: float) -> float:
        return share * self.metric.span * self.metric.better.sign

    def figure(self, share: Estimate) -> Figure:
        return Figure(scaled(share, self.on_scale(1)), "+" + self.metric.form)

    def json(self) -> Json:
        causes = self.causes
        return present(
            measure=self.metric.name,
            since=iso_time(self.since),
            since_between=[iso_time(self.earliest), iso_time(self.latest)],
            before=self.before,
            after=self.after,
            change=self.change,
            cases_since=len(self.records_since),
            cause=causes.main,
            change_by_cause={cause: self.on_scale(part) for cause, part in causes.parts.items()},
            checked={"traffic": causes.mix is not None, "judge": causes.rejudged is not None},
            recovered=self.recovered and iso_time(self.recovered),
            recurs_every=self.cycle,
        )

    def sentence(self) -> str:
        form, name = self.metric.form, self.metric.name.replace("_", " ")
        moved = f"The {name} went from {self.before:{form}} to {self.after:{form}}"
        return f"{moved} at about {readable_time(self.since)}, a change of {Figure(self.change, '+' + form)}."


class Drift(Section):
    place = Place.OUTCOME
    is_shown_in_sweeps = True

    judge: str
    cases: int
    found: FallFound | None
    could_show_fall: bool
    points: Sequence[Json]
    """The pass rate over time."""
    why_not_rejudged: str

    @property
    def fall(self) -> FallFound | None:
        return self.found if self.found and self.found.is_lasting else None

    def json(self) -> Json:
        drift: Json = {"has_fallen": self.fall is not None, "cases": self.cases}
        if self.found:
            drift |= self.found.json() if self.fall else {"earlier_fall": self.found.json()}
        return of_judge(self.judge, drift=drift)

    def problems(self) -> Iterator[str]:
        if not (self.found or self.could_show_fall):
            yield (
                f"{self.judge} has {plural(self.cases, 'case')}: too few independent ones for any fall to show. "
                "Give it more cases, such as a longer period."
            )

    def exit_code(self) -> Exit:
        return Exit.GATE_FAILED if self.fall else Exit.DONE

    def outcome(self) -> str | None:
        return "Quality has fallen" if self.fall else None

    def answers(self) -> Iterator[Answer]:
        if self.fall:
            since = readable_time(self.fall.since)
            yield Answer(
                Question.PASSED,
                "Quality has fallen",
                f"Since about {since}; the cause is the {self.fall.causes.main}",
                "bad",
                Cases(self._key_of_cases_since),
            )
            yield how_sure(self.fall.metric.label, "+" + self.fall.metric.form, self.fall.change)

    @property
    def _key_of_cases_since(self) -> str:
        return f"{self.judge}:since-the-fall"

    def selections(self) -> Iterator[Selection]:
        if self.fall:
            title = f"Since the fall by {self.judge}"
            yield Selection(self._key_of_cases_since, title, self.judge, self.fall.records_since, is_offered=True)

    def tests(self) -> Iterator[TestCase]:
        yield TestCase(
            f"{self.judge}: no fall", not self.fall, self.fall.sentence() if self.fall else "No fall was found."
        )

    def charts(self) -> Iterator[Chart]:
        if len(self.points) > 1:
            data = present(points=self.points, since=self.found and self.found.since)
            yield Chart("timeline", f"Pass rate of {self.judge} over time", data)

    def blocks(self, view: View) -> Blocks:
        whose, found = view.whose(self.judge), self.found
        if found is None:
            yield Heading(f"No fall was found for {whose}, in {plural(self.cases, 'case')}")
        elif found.recovered is not None:
            yield Heading(f"Quality fell for {whose}, and has recovered")
            yield Line(f"{found.sentence()} It was back by about {readable_time(found.recovered)}.", "note", 1)
        elif found.cycle:
            yield Heading(f"Quality has dipped for {whose}, as it does every {found.cycle}")
            yield Line(f"{found.sentence()} It was as low at this time of the two {found.cycle}s before.", "note", 1)
        else:
            yield Heading(f"Quality has fallen for {whose}")
            yield Line(found.sentence(), "bad", 1)
            began = f"It began between {readable_time(found.earliest)} and {readable_time(found.latest)}"
            since = plural(len(found.records_since), "case")
            yield Line(f"{began}, and there have been {since} since.", "", 1, view.cases(self._key_of_cases_since))
            yield from self._causes(found)

    def _causes(self, found: FallFound) -> Blocks:
        causes, form = found.causes, "+" + found.metric.form
        others = [
            name for name, part in causes.parts.items() if name != causes.main and part <= causes.whole * _WORTH_NAMING
        ]
        also = f", and in part the {others[0]}" if others else ""
        yield Line(f"The cause is the {causes.main}{also}.", "bad", 1)
        if mix := causes.mix:
            grown = (
                f"{clip(mix.grown_slice, 40)} went from {mix.share_before:.0%} to {mix.share_after:.0%} of the cases"
            )
            yield Line(
                f"traffic: the mix of {mix.column} accounts for {found.on_scale(mix.change):{form}}; {grown}.", depth=2
            )
        else:
            yield Line(
                "traffic: not checked. Set dataset.slices to columns whose values occur before and after the fall.",
                "note",
                2,
            )
        if rejudged := causes.rejudged:
            later = f", and later ones by {found.figure(rejudged.since)}" if rejudged.since else ""
            yield Line(
                f"judge: judged again, earlier outputs changed by {found.figure(rejudged.before)}{later}. "
                "A change beyond noise would mean that the judge itself has changed.",
                depth=2,
            )
        else:
            yield Line(f"judge: not checked, as {self.why_not_rejudged}.", "note", 2)
        yield Line(
            f"app: the rest is {found.on_scale(causes.parts['app']):{form}}, which neither the traffic nor the judge "
            "explains.",
            depth=2,
        )


class NoFall(Section):
    """It comes after each judge's section, and so speaks only if none of those has."""

    def outcome(self) -> str:
        return "No fall was found"

    def answers(self) -> Iterator[Answer]:
        yield Answer(Question.PASSED, "No fall was found", "", "good")
