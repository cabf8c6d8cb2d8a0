"""The cases that pass in one run and fail in the other."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from evalfw.core.text import as_text
from evalfw.features.comparison.changed_cases import changed
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.scorecard import Scorecard
from evalfw.results.blocks import Blocks, Count, Heading, Line, Table, clip
from evalfw.results.judges import WIDTH, ScoredCase, scored_case
from evalfw.results.metrics import Metric
from evalfw.results.sections import Json
from evalfw.store import Record, Run, Store

_MOST_KEPT = 50
_MOST_SHOWN = 5


class StoredRun(NamedTuple):
    store: Store
    run: Run


class Side(NamedTuple):
    card: Scorecard
    stored: StoredRun | None
    """None for a baseline file, which has no text."""

    @property
    def run(self) -> Run | None:
        return self.stored.run if self.stored else None

    def records_of(self, ids: Collection[str]) -> Iterator[tuple[str, Record]]:
        """The first repeat of each of these cases."""
        if self.stored:
            store, run = self.stored
            for position, name in enumerate(self.card.cases.ids):
                if name in ids:
                    yield name, store.repeats_at(run, position)[0]

    def inputs(self) -> dict[str, Any]:
        if not self.stored:
            return {}
        store, run = self.stored
        return {case.id: case.input for _, case in store.cases(run.dataset)}


class Flip(NamedTuple):
    id: str
    now_passes: bool
    said: dict[str, ScoredCase]
    """Under `a` and `b`, for each side that has records."""

    def json(self) -> Json:
        found: Json = {"id": self.id, "now_passes": self.now_passes}
        for side, case in self.said.items():
            found["input"] = case.input
            found[side] = {"output": case.output, "score": case.score, "reasoning": case.reasoning}
        return found

    def lines(self) -> Blocks:
        text = f"{clip(self.id, 40)} now {'passes' if self.now_passes else 'fails'}"
        if case := next(iter(self.said.values()), None):
            text += f": {clip(as_text(case.input), WIDTH)}"
        yield Line(text, "good" if self.now_passes else "bad", 1)
        for side, case in self.said.items():
            yield Line(f"{side.upper()} scored {case.score_text} for: {clip(as_text(case.output), WIDTH)}", depth=2)
            yield Line(clip(case.reasoning or "", 2 * WIDTH), depth=3)


class Flips(NamedTuple):
    judge: str
    now_fail: int
    now_pass: int
    cases: Sequence[Flip]

    @classmethod
    def of(cls, pairing: Pairing, pass_rate: Metric, a: Side, b: Side) -> Flips:
        failing = [name for name, before, after in pairing.scored_pairs(pass_rate) if after < before]
        passing = [name for name, before, after in pairing.scored_pairs(pass_rate) if after > before]
        flips = [Flip(name, now_passes=False, said={}) for name in failing[:_MOST_KEPT]]
        flips += [Flip(name, now_passes=True, said={}) for name in passing[:_MOST_KEPT]]
        by_id = {flip.id: flip for flip in flips}
        for key, side in (("a", a), ("b", b)):
            for name, record in side.records_of(by_id):
                by_id[name].said[key] = _said(record, pass_rate.judge)
        return cls(pass_rate.judge, len(failing), len(passing), flips)

    def json(self) -> Json:
        return {"now_fail": self.now_fail, "now_pass": self.now_pass, "cases": [flip.json() for flip in self.cases]}

    def blocks(self, *, is_brief: bool) -> Blocks:
        """A page lists the cases itself."""
        if not self.cases:
            return
        yield Heading(f"Flipped for {self.judge}: {self.now_fail:,} now fail, {self.now_pass:,} now pass")
        if not is_brief:
            counts = {"now fail": self.now_fail, "now pass": self.now_pass}
            row = [Count(count, changed(kind, self.judge)) for kind, count in counts.items()]
            yield Table([kind.capitalize() for kind in counts], [row], left_aligned=2)
            return
        for now_passes in (False, True):
            for flip in [each for each in self.cases if each.now_passes == now_passes][:_MOST_SHOWN]:
                yield from flip.lines()
        if max(self.now_fail, self.now_pass) > _MOST_SHOWN:
            yield Line(f"These are the first {_MOST_SHOWN} of each kind. report.html has the others.", depth=1)


def _said(record: Record, judge: str) -> ScoredCase:
    judgment = record.top(judge)
    return scored_case(record, judgment)._replace(reasoning=judgment.reasoning or judgment.error)
