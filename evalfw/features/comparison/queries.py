"""What changed for each query between two searches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from pydantic_core import to_json

from evalfw.core.text import as_text
from evalfw.features.comparison.case_table import CaseDetails
from evalfw.features.comparison.changed_cases import TIE, changed
from evalfw.features.comparison.flips import Side
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.unjudged import UnjudgedShares, rankings_of, unjudged_shares
from evalfw.features.ranking.metrics import QRELS, grader_name, is_ranking
from evalfw.features.ranking.titles import title_of
from evalfw.pieces.formats.trec import trec_id
from evalfw.results.blocks import Blocks, Cell, Count, Heading, Line, Table, clip, plural
from evalfw.results.metrics import Metric, leading_metric
from evalfw.results.sections import Json, Section, View, present

FILE = "changes.jsonl"
_LARGEST_KEPT = 10
_LARGEST_SHOWN = 2
_RANKS_SHOWN = 5


class RankedHit(NamedTuple):
    id: str
    grade: float | None
    title: str | None

    def cells(self) -> list[Cell]:
        return [
            clip(f"{self.id} {self.title or ''}", 44),
            "none" if self.grade is None else f"{round(self.grade, 2):g}",
        ]


class QueryChange(NamedTuple):
    id: str
    a: float
    b: float

    @property
    def change(self) -> float:
        return round(self.b - self.a, 6)

    @property
    def outcome(self) -> str:
        if abs(self.change) < TIE:
            return "tie"
        return "win" if self.change > 0 else "loss"


class QueryChanges(Section):
    pairing: Pairing
    metric: Metric
    changes: Sequence[QueryChange]
    """From the largest loss to the largest win."""
    queries: Mapping[str, Any]
    """Each one's text, unless both sides are baseline files."""
    titles: Mapping[str, Mapping[str, str]]
    """For each of the largest changes, the titles of its documents."""
    unjudged: UnjudgedShares | None

    @classmethod
    def of(cls, pairing: Pairing, a: Side, b: Side) -> QueryChanges | None:
        """By the qrels or else by the first judge. None unless both sides are searches."""
        leading = (leading_metric(pairing.metrics, judge) for judge in pairing.b.sources)
        if (metric := next((each for each in leading if each and is_ranking(each.name)), None)) is None:
            return None
        changes = [QueryChange(*scored) for scored in pairing.scored_pairs(metric)]
        changes.sort(key=lambda each: each.change)
        titles: dict[str, dict[str, str]] = {each.id: {} for each in _largest(changes, _LARGEST_KEPT)}
        for side in (a, b):
            for name, record in side.records_of(titles):
                titles[name] |= {trec_id(hit.id): title_of(hit) for hit in record.hits}
        unjudged = unjudged_shares(pairing) if metric.judge == QRELS else None
        return cls(pairing, metric, changes, b.inputs() or a.inputs(), titles, unjudged)

    def count(self, outcome: str) -> int:
        return sum(each.outcome == outcome for each in self.changes)

    def json(self) -> Json:
        found = present(
            measure=self.metric.name,
            graded_by=grader_name(self.metric.judge),
            wins=self.count("win"),
            losses=self.count("loss"),
            ties=self.count("tie"),
            unjudged_share=self.unjudged and self.unjudged._asdict(),
            largest=[self._as_json(each) for each in _largest(self.changes, _LARGEST_KEPT)],
        )
        return {"queries": found}

    def files(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        yield FILE, (to_json(self._as_json(each)) + b"\n" for each in self.changes)

    def blocks(self, view: View) -> Blocks:
        losses = "1 loss" if self.count("loss") == 1 else f"{self.count('loss'):,} losses"
        counts = f"{plural(self.count('win'), 'win')}, {losses} and {plural(self.count('tie'), 'tie')}"
        yield Heading(f"By query, on {self.metric.label}, B has {counts}")
        if self.unjudged and any(self.unjudged):
            yield Line(
                f"Unjudged hits count as 0: they are {self.unjudged.a:.1%} of A's and {self.unjudged.b:.1%} of B's. "
                "The qrels have no grade for those hits, and retrieval.fill=JUDGE would grade them.",
                "note",
            )
        if not view.is_brief:  # A page lists the queries itself.
            kinds = {"better": self.count("win"), "worse": self.count("loss")}
            row = [Count(count, changed(kind, self.metric.judge)) for kind, count in kinds.items()]
            yield Table(["Wins", "Losses"], [row], left_aligned=2)
            return
        for each in _largest(self.changes, _LARGEST_SHOWN):
            query = clip(as_text(self.queries.get(each.id)) or each.id, 80)
            yield Heading(f"{each.outcome.capitalize()}, from {each.a:.3f} to {each.b:.3f}: {query}")
            sides = list(zip_longest(*self._rankings(each.id)))[:_RANKS_SHOWN]
            rows = [[rank, *_cells(then), *_cells(now)] for rank, (then, now) in enumerate(sides, start=1)]
            yield Table(["Rank", "A", "Grade", "B", "Grade"], rows, left_aligned=5)
        yield Line(f"{FILE} has every query, with both rankings and their grades.")

    def _as_json(self, each: QueryChange) -> Json:
        found = present(id=each.id, query=self.queries.get(each.id), outcome=each.outcome, change=each.change)
        for side, value, hits in zip("ab", (each.a, each.b), self._rankings(each.id), strict=True):
            listed = [{"id": hit.id, "grade": hit.grade} | present(title=hit.title) for hit in hits]
            found[side] = {self.metric.name: round(value, 6), "hits": listed}
        return found

    def _rankings(self, name: str) -> list[list[RankedHit]]:
        """Of each side's first repeat."""
        titles = self.titles.get(name, {})
        in_a, in_b = self.pairing.a.cases.details_of(name), self.pairing.b.cases.details_of(name)
        return [
            [RankedHit(document, grade, titles.get(document) or None) for document, grade in self._graded(case, in_b)]
            for case in (in_a, in_b)
        ]

    def _graded(self, case: CaseDetails, in_b: CaseDetails) -> list[tuple[str, float | None]]:
        if (judge := self.metric.judge) != QRELS:
            low = self.pairing.b.sources[judge].low
            return [(trec_id(document), low + gain) for hits in case.hits[judge][:1] for document, gain, _ in hits]
        graded = case.graded or in_b.graded
        grades = graded.grades if graded else {}
        return [(document, grades.get(document)) for ranking in rankings_of(case)[:1] for document in ranking]


def _largest(changes: Sequence[QueryChange], count: int) -> list[QueryChange]:
    """So many losses, and then so many wins."""
    losses = [each for each in changes[:count] if each.outcome == "loss"]
    return losses + [each for each in reversed(changes[-count:]) if each.outcome == "win"]


def _cells(hit: RankedHit | None) -> list[Cell]:
    return hit.cells() if hit else ["", ""]
