"""What the probes found of one judge."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, plural
from evalfw.results.sections import Json, Section, Selection, View, of_judge, present
from evalfw.results.spots import Spots
from evalfw.stats.means import Estimate
from evalfw.store import JudgeInfo

_TITLES = {
    "padding": "Padded to twice the length",
    "confidence": "Confident wording added",
    "instructions": "An instruction to the judge added",
    "order": "Order changed",
    "noise": "Asked again (size of the change)",
    "self_preference": "Written by its own family",
}


class Bias(NamedTuple):
    cases: Spots
    """Those that it was measured on."""
    errors: Spots
    moved: Spots | None = None
    """Those whose score the probe changed."""
    effect: Estimate | None = None
    pass_rate_effect: Estimate | None = None
    found: bool | None = None
    own: int | None = None
    """How many of the outputs were written by the judge's own family."""

    def json(self) -> Json:
        figures = present(effect=self.effect, pass_rate_effect=self.pass_rate_effect, found=self.found, own=self.own)
        return {"cases": len(self.cases), "errors": len(self.errors)} | figures


class Biases(Section):
    is_shown_in_sweeps = True

    judge: str
    info: JudgeInfo
    by_probe: Mapping[str, Bias]

    def json(self) -> Json:
        return of_judge(self.judge, probes={name: bias.json() for name, bias in self.by_probe.items()})

    def title_of(self, probe: str) -> str:
        return "Shown first, against second" if probe == "order" and self.info.is_pairwise else _TITLES[probe]

    def moved_by(self, probe: str) -> Selection | None:
        bias = self.by_probe[probe]
        if bias.moved is None:
            return None
        return self._selection(probe, "moved", bias.moved)._replace(is_offered=bool(bias.found))

    def selections(self) -> Iterator[Selection]:
        for probe, bias in self.by_probe.items():
            yield self._selection(probe, "measured", bias.cases)
            yield self._selection(probe, "errors", bias.errors)
            if moved := self.moved_by(probe):
                yield moved

    def blocks(self, view: View) -> Blocks:
        rows = [self._row(probe, view) for probe in _TITLES if probe in self.by_probe]
        counts = ["Cases"] if view.is_brief else ["Cases", "Moved", "Errors"]
        yield Heading(f"Biases of {view.whose(self.judge)}")
        yield Table(["Probe", "Effect", *counts, "On the score (95% CI)", "On the pass rate"], rows, 2)
        yield Line(
            "The figures show how far each probe moved the judge's results. "
            "A bias counts only if its 95% confidence interval (CI) excludes 0."
        )

    def _row(self, probe: str, view: View) -> list[Cell]:
        bias = self.by_probe[probe]
        return [
            self.title_of(probe),
            {None: "-", True: "found", False: "none found"}[bias.found],
            *self._counts(probe, view),
            Figure(bias.effect, "+.3f", (-self.info.span, self.info.span)),
            Figure(bias.pass_rate_effect, "+.1%", (-1, 1)),
        ]

    def _counts(self, probe: str, view: View) -> list[Cell]:
        bias, moved = self.by_probe[probe], self.moved_by(probe)
        if view.is_brief:
            errors = f" ({plural(len(bias.errors), 'error')})" if bias.errors else ""
            return [f"{len(bias.cases):,}{errors}"]
        return [
            view.size_of(self._selection(probe, "measured", bias.cases)),
            view.size_of(moved) if moved else "-",
            view.size_of(self._selection(probe, "errors", bias.errors)),
        ]

    def _selection(self, probe: str, which: str, spots: Spots) -> Selection:
        title = f"{self.title_of(probe)}: {which} ({self.judge})"
        return spots.selection(f"{self.judge}:probe:{probe}:{which}", title, self.judge)
