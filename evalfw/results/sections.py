"""A section is one finding of a summary: frozen, typed, and able to write and show itself."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum, StrEnum, auto
from typing import Any, ClassVar, NamedTuple, dataclass_transform

from evalfw.core.errors import Exit
from evalfw.results.blocks import Block, Cases, Cell, Count, Tone
from evalfw.results.metrics import Metric
from evalfw.stats.means import Estimate, scaled

type Json = dict[str, Any]


class Place(IntEnum):
    """Where a section stands on a page, from the top."""

    UNDER_THE_SCORES = auto()
    TABLES = auto()
    SLICES = auto()
    DETAILS = auto()
    ERRORS = auto()
    CONCLUSIONS = auto()
    OUTCOME = auto()
    FOOTER = auto()


class View(NamedTuple):
    is_brief: bool = True
    """False in the report, which has room for more, and its own table of cases."""
    job: int | None = None
    """The section's job, where the page is a sweep's."""

    def whose(self, judge: str) -> str:
        return judge if self.job is None else f"job {self.job}, {judge}"

    def cases(self, selection: str) -> Cases:
        return Cases(selection, job=self.job)

    def size_of(self, selection: Selection) -> Count:
        return Count(len(selection.records), self.cases(selection.key))


class Question(StrEnum):
    """What the first screen of a run's report answers, in this order."""

    PASSED = "Did it pass?"
    BIASED = "Is the judge biased?"
    BETTER = "Which is better?"
    SURE = "How sure are we?"
    TRUSTED = "Is the judge trusted?"
    COST = "What did it cost?"


class Answer(NamedTuple):
    question: str
    answer: str
    detail: str
    tone: Tone = ""
    cases: Cases | None = None


class Selection(NamedTuple):
    """Some of a run's results, such as those behind a count, which a page can list."""

    key: str
    title: str
    judge: str
    """Whose verdicts are shown. If it is empty, the run's first judge's are."""
    records: Sequence[int]
    """Their numbers in the run, from 0, in the store's order."""
    ranks: Sequence[int] = ()
    """Where it is of a search's hits, the rank of each, from 1. A record may then be there several times."""
    is_offered: bool = False
    """Whether the page's filter offers it. An offline page also keeps a share of its room for it."""


class Highlight(NamedTuple):
    """One of a run's main figures."""

    order: int
    """The lowest is the one that the report leads with."""
    name: str
    form: str
    estimate: Estimate
    trend: str | None = None
    """Its name in a chart over runs, if it has one."""


class Column(NamedTuple):
    """Of the table that has a row for each judge."""

    order: int
    title: str
    blank: str = "-"
    is_for_sweeps: bool = False


class JudgeCell(NamedTuple):
    judge: str
    column: Column
    value: Cell


class Reading(NamedTuple):
    """The value of a derived metric."""

    value: float | None
    assured: float | None = None
    """Where a limit must be shown to hold and not just be met, the most that the labels show."""
    why_unknown: str = ""
    estimate: Estimate | None = None
    """The value with its interval."""

    @classmethod
    def of(cls, estimate: Estimate | None) -> Reading:
        return cls(estimate["value"], estimate=estimate) if estimate else cls(None)

    def times(self, share: float) -> Reading:
        """Of a rate that holds for this share of the cases, where the rest count as fails."""
        return Reading.of(scaled(self.estimate, share)) if self.estimate else self


class Chart(NamedTuple):
    kind: str
    title: str
    data: Json
    """As the report's script takes it for this kind."""


class TestCase(NamedTuple):
    """Of `junit.xml`."""

    name: str
    passed: bool | None
    message: str
    details: str = ""


@dataclass_transform(frozen_default=True, eq_default=False)
class Section:
    """Each subclass is made a frozen dataclass. It overrides the methods to which it has something to say."""

    place: ClassVar[Place] = Place.DETAILS
    is_shown_in_sweeps: ClassVar[bool] = False
    """Whether a sweep's page shows it for each job."""

    def __init_subclass__(cls) -> None:
        # Without these, `dataclass` would write a docstring and three more methods for each section at start-up.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)

    def json(self) -> Json:
        """What it adds to `summary.json`. Objects that several sections name are merged."""
        return {}

    def blocks(self, view: View) -> Iterable[Block]:
        return ()

    def cells(self) -> Iterable[JudgeCell]:
        return ()

    def problems(self) -> Iterable[str]:
        """Why the run is incomplete."""
        return ()

    def cases_behind_problems(self) -> Cases | None:
        """Those that the first of its problems is about."""
        return None

    def notes(self) -> Iterable[str]:
        """What a reader should bear in mind."""
        return ()

    def exit_code(self) -> Exit:
        return Exit.DONE

    def outcome(self) -> str | None:
        """A few words that head the page."""
        return None

    def readings(self) -> Mapping[Metric, Reading]:
        return {}

    def results_against(self) -> Mapping[Metric, Selection]:
        """For a derived metric, the results that lower it."""
        return {}

    def trust_in(self, judge: str) -> Answer | None:
        return None

    def answers(self) -> Iterable[Answer]:
        return ()

    def highlights(self) -> Iterable[Highlight]:
        return ()

    def selections(self) -> Iterable[Selection]:
        return ()

    def charts(self) -> Iterable[Chart]:
        return ()

    def files(self) -> Iterable[tuple[str, Iterable[bytes]]]:
        """Those of a comparison, each with its name. A run's come from its analyses, which can read the store."""
        return ()

    def tests(self) -> Iterable[TestCase]:
        return ()


def as_json(value: Any) -> Any:
    """Named tuples and dataclasses become objects, without their fields that are None."""
    if dataclasses.is_dataclass(value):
        return present(**{name: as_json(item) for name, item in vars(value).items()})
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return present(**{name: as_json(item) for name, item in zip(value._fields, value, strict=True)})
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def merged(parts: Iterable[Json]) -> Json:
    whole: Json = {}
    for part in parts:
        for key, value in part.items():
            is_shared = isinstance(value, dict) and isinstance(whole.get(key), dict)
            whole[key] = merged([whole[key], value]) if is_shared else value
    return whole


def nested(path: Iterable[str], value: Any) -> Json:
    first, *rest = path
    return {first: nested(rest, value) if rest else value}


def of_judge(name: str, **fields: Any) -> Json:
    return {"judges": {name: present(**fields)}}
