"""How well one judge agrees with people's labels, and how that is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import NamedTuple

from evalfw.features.calibration.conclusion import TONES, Conclusion
from evalfw.features.calibration.scores import Disagreement
from evalfw.results.blocks import Blocks, Cases, Cell, Figure, Heading, Line, Table, dollars, plural
from evalfw.results.sections import Highlight, Json, Place, Section, Selection, View, as_json, of_judge, present
from evalfw.results.spots import Spots
from evalfw.stats.means import Estimate
from evalfw.store import JudgeInfo

_DISAGREEMENTS_SHOWN = 5
_TITLES_AND_FORMS = {
    "accuracy": ("Agreement", ".1%"),
    "commonest_answer": ("  always giving the commonest answer", ".1%"),
    "order_accuracy": ("Agreement, mean over both orders", ".1%"),
    "good_passed": ("Good outputs passed", ".1%"),
    "bad_caught": ("Bad outputs caught", ".1%"),
    "kappa": ("Cohen's kappa", ".3f"),
    "scale_kappa": ("Cohen's kappa on the scale", ".3f"),
    "weighted_kappa": ("Weighted kappa", ".3f"),
    "alpha": ("Krippendorff's alpha", ".3f"),
    "spearman": ("Spearman", ".3f"),
    "auc": ("AUC", ".3f"),
}


class Figures(NamedTuple):
    """Of some verdicts against the labels."""

    accuracy: Estimate | None
    kappa: Estimate | None
    usd_per_1000: float | None = None


class Fitted(NamedTuple):
    """The threshold or the band that suits the labels best, with cross-validated figures."""

    figures: Figures
    conclusion: Conclusion
    threshold: float | None = None
    band: tuple[float, float] | None = None
    escalated: Estimate | None = None
    dear_alone: Figures | None = None

    def json(self) -> Json:
        own = present(threshold=self.threshold, band=as_json(self.band), escalated=self.escalated)
        return present(**own, **as_json(self.figures), dear_alone=as_json(self.dear_alone), **as_json(self.conclusion))


class Confusion(NamedTuple):
    """A row for each of people's answers, and a column for each of the judge's."""

    levels: list[str]
    cells: list[list[Selection]]

    def json(self) -> Json:
        return {"levels": self.levels, "counts": [[len(cell.records) for cell in row] for row in self.cells]}

    def table(self, view: View) -> Table:
        rows: list[list[Cell]] = [
            [f"People: {level}", *map(view.size_of, row)] for level, row in zip(self.levels, self.cells, strict=True)
        ]
        return Table(["", *(f"Judge: {level}" for level in self.levels)], rows, is_matrix=True)


class AmongPeople(NamedTuple):
    who: list[str]
    pairs: int
    accuracy: Estimate | None
    kappa: Estimate | None


class LeftOut(NamedTuple):
    """How many labelled outputs cannot test the judge."""

    quoted: int = 0
    learned_from: int = 0
    errors: int = 0


def against_people(judge: str, spots: Spots, *, agrees: bool) -> Selection:
    verb = "agrees" if agrees else "disagrees"
    return spots.selection(f"{judge}:{verb}", f"{judge} {verb} with people", judge, is_offered=True)


class AgainstPeople(Section):
    """The results whose `agrees` is false, and those whose `agrees` is true."""

    found: Sequence[Selection]

    def selections(self) -> Sequence[Selection]:
        return self.found


class Behind(NamedTuple):
    """The results behind an agreement's counts, apart from those of its matrices."""

    disagreeing: Selection
    against_kappa: Selection
    """With the quoted outputs and the errors, which the conclusion counts as disagreements."""
    split: Selection
    quoted: Selection
    learned_from: Selection
    errors: Selection


class Agreement(Section):
    judge: str
    labels: int
    """An output that is there several times counts once."""
    split: int
    conclusion: Conclusion
    is_the_aim: bool
    """Whether the run was made to measure this."""
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    confusions: Mapping[str, Confusion] = field(default_factory=dict)
    people: AmongPeople | None = None
    disagreements: Sequence[Disagreement] = ()
    fitted: Fitted | None = None
    is_cross_validated: bool = False
    usd_per_1000: float | None = None
    deciding: Figures = Figures(None, None)
    """For the conclusion, the gate and the saved calibration. Quoted outputs and errors count against it."""
    left_out: LeftOut = LeftOut()
    optimism: float = 0
    """What has been taken off kappa, since the judge was picked from rivals on these labels."""
    behind: Behind | None = None

    @property
    def kappa(self) -> Estimate | None:
        return self.deciding.kappa

    @property
    def accuracy(self) -> Estimate | None:
        return self.deciding.accuracy

    def json(self) -> Json:
        found = present(
            labels=self.labels,
            split=self.split or None,
            left_out=as_json(self.left_out) if any(self.left_out) else None,
            **self.estimates,
            deciding=as_json(self.deciding) if self.left_out.quoted or self.left_out.errors else None,
            optimism=self.optimism or None,
            **{name: confusion.json() for name, confusion in self.confusions.items()},
            people=as_json(self.people),
            disagreements=[each.json() for each in self.disagreements] if self.labels else None,
            fitted=self.fitted.json() if self.fitted else None,
            is_cross_validated=self.is_cross_validated or None,
            usd_per_1000=self.usd_per_1000,
            **as_json(self.conclusion),
        )
        return of_judge(self.judge, agreement=found)

    def highlights(self) -> Iterator[Highlight]:
        if self.is_the_aim and self.accuracy:
            yield Highlight(0, f"Agreement of {self.judge} with people", ".1%", self.accuracy)

    def selections(self) -> Iterator[Selection]:
        yield from self.behind or ()
        yield from (cell for confusion in self.confusions.values() for row in confusion.cells for cell in row)

    def blocks(self, view: View) -> Blocks:
        split = f"; {self.split:,} on which people are split are left out" if self.split else ""
        yield Heading(f"{self.judge} against {plural(self.labels, 'label')}{split}")
        if self.is_cross_validated:
            yield Line(
                "The judge's threshold or band was fitted on these labels, so its passes and fails here are "
                "cross-validated: each label is tested with a fit that left it out."
            )
        yield from self._allowances()
        if self.estimates:
            yield self._table()
            yield from (confusion.table(view) for confusion in self.confusions.values())
        if "kappa" in self.estimates:
            yield Line("Kappa measures agreement beyond chance: 0 is what guessing would get, and 1 is perfect.")
        if "auc" in self.estimates:
            yield Line("AUC is the chance that the judge scores a good output above a bad one.")
        if self.behind and self.confusions and not view.is_brief:
            yield from self._ways_to_cases(self.behind)
        if self.is_the_aim and view.is_brief and self.disagreements:
            yield Heading("Worst disagreements")
            for each in self.disagreements[:_DISAGREEMENTS_SHOWN]:
                yield from each.case.lines(f" where people gave {each.label}")

    def _ways_to_cases(self, behind: Behind) -> Blocks:
        verdicts = sum(len(cell.records) for row in self.confusions["confusion"].cells for cell in row)
        if verdicts != self.labels:
            yield Line(f"The matrix counts {verdicts:,} verdicts, as an output that was repeated has several.")
        if disagreeing := len(behind.disagreeing.records):
            text = f"The judge disagrees with people on {disagreeing:,} of {plural(verdicts, 'verdict')}."
            yield Line(text, cases=Cases(behind.disagreeing.key))
        if self.split:
            yield Line(f"People are split on {self.split:,} more.", cases=Cases(behind.split.key))

    def _allowances(self) -> Blocks:
        behind = self.behind
        if quoted := self.left_out.quoted:
            yield Line(
                f"Left out: {plural(quoted, 'label')} whose text is in the judge's rubric or its examples. "
                "The conclusion counts each as a disagreement. "
                "`evalfw align` improves a rubric without spoiling labels in this way.",
                "note",
                cases=behind and Cases(behind.quoted.key),
            )
        if errors := self.left_out.errors:
            text = (
                f"The judge had errors on {plural(errors, 'label')}, and the conclusion counts each as a disagreement."
            )
            yield Line(text, "note", cases=behind and Cases(behind.errors.key))
        if learned_from := self.left_out.learned_from:
            text = f"Left out: {plural(learned_from, 'label')} from which `evalfw align` made this judge."
            yield Line(text, cases=behind and Cases(behind.learned_from.key))
        if self.optimism:
            yield Line(
                f"This judge was picked from rivals on these labels, which flatters it, so {self.optimism:.2f} is "
                "taken off its kappa."
            )

    def _table(self) -> Table:
        header = ["Measure", "Judge and people (95% CI)"]
        rows: dict[str, list[Cell]] = {}
        for name, (title, form) in _TITLES_AND_FORMS.items():
            if name in self.estimates:
                rows[name] = [title, Figure(self.estimates[name], form)]
        if self.people:
            header.append("People with each other")
            theirs = {"accuracy": self.people.accuracy, "kappa": self.people.kappa}
            for name, row in rows.items():
                row.append(Figure(theirs[name], _TITLES_AND_FORMS[name][1]) if theirs.get(name) else "")
        return Table(header, list(rows.values()))


class Advice(Section):
    """What to do about a judge that has just been calibrated."""

    place = Place.CONCLUSIONS

    agreement: Agreement
    info: JudgeInfo
    saved_in: str | None = None
    is_outweighed: bool = False

    def json(self) -> Json:
        saving = present(file=self.saved_in, is_outweighed=self.is_outweighed or None)
        return of_judge(self.agreement.judge, agreement=saving)

    def blocks(self, view: View) -> Blocks:
        found = self.agreement
        yield Heading(f"Conclusion for {found.judge}")
        yield Line(found.conclusion.in_words(found.kappa), TONES.get(found.conclusion.conclusion, "note"))
        if found.people and (kappa := found.people.kappa):
            yield Line(
                f"People agree with each other at kappa {kappa['value']:.2f}, which is about the most to expect of a "
                "judge."
            )
        if found.fitted and found.fitted.figures.kappa:
            yield from self._on_band(found.fitted) if found.fitted.band else self._on_threshold(found.fitted)
        if self.saved_in:
            yield Line(f"Saved in {self.saved_in}, for later runs to show.")
        elif self.is_outweighed:
            yield Line("Not saved: the earlier calibration has more labels, so it is kept.", "note")

    def _on_threshold(self, fitted: Fitted) -> Blocks:
        found, threshold, kappa = self.agreement, fitted.threshold, fitted.figures.kappa
        figures = f"cross-validated kappa {Figure(kappa, '.2f')}, agreement {Figure(fitted.figures.accuracy)}"
        if threshold == self.info.threshold:
            yield Line(f"No other threshold fits the labels better than {threshold:g}.")
        elif found.is_cross_validated or (kappa and found.kappa and kappa["value"] > found.kappa["value"]):
            yield Line(f"The labels fit a threshold of {threshold!r}: {figures} ({fitted.conclusion.conclusion}).")
            yield Line(f"To use it, set it in the judge's file, or add judge.{found.judge}.threshold={threshold!r}.")
        else:
            yield Line(f"Keep the threshold: a fitted one ({threshold:g}) does no better, with {figures}.")

    def _on_band(self, fitted: Fitted) -> Blocks:
        assert fitted.band
        assert fitted.escalated
        assert fitted.dear_alone
        own, dear = fitted.figures, fitted.dear_alone
        band = f"[{fitted.band[0]!r},{fitted.band[1]!r}]"
        kappas = (
            f"kappa is {Figure(own.kappa, '.2f')}, against {Figure(dear.kappa, '.2f')} for the expensive judge alone"
        )
        sent = f"{fitted.escalated['value']:.0%}"
        yield Line(
            f"The labels fit the band {band}. Cross-validated, it sends on {sent} of cases to the expensive judge, "
            f"and {kappas}."
        )
        if own.usd_per_1000 is not None and dear.usd_per_1000:
            saved = 1 - own.usd_per_1000 / dear.usd_per_1000
            costs = f"{dollars(own.usd_per_1000)} against {dollars(dear.usd_per_1000)}"
            yield Line(f"1,000 cases cost {costs}, which {'saves' if saved >= 0 else 'adds'} {abs(saved):.0%}.")
            if saved <= 0:
                yield Line("The cheap judge saves nothing here: use the expensive one alone.")
                return
        yield Line(f"To use it, set it in the judge's file, or add 'judge.{self.agreement.judge}.band={band}'.")
