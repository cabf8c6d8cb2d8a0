"""What `evalfw align` found."""

import difflib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalfw.core.yaml_text import dump
from evalfw.features.alignment.judge_file import option_of
from evalfw.features.alignment.parts import Part
from evalfw.features.calibration.agreement import Agreement
from evalfw.features.calibration.conclusion import TONES
from evalfw.features.gate.settings import GateSettings
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, Tone, plural
from evalfw.results.judges import ScoredCase
from evalfw.results.sections import Answer, Json, Place, Question, Section, View, as_json, of_judge, present
from evalfw.stats.means import Estimate, more_to_narrow
from evalfw.store.alignment import Finalist, Tried

_MOST_MEETINGS = 3
"""Each finalist has its own chance of passing by luck, and those chances add up."""
_SMALLEST_GAIN = 0.02
_WORTH_FINDING = 0.1
_DOUBTS_SHOWN = 5
_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad"}


class Doubt(NamedTuple):
    case: ScoredCase
    label: str


class Aligned(Section):
    place = Place.CONCLUSIONS

    judge: str
    sizes: Mapping[Part, int]
    forfeited: int
    """Labels that the old rubric quotes, or on which the old judge had errors."""
    tried: Sequence[Tried]
    finalist: Finalist | None
    before: Agreement
    after: Agreement
    gain: Estimate
    old_settings: Mapping[str, Any]
    changes: dict[str, Any]
    doubts: Sequence[Doubt]
    gate: GateSettings
    file: str | None

    @property
    def improved(self) -> bool:
        return self.gain["low"] > 0

    @property
    def needs_fresh_labels(self) -> bool:
        return self.finalist is not None and self.finalist.meetings > _MOST_MEETINGS

    @property
    def more_labels(self) -> int | None:
        """How many it would take to show a gain of the size that was seen."""
        if self.improved or (gain := self.gain["value"]) < _SMALLEST_GAIN:
            return None
        return more_to_narrow(sum(self.sizes.values()), times=(gain - self.gain["low"]) / gain)

    def json(self) -> Json:
        found = present(
            before=self.before.kappa,
            after=self.after.kappa,
            gain=self.gain,
            improved=self.improved,
            conclusion=(self.after if self.improved else self.before).conclusion.conclusion,
            more_labels=self.more_labels,
            file=self.file,
            changes=self.changes,
            labels={str(part): size for part, size in self.sizes.items()},
            left_out=self.forfeited or None,
            test_uses=self.finalist and self.finalist.meetings,
            needs_fresh_labels=self.needs_fresh_labels,
            candidates=as_json(self.tried),
            doubted=[each.case.json() | {"label": each.label} for each in self.doubts],
        )
        return of_judge(self.judge, alignment=found)

    @property
    def _errors(self) -> int:
        return list(self.finalist.scores.values()).count(None) if self.finalist else 0

    def problems(self) -> Iterator[str]:
        count = self.sizes[Part.TEST]
        if self.improved and self._errors > self.gate.errors_allowed(count):
            yield (
                f"The new judge had errors on {self._errors:,} of {count:,} labels, so it was not saved; "
                f"gate.max_errors is {self.gate.max_errors}. Run the same command again to retry only those."
            )

    def outcome(self) -> str:
        return "The judge has improved" if self.improved else "No improvement was shown"

    def answers(self) -> Iterator[Answer]:
        yield Answer(Question.PASSED, self.outcome(), "On labels that were held out", self._tone)
        yield Answer(Question.SURE, f"{self.gain['value']:+.2f}", f"Gain in kappa: {Figure(self.gain, '+.2f')}")

    def notes(self) -> Iterator[str]:
        if self.finalist and self.needs_fresh_labels:
            yield (
                f"The test part has now met {self.finalist.meetings} different judges, so one of them may pass by "
                "luck. The test part is the labels that are held out to test each new judge. It needs fresh labels: "
                "label new outputs before you trust this result."
            )

    def blocks(self, view: View) -> Blocks:
        yield Heading(f"Candidates, on the {plural(self.sizes[Part.CHOOSE], 'label')} to choose on")
        yield Table(["Candidate", "Kappa"], [[each.what, f"{each.kappa:.2f}"] for each in self.tried])
        yield from self._doubts(view)
        if self.improved:
            yield Heading("What has changed")
            yield from self._diff()
        yield Heading(f"{self.judge} on {plural(self.sizes[Part.TEST], 'label')} that played no part in the search")
        yield from self._test()
        yield from self._advice()

    @property
    def _tone(self) -> Tone:
        return "good" if self.improved else "note"

    def _test(self) -> Blocks:
        judges = [("Before", self.before)]
        if self.finalist:
            judges.append((f"After ({self.finalist.what})", self.after))
        rows: list[list[Cell]] = [[name, Figure(each.kappa, ".2f"), Figure(each.accuracy)] for name, each in judges]
        yield Table(["Judge", "Kappa (95% CI)", "Agreement"], rows)
        yield Line("Kappa measures agreement with people beyond chance: 0 is guessing, and 1 is perfect.")
        if self.forfeited:
            yield Line(
                f"Left out: {plural(self.forfeited, 'label')} that the old rubric quotes, or on which it had errors. "
                "Those in the test part count as disagreements for both judges.",
                "note",
            )
        if self._errors:
            yield Line(f"The new judge had {plural(self._errors, 'error')}, and each counts as a disagreement.", "note")

    def _advice(self) -> Blocks:
        gain = f"the gain in kappa is {Figure(self.gain, '+.2f')}"
        if self.improved:
            yield Line(f"Improved: {gain}. Its whole 95% confidence interval is above zero.", "good")
            conclusion = self.after.conclusion
            yield Line(conclusion.in_words(self.after.kappa), TONES.get(conclusion.conclusion, "note"))
            if self.file:
                yield Line(
                    f"Saved in {self.file}, with its calibration. Read it, then use judge={option_of(self.file)}."
                )
            return
        why = gain if self.finalist else "no candidate did better than the judge as it is"
        yield Line(f"No improvement was shown: {why}. Nothing was written.", "note")
        if self.more_labels:
            yield Line(f"If that gain is real, about {self.more_labels:,} more labels would show it.")
        elif self.gain["high"] > _WORTH_FINDING:
            yield Line(
                f"So few labels cannot rule out a gain of {self.gain['high']:.2f} in kappa, so more of them might help."
            )
        else:
            yield Line("More labels are unlikely to change that. A stronger model or align.model might.")

    def _doubts(self, view: View) -> Blocks:
        if self.doubts:
            yield Heading(f"Look again at {plural(len(self.doubts), 'label')} that every candidate contradicts")
            for each in self.doubts[:_DOUBTS_SHOWN] if view.is_brief else self.doubts:
                yield from each.case.lines(f" where people gave {each.label}")

    def _diff(self) -> Blocks:
        old = {key: self.old_settings[key] for key in self.changes}
        for line in difflib.ndiff(_lines_of(old), _lines_of(self.changes)):
            if not line.startswith("?"):
                yield Line(line, _DIFF_TONES.get(line[0], ""), 1)


def _lines_of(settings: Mapping[str, Any]) -> list[str]:
    """A sentence starts a line, so that a diff shows the sentences that differ."""
    others = {key: value for key, value in settings.items() if key != "rubric"}
    sentences = settings.get("rubric", "").replace(". ", ".\n").splitlines()
    wrapped = [line for sentence in sentences for line in textwrap.wrap(sentence, 110)]
    return [*wrapped, *(dump(others).splitlines() if others else ())]
