"""A scorecard as a baseline file holds it."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from evalfw.core.errors import ConfigError
from evalfw.core.records import Status
from evalfw.features.comparison.case_table import CaseDetails, CaseTable, GradedRankings, Hits
from evalfw.features.comparison.scorecard import Scorecard, Source, has_source
from evalfw.features.ranking.metrics import cutoffs_in, is_ranking, ranking_metric
from evalfw.pieces.formats import source
from evalfw.pieces.formats.json_stream import JsonStream, TooLong
from evalfw.results.metrics import ABSENT, Better, Metric
from evalfw.results.reducers import REDUCERS
from evalfw.results.scores import mean_score, pass_rate
from evalfw.store import from_stored
from evalfw.store.documents import Document, read_document

_FORMAT = 1
_ROUNDING = 1e-6


class _RepeatedKeyError(Exception):
    """JSON allows a key twice, but there is no telling which of its values is meant."""


@dataclass(frozen=True)
class _Traits:
    """Of a metric that cannot be known by its name alone."""

    bounds: tuple[float, float]
    better: Better
    reduce: str
    form: str


@dataclass(slots=True)
class _Case:
    """One case of a `CaseTable`, with its details."""

    content: Annotated[str, Field(pattern="^[0-9a-f]{10}$")]
    values: list[float | None]
    group: str | None = None
    weight: float = 1
    slices: tuple[str, ...] = ()
    hits: dict[str, list[Hits]] = field(default_factory=dict)
    graded: GradedRankings | None = None
    expects: str | None = None
    repeats: dict[str, list[float]] = field(default_factory=dict)
    unscored: dict[str, Status] = field(default_factory=dict)

    @classmethod
    def at(cls, number: int, cases: CaseTable) -> _Case:
        details = cases.details_of(cases.ids[number])
        return cls(
            content=cases.content(number),
            values=[None if math.isnan(column[number]) else column[number] for column in cases.values],
            group=cases.groups[number],
            weight=cases.weights[number],
            slices=cases.slices[number],
            hits=details.hits,
            graded=details.graded,
            expects=details.expects,
            repeats=details.repeats,
            unscored=details.unscored,
        )

    def add_to(self, cases: CaseTable, case_id: str) -> None:
        cases.add(case_id, self.content, self.group, self.weight, self.slices)
        for column, value in zip(cases.values, self.values, strict=True):
            column.append(ABSENT if value is None else value)
        if self.hits or self.graded or self.expects or self.repeats or self.unscored:
            cases.details[case_id] = CaseDetails(self.hits, self.graded, self.expects, self.repeats, self.unscored)


@dataclass
class _Content(Document):
    run: str
    config: dict[str, Any]
    sources: dict[str, Source]
    measures: list[tuple[str, str]]
    """Each metric's judge and name."""
    cutoffs: list[int]
    cases: dict[str, bytes]
    """The JSON of each `_Case`. They are parsed one at a time, since all at once would take five times the memory."""
    traits: dict[str, _Traits] = field(default_factory=dict)


def dump_scorecard(card: Scorecard) -> bytes:
    """JSON with a line for each case, so that git shows which ones changed."""
    head = {
        "format": _FORMAT,
        "run": card.run,
        "config": card.config,
        "sources": card.sources,
        "measures": [(metric.judge, metric.name) for metric in card.metrics],
        "cutoffs": cutoffs_in(metric.name for metric in card.metrics),
    }
    unusual = [metric for metric in card.metrics if not _known_by_name(metric.judge, metric.name, card.sources)]
    if unusual:
        head["traits"] = {str(each): _Traits(each.bounds, each.better, each.reduce.name, each.form) for each in unusual}
    one = TypeAdapter(_Case).serializer
    cases = [
        b"  %b: %b" % (to_json(name), one.to_json(_Case.at(number, card.cases), exclude_defaults=True))
        for number, name in enumerate(card.cases.ids)
    ]
    lines = [b" %b: %b," % (to_json(name), to_json(value)) for name, value in head.items()]
    return b"\n".join([b"{", *lines, b' "cases": {', b",\n".join(cases), b" }", b"}", b""])


def parse_scorecard(text: str) -> Scorecard:
    """Of one that is known to be sound."""
    content = _parse(text)
    card = _without_cases(content)
    for name, written in content.cases.items():
        from_stored(_Case, written).add_to(card.cases, name)
    return card


def read_scorecard(path: Path, remark: str) -> Scorecard:
    """`remark` ends the message about a file that is something else."""
    complaint = f"{path} is not a file that `evalfw baseline` wrote, {remark}."
    try:
        content = read_document(_parse, path, newest_format=_FORMAT, if_unreadable=complaint)
    except _RepeatedKeyError as repeated:
        raise _damaged(path, f"it lists {repeated} twice, as a merge that keeps both sides would leave it") from None
    try:
        card = _without_cases(content)
    except KeyError:
        raise _damaged(path, "its measures are not those of its judges") from None
    if damage := _damage(card, content):
        raise _damaged(path, damage)
    for name, written in content.cases.items():
        try:
            case = from_stored(_Case, written)
        except ValueError:
            raise ConfigError(complaint) from None
        if damage := _damage_to_case(case, card):
            raise _damaged(path, f"the case {name!r} {damage}")
        case.add_to(card.cases, name)
    return card


def _parse(text: str) -> _Content:
    file = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")  # A StringIO takes four bytes a character.
    stream = JsonStream(source.Source(Path(), "The baseline", "gate"), file)
    head: dict[str, Any] = {}
    cases = {}
    try:
        for key in _keys(stream):
            if key == "cases":
                head[key], cases = {}, {name: to_json(stream.take()) for name in _keys(stream)}
            else:
                head[key] = stream.take()
    except ConfigError, TooLong, RecursionError:
        raise ValueError("It is not valid JSON.") from None
    if stream.peek():
        raise ValueError("More follows its closing brace.")
    return replace(from_stored(_Content, to_json(head)), cases=cases)


def _keys(stream: JsonStream) -> Iterator[str]:
    """Of the object that comes next. The caller takes the value of each."""
    if stream.peek() != "{":
        raise ValueError("An object was expected.")
    seen = set()
    for _ in stream.inside():
        key = str(stream.take())
        if key in seen:
            raise _RepeatedKeyError(repr(key))
        seen.add(key)
        yield key


def _without_cases(content: _Content) -> Scorecard:
    metrics = []
    for judge, name in content.measures:
        if (metric := _known_by_name(judge, name, content.sources)) is None:
            traits = content.traits[str(Metric(judge, name))]
            metric = Metric(judge, name, traits.bounds, traits.better, REDUCERS[traits.reduce], form=traits.form)
        metrics.append(metric)
    cases = CaseTable.empty(len(metrics))
    return Scorecard(content.run, content.config, content.sources, metrics, cases, is_from_file=True)


def _known_by_name(judge: str, name: str, sources: dict[str, Source]) -> Metric | None:
    if name == "mean":
        return mean_score(judge, (sources[judge].low, sources[judge].high))
    if name == "pass_rate":
        return pass_rate(judge)
    return ranking_metric(judge, name) if is_ranking(name) else None


def _damage(card: Scorecard, content: _Content) -> str | None:
    if not card.metrics:
        return "it has no measures"
    if not content.cases:
        return "it has no cases"
    if {metric.judge for metric in card.metrics if has_source(metric)} != card.sources.keys():
        return "its measures are not those of its judges"
    dataset = card.config.get("dataset")
    if not isinstance(dataset, dict) or "weight" not in dataset.get("columns", ()):
        return "its config lacks the dataset"
    return None


def _damage_to_case(case: _Case, card: Scorecard) -> str | None:
    if len(case.values) != len(card.metrics) or len(case.slices) != len(card.config["dataset"].get("slices", ())):
        return "does not have a value for each measure and slice"
    for value, metric in zip(case.values, card.metrics, strict=True):
        if value is not None and not metric.bounds[0] - _ROUNDING <= value <= metric.bounds[1] + _ROUNDING:
            return f"has the value {value:g}, which is off its scale"
    return None


def _damaged(path: Path, damage: str) -> ConfigError:
    return ConfigError(f"The baseline {path} is damaged: {damage}. Restore it, or delete it and make it again.")
