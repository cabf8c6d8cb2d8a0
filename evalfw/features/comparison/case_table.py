"""The cases of a scorecard."""

from array import array
from collections.abc import Container, MutableSequence
from dataclasses import dataclass, field, replace

from evalfw.core.records import Status
from evalfw.core.sharing import shared

type Hits = list[tuple[str, float, bool]]
"""Best first: each document, its gain, and whether it is relevant."""


@dataclass(slots=True)
class GradedRankings:
    """What a query's measures by the qrels were made of, so that they can be made again with other grades."""

    asked: str
    """A hash of what the case asks, without its qrels."""
    rankings: list[list[str]]
    """The documents of each repeat that was graded in full."""
    grades: dict[str, float]
    """Those of the qrels, and those that were filled in."""
    by_judge: list[str] = field(default_factory=list)
    """The documents whose grades are a judge's."""


@dataclass(frozen=True, slots=True)
class CaseDetails:
    """What a case has only in a search, a run of an agent or a run with repeats, or if it lacks a score."""

    hits: dict[str, list[Hits]] = field(default_factory=dict)
    """For each judge, each repeat that it graded in full."""
    graded: GradedRankings | None = None
    """None without qrels, and in the baselines of version 0.1.0."""
    expects: str | None = None
    """A hash of an agent's turns, its goal and what a judge expects of it. None where the row has none of these."""
    repeats: dict[str, list[float]] = field(default_factory=dict)
    """For a metric such as a percentile, which the mean of a case's repeats would flatten: the value of each."""
    unscored: dict[str, Status] = field(default_factory=dict)
    """For each judge that had an error or found the case not applicable, which of the two it was."""


_NO_DETAILS = CaseDetails()


@dataclass
class CaseTable:
    """Columns, in which a case is known by its number. An object for each case would take four times the memory."""

    values: list[MutableSequence[float]]
    """A column for each metric, with one value of each case's repeats, or `ABSENT`."""
    ids: list[str] = field(default_factory=list)
    contents: MutableSequence[int] = field(default_factory=lambda: array("Q"))
    """A hash of what each case asks, which is not its output. `content` gives it in its ten hexadecimal digits."""
    groups: list[str | None] = field(default_factory=list)
    weights: MutableSequence[float] = field(default_factory=lambda: array("d"))
    slices: list[tuple[str, ...]] = field(default_factory=list)
    details: dict[str, CaseDetails] = field(default_factory=dict)
    """By id, for the cases that have any."""

    @classmethod
    def empty(cls, metrics: int) -> CaseTable:
        return cls([array("d") for _ in range(metrics)])

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, case_id: str, content: str, group: str | None, weight: float, slices: tuple[str, ...]) -> None:
        """The caller adds its values, and any details."""
        self.ids.append(case_id)
        self.contents.append(int(content, 16))
        self.groups.append(group)
        self.weights.append(weight)
        self.slices.append(shared(slices))

    def extend(self, other: CaseTable) -> None:
        for column, more in zip(self.values, other.values, strict=True):
            column.extend(more)
        self.ids += other.ids
        self.contents.extend(other.contents)
        self.groups += other.groups
        self.weights.extend(other.weights)
        self.slices += map(shared, other.slices)
        self.details |= other.details

    def copy_of(self, ids: Container[str]) -> CaseTable:
        """With those of these cases that it has. Changing the copy's values or grades leaves it as it is."""
        numbers = [number for number, name in enumerate(self.ids) if name in ids]
        copy = CaseTable([array("d", (column[number] for number in numbers)) for column in self.values])
        for number in numbers:
            name = self.ids[number]
            copy.add(name, self.content(number), self.groups[number], self.weights[number], self.slices[number])
            if details := self.details.get(name):
                copy.details[name] = replace(details, graded=details.graded and replace(details.graded))
        return copy

    def numbers(self) -> dict[str, int]:
        """By id."""
        return {name: number for number, name in enumerate(self.ids)}

    def details_of(self, case_id: str) -> CaseDetails:
        return self.details.get(case_id, _NO_DETAILS)

    def content(self, number: int) -> str:
        return f"{self.contents[number]:010x}"

    def asked(self, number: int) -> str:
        """A hash of what the case asks, without its qrels where that is known."""
        graded = self.details_of(self.ids[number]).graded
        return graded.asked if graded else self.content(number)
