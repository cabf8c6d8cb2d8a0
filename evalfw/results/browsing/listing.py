"""The rows of a page's list of cases, and the ways to find some of them."""

import heapq
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from pydantic_core import to_json

from evalfw.results.sections import Json

type Texts = dict[str, str]
"""The judges' instructions that some lines name, by their keys."""


class Order(StrEnum):
    WORST = "worst"
    BEST = "best"
    DATASET = "dataset"
    HEAVIEST = "heaviest"
    SLOWEST = "slowest"


class Query(NamedTuple):
    job: int | None = None
    judge: str = ""
    outcome: str = ""
    selection: str = ""
    words: str = ""
    order: Order = Order.WORST


@dataclass
class Members:
    """The rows of a selection."""

    title: str
    is_offered: bool
    rows: MutableSequence[int]
    ranks: Sequence[int] = ()

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Each row with its hit's rank, which is 0 where the whole row is meant."""
        return zip(self.rows, self.ranks or [0] * len(self.rows), strict=True)


_NO_MEMBERS = Members("", is_offered=False, rows=[])


class Match(NamedTuple):
    key: float
    """What it is sorted by."""
    row: int
    rank: int


@dataclass
class Columns:
    """A value for each row."""

    judges: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    merits: MutableSequence[float] = field(default_factory=lambda: array("d"))
    """The lowest is the worst."""
    weights: MutableSequence[float] = field(default_factory=lambda: array("d"))
    seconds: MutableSequence[float] = field(default_factory=lambda: array("d"))
    """The target's. It is empty where there is no live target."""


class Listing(ABC):
    """Of one run or one comparison. A sweep's page has one for each job."""

    columns: Columns
    selections: dict[str, Members]

    @abstractmethod
    def rows_with(self, word: str) -> set[int]:
        """Those whose text holds this word, which is in lower case."""

    @abstractmethod
    def line(self, row: int, texts: Texts) -> bytes:
        """As a JSON object. The instructions that it names are added to `texts`."""

    @abstractmethod
    def about_judges(self) -> Json:
        """What it takes to show each judge's verdicts."""

    def __len__(self) -> int:
        return len(self.columns.merits)

    def about(self) -> Json:
        selections = {
            key: {"title": each.title, "count": len(each.rows), "is_offered": each.is_offered}
            for key, each in self.selections.items()
        }
        return {
            "size": len(self),
            "judges": self.about_judges(),
            "rows_of_judges": Counter(self.columns.judges),
            "outcomes": sorted(set(self.columns.outcomes)),
            "has_weights": len(set(self.columns.weights)) > 1,
            "has_times": bool(self.columns.seconds),
            "selections": selections,
        }

    def matching(self, query: Query, most: int) -> tuple[int, list[Match]]:
        """How many rows match, and the first of them in the query's order."""
        members = self.selections.get(query.selection, _NO_MEMBERS) if query.selection else None
        rows: Sequence[int] = members.rows if members else range(len(self))
        columns = self.columns
        places: Sequence[int] = range(len(rows))
        if query.judge:
            places = [place for place in places if columns.judges[rows[place]] == query.judge]
        if query.outcome:
            places = [place for place in places if columns.outcomes[rows[place]] == query.outcome]
        for word in query.words.lower().split():
            with_word = self.rows_with(word) if places else set()
            places = [place for place in places if rows[place] in with_word]
        keys = self.sort_keys(query.order)
        ranks = members.ranks if members else ()
        first = heapq.nsmallest(most, places, key=lambda place: keys[rows[place]])
        return len(places), [Match(keys[rows[place]], rows[place], ranks[place] if ranks else 0) for place in first]

    def sort_keys(self, order: Order) -> Sequence[float]:
        """For each row."""
        match order:
            case Order.WORST:
                return self.columns.merits
            case Order.BEST:
                return [-merit for merit in self.columns.merits]
            case Order.HEAVIEST:
                return [-weight for weight in self.columns.weights]
            case Order.SLOWEST if self.columns.seconds:
                return [-seconds for seconds in self.columns.seconds]
            case _:
                return range(len(self))


type Listings = dict[int | None, Listing]
"""By job. A page that is no sweep's has one, under None."""


class Found(NamedTuple):
    job: int | None
    row: int
    rank: int = 0


def find(listings: Listings, query: Query, start: int, count: int) -> tuple[int, list[Found]]:
    """How many rows match, and so many of them from `start` on."""
    total, matches = 0, []
    for job, listing in listings.items():
        if query.job in (None, job):
            own, first = listing.matching(query, start + count)
            total += own
            matches += [(match.key, Found(job, match.row, match.rank)) for match in first]
    matches.sort(key=lambda match: match[0])
    return total, [found for _, found in matches[start : start + count]]


def placed(line: bytes, listing: Listing, found: Found) -> bytes:
    """The line, with what a page needs to list it and to link to it."""
    row, columns = found.row, listing.columns
    place = {"job": found.job, "row": row, "outcome": columns.outcomes[row], "merit": round(columns.merits[row], 4)}
    if found.rank:
        place["marked_rank"] = found.rank
    # The two objects are joined as text, without the braces between them, which spares parsing the line.
    return to_json(place)[:-1] + b"," + line[1:]
