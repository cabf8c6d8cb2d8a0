"""What the probes found of one judge."""

from collections.abc import Mapping
from typing import NamedTuple

from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Table, plural
from evalfw.results.sections import Json, Section, View, as_json, of_judge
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
    cases: int
    errors: int
    effect: Estimate | None = None
    pass_rate_effect: Estimate | None = None
    found: bool | None = None
    own: int | None = None
    """How many of the outputs were written by the judge's own family."""


class Biases(Section):
    is_shown_in_sweeps = True

    judge: str
    info: JudgeInfo
    by_probe: Mapping[str, Bias]

    def json(self) -> Json:
        return of_judge(self.judge, probes=as_json(self.by_probe))

    def blocks(self, view: View) -> Blocks:
        titles = _TITLES | {"order": "Shown first, against second"} if self.info.is_pairwise else _TITLES
        rows = [[title, *self._cells(self.by_probe[name])] for name, title in titles.items() if name in self.by_probe]
        yield Heading(f"Biases of {view.whose(self.judge)}")
        yield Table(["Probe", "Effect", "Cases", "On the score (95% CI)", "On the pass rate"], rows, 2)

    def _cells(self, bias: Bias) -> list[Cell]:
        return [
            {None: "-", True: "found", False: "none found"}[bias.found],
            f"{bias.cases:,} ({plural(bias.errors, 'error')})" if bias.errors else f"{bias.cases:,}",
            Figure(bias.effect, "+.3f", (-self.info.span, self.info.span)),
            Figure(bias.pass_rate_effect, "+.1%", (-1, 1)),
        ]
