"""A scorecard as a baseline file holds it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from evalfw.core.errors import ConfigError
from evalfw.features.comparison.scorecard import CaseScores, Scorecard, Source, has_source
from evalfw.features.ranking.metrics import cutoffs_in, is_ranking, ranking_metric
from evalfw.results.metrics import Better, Metric
from evalfw.results.reducers import REDUCERS
from evalfw.results.scores import mean_score, pass_rate
from evalfw.store import from_stored
from evalfw.store.documents import Document, read_document

_FORMAT = 1
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Traits:
    """Of a metric that cannot be known by its name alone."""

    bounds: tuple[float, float]
    better: Better
    reduce: str
    form: str


@dataclass
class _Content(Document):
    run: str
    config: dict[str, Any]
    sources: dict[str, Source]
    measures: list[tuple[str, str]]
    """Each metric's judge and name."""
    cutoffs: list[int]
    cases: dict[str, CaseScores]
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
    one = TypeAdapter(CaseScores)
    cases = [
        b"  %b: %b" % (to_json(name), one.dump_json(case, exclude_defaults=True)) for name, case in card.cases.items()
    ]
    lines = [b" %b: %b," % (to_json(name), to_json(value)) for name, value in head.items()]
    return b"\n".join([b"{", *lines, b' "cases": {', b",\n".join(cases), b" }", b"}", b""])


def parse_scorecard(text: str) -> Scorecard:
    return _scorecard(from_stored(_Content, text))


def read_scorecard(path: Path, remark: str) -> Scorecard:
    """`remark` ends the message about a file that is something else."""
    complaint = f"{path} is not a file that `evalfw baseline` wrote, {remark}."
    content = read_document(_Content, path, newest_format=_FORMAT, if_unreadable=complaint)
    try:
        card = _scorecard(content)
        damage = _damage(card)
    except KeyError:
        damage = "its measures are not those of its judges"
    if damage:
        raise ConfigError(f"The baseline {path} is damaged: {damage}. Restore it, or delete it and make it again.")
    return card


def _scorecard(content: _Content) -> Scorecard:
    metrics = []
    for judge, name in content.measures:
        if (metric := _known_by_name(judge, name, content.sources)) is None:
            traits = content.traits[str(Metric(judge, name))]
            metric = Metric(judge, name, traits.bounds, traits.better, REDUCERS[traits.reduce], form=traits.form)
        metrics.append(metric)
    return Scorecard(content.run, content.config, content.sources, metrics, content.cases)


def _known_by_name(judge: str, name: str, sources: dict[str, Source]) -> Metric | None:
    if name == "mean":
        return mean_score(judge, (sources[judge].low, sources[judge].high))
    if name == "pass_rate":
        return pass_rate(judge)
    return ranking_metric(judge, name) if is_ranking(name) else None


def _damage(card: Scorecard) -> str | None:
    if not card.metrics:
        return "it has no measures"
    if not card.cases:
        return "it has no cases"
    if {metric.judge for metric in card.metrics if has_source(metric)} != card.sources.keys():
        return "its measures are not those of its judges"
    dataset = card.config.get("dataset")
    if not isinstance(dataset, dict) or "weight" not in dataset.get("columns", ()):
        return "its config lacks the dataset"
    for name, case in card.cases.items():
        if len(case.values) != len(card.metrics) or len(case.slices) != len(dataset.get("slices", ())):
            return f"the case {name!r} does not have a value for each measure and slice"
        for value, metric in zip(case.values, card.metrics, strict=True):
            if value is not None and not metric.bounds[0] - _ROUNDING <= value <= metric.bounds[1] + _ROUNDING:
                return f"the case {name!r} has the value {value:g}, which is off its scale"
    return None
