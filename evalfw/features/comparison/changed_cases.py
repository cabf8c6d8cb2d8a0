"""The cases that differ between two runs, for a page to list side by side."""

from array import array
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from pydantic_core import to_json

from evalfw.features.comparison.pairing import Pairing
from evalfw.features.ranking.metrics import QRELS, grader_in_words, grader_name, is_ranking
from evalfw.results.blocks import Cases
from evalfw.results.browsing.index import RunListing
from evalfw.results.browsing.listing import Columns, Listing, Members, Texts
from evalfw.results.metrics import Metric, by_priority
from evalfw.results.reducers import Pair
from evalfw.results.scores import pass_rate
from evalfw.results.sections import Json

TIE = 1e-5
"""Scorecards round their values."""
_MERIT_OF_THE_SAME_SCORE = 3
NOW_FAIL = Cases("now fail, by any judge")


def changed(kind: str, grader: str) -> Cases:
    """Those that are `worse` or `better` on a grader's leading metric, or that `now fail` or `now pass`."""
    return Cases(f"{kind}, by {grader_in_words(grader)}")


class _Side:
    """A baseline file has scores, but no listing."""

    def __init__(self, listing: RunListing | None) -> None:
        self.listing = listing
        positions = listing.contents.positions if listing else ()
        self._starts = array("I", accumulate((len(list(own)) for _, own in groupby(positions)), initial=0))
        """The number of each case's first record, and last the number of records."""

    def rows(self, case: int, grader: str) -> list[int]:
        """One for each repeat of the case with this number."""
        if self.listing is None:
            return []
        judges = self.listing.judges
        place = judges.index(grader) if grader in judges else 0
        return [record * len(judges) + place for record in range(self._starts[case], self._starts[case + 1])]

    def state(self, row: int) -> tuple[str, int]:
        """Its outcome, and a checksum of its output."""
        assert self.listing
        return self.listing.columns.outcomes[row], self.listing.contents.outputs[row // len(self.listing.judges)]


class _Change(NamedTuple):
    paired: int
    """The case's place among those that are paired."""
    metric: Metric
    row_in_a: int | None
    row_in_b: int | None

    @property
    def rows(self) -> tuple[int | None, int | None]:
        return self.row_in_a, self.row_in_b


class ChangedCases(Listing):
    """It has a row for each case and grader where the score or the output differs."""

    def __init__(self, pairing: Pairing, a: RunListing | None, b: RunListing | None) -> None:
        self.columns = Columns()
        self.selections = {}
        self._pairing = pairing
        self._sides = _Side(a), _Side(b)
        self._changes: list[_Change] = []
        for grader in pairing.b.sources:
            if metric := self._leading(grader):
                self._add_changes(metric)

    def rows_with(self, word: str) -> set[int]:
        in_a, in_b = (side.listing.rows_with(word) if side.listing else set() for side in self._sides)
        return {
            row
            for row, change in enumerate(self._changes)
            if change.row_in_a in in_a or change.row_in_b in in_b or word in self._pairing.ids[change.paired].lower()
        }

    def line(self, row: int, texts: Texts) -> bytes:
        change = self._changes[row]
        case_id, [values] = self._pairing.ids[change.paired], self._pairing.pairs(change.metric, [change.paired])
        head: Json = {"id": case_id, "judge": self.columns.judges[row], "measure": change.metric.name}
        head |= {"values": values, "weight": self.columns.weights[row]}
        a, b = (
            side.listing.line(own, texts) if side.listing and own is not None else b"null"
            for side, own in zip(self._sides, change.rows, strict=True)
        )
        return b'%b,"sides":[%b,%b]}' % (to_json(head)[:-1], a, b)

    def rows_behind(self, row: int) -> list[tuple[RunListing, int]]:
        """The rows of the two runs that this one shows."""
        both = zip(self._sides, self._changes[row].rows, strict=True)
        return [(side.listing, own) for side, own in both if side.listing and own is not None]

    def about_judges(self) -> Json:
        of_runs = (side.listing.about_judges() for side in self._sides if side.listing)
        judges: Json = {grader_name(grader): {} for grader in self._pairing.b.sources}
        return judges | {name: about for each in of_runs for name, about in each.items() if name in judges}

    def _leading(self, grader: str) -> Metric | None:
        """A judge of answers has ranking metrics too in a run with qrels, but no values for them."""
        candidates = by_priority(self._pairing.metrics, grader)
        return next((metric for metric in candidates if any(self._pairing.pairs(metric))), None)

    def _add_changes(self, metric: Metric) -> None:
        pairing, grader = self._pairing, metric.judge
        has_passes = grader != QRELS and pass_rate(grader) in pairing.metrics
        passes = pairing.pairs(pass_rate(grader)) if has_passes else [None] * len(pairing.ids)
        for paired, (values, passed) in enumerate(zip(pairing.pairs(metric), passes, strict=True)):
            rows, differs = self._telling_rows(paired, grader)
            gain = metric.better.sign * (values[1] - values[0]) / metric.span if values else 0
            kinds = _kinds_of_change(gain, passed)
            if not kinds and not differs:
                continue
            for kind in kinds:
                self._select_next(changed(kind, grader), is_offered=True)
            if "now fail" in kinds:
                self._select_next(NOW_FAIL, is_offered=False)
            self._changes.append(_Change(paired, metric, *rows))
            self.columns.judges.append(grader_name(grader))
            self.columns.outcomes.append(_outcome(kinds, values, metric))
            self.columns.merits.append(gain if kinds else _MERIT_OF_THE_SAME_SCORE)
            self.columns.weights.append(pairing.design.weights[paired])

    def _select_next(self, cases: Cases, *, is_offered: bool) -> None:
        key = cases.selection
        self.selections.setdefault(key, Members(key.capitalize(), is_offered, array("I"))).rows.append(
            len(self._changes)
        )

    def _telling_rows(self, paired: int, grader: str) -> tuple[tuple[int | None, int | None], bool]:
        """The repeat to show, and whether any differs. One whose outcome differs goes before one whose output does."""
        a, b = self._sides
        in_a, in_b = a.rows(self._pairing.in_a[paired], grader), b.rows(self._pairing.in_b[paired], grader)
        reached = [
            (then, now)
            for then, now in zip(in_a, in_b, strict=False)
            if grader == QRELS or "not judged" not in (a.state(then)[0], b.state(now)[0])
        ]
        differing = [(then, now) for then, now in reached if a.state(then) != b.state(now)]
        flipped = [(then, now) for then, now in differing if a.state(then)[0] != b.state(now)[0]]
        if differing:
            return (flipped or differing)[0], True
        return (next(iter(in_a), None), next(iter(in_b), None)), False


def _kinds_of_change(gain: float, passed: Pair) -> list[str]:
    kinds = []
    if abs(gain) >= TIE:
        kinds.append("better" if gain > 0 else "worse")
    if passed and passed[0] != passed[1]:
        kinds.append("now pass" if passed[1] > passed[0] else "now fail")
    return kinds


def _outcome(kinds: Sequence[str], values: Pair, metric: Metric) -> str:
    """A search's pass or fail is only that of its top hit, so its ranking says more."""
    if not kinds:
        return "same score" if values else "not scored in both"
    kind = kinds[0] if is_ranking(metric.name) else kinds[-1]
    return {"now pass": "now passes", "now fail": "now fails"}.get(kind, kind)
