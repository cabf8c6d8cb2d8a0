"""A run's score on each case, with none of its text: all that a comparison needs, and what a baseline file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from evalfw.core.text import digest
from evalfw.labels.items import plain
from evalfw.measuring.cases import slice_columns, slices_of
from evalfw.measuring.measures import QRELS, Measure, Measurer, counted, errors_as, hits_of, judged_grades
from evalfw.store import Record, Run, Store, from_stored

FORMAT = 1
_ROUNDING = 1e-6
Hits = list[tuple[str, float, bool]]
"""Best first: each document, its gain, and whether it is relevant."""


@dataclass(frozen=True)
class Source:
    """A judge, or the qrels. Scores compare only where the fingerprint and the threshold are the same."""

    fingerprint: str
    threshold: float
    low: float = 0
    high: float = 1


@dataclass(slots=True)
class CaseScores:
    content: str
    """A hash of what the case asks, which is not its output."""
    values: list[float | None]
    """For each measure, the mean over repeats."""
    group: str | None = None
    weight: float = 1
    slices: list[str] = field(default_factory=list)
    hits: dict[str, list[Hits]] = field(default_factory=dict)
    """For each judge, each repeat that it graded in full."""


@dataclass
class Scorecard:
    format: int
    run: str
    config: dict[str, Any]
    sources: dict[str, Source]
    measures: list[Measure]
    cutoffs: list[int]
    cases: dict[str, CaseScores]

    @classmethod
    def of(cls, run: Run, store: Store, *, errors_fail: bool = False, cutoffs: Sequence[int] = ()) -> Scorecard:
        measurer, columns = Measurer(run, store, cutoffs), slice_columns(run)
        kept = {
            n: each for n, each in enumerate(measurer.bounds) if each.name in ("mean", "pass_rate") or each.is_ranking
        }
        graded_by = list(run.judges) if measurer.is_ranking else []
        cases = {}
        for _, same_case in groupby(store.records(run), key=lambda record: record.position):
            case = (repeats := list(same_case))[0].case
            series = list(zip(*map(measurer.of, repeats), strict=True))
            values = [
                _mean(errors_as(measurer.bounds[each][0], series[n]) if errors_fail else counted(series[n]))
                for n, each in kept.items()
            ]
            asked = [
                plain(case.input),
                plain(case.reference),
                list(map(plain, case.context or ())),
                sorted((case.qrels or {}).items()),
            ]
            hits = {name: _hits(run, name, repeats, errors_fail) for name in graded_by}
            cases[case.id] = CaseScores(
                digest(asked)[:10], values, case.group, case.weight, slices_of(case, columns), hits
            )
        config = {key: value for key, value in run.config.items() if key not in ("store", "out", "gate", "tracker")}
        return cls(FORMAT, run.id, config, sources_of(run), list(kept.values()), measurer.cutoffs, cases)

    @classmethod
    def parse(cls, text: str | bytes) -> Scorecard:
        return from_stored(cls, text)

    def dump(self) -> bytes:
        """JSON with a line for each case, so that git shows which ones changed."""
        one = TypeAdapter(CaseScores)
        lines = [
            b"  %b: %b" % (to_json(name), one.dump_json(case, exclude_defaults=True))
            for name, case in self.cases.items()
        ]
        head = [b" %b: %b," % (to_json(name), to_json(value)) for name, value in vars(self).items() if name != "cases"]
        return b"\n".join([b"{", *head, b' "cases": {', b",\n".join(lines), b" }", b"}", b""])

    def damage(self) -> str | None:
        """What is wrong with one that was read from a file."""
        if not (self.cases and self.measures):
            return "it has no cases" if self.measures else "it has no measures"
        if {measure.judge for measure in self.measures} != self.sources.keys():
            return "its measures are not those of its judges"
        if not isinstance(dataset := self.config.get("dataset"), dict) or "weight" not in dataset.get("columns", ()):
            return "its config lacks the dataset"
        bounds = [self.bounds(measure) for measure in self.measures]
        for name, case in self.cases.items():
            if len(case.values) != len(bounds) or len(case.slices) != len(dataset.get("slices", ())):
                return f"the case {name!r} does not have a value for each measure and slice"
            for value, (low, high) in zip(case.values, bounds, strict=True):
                if value is not None and not low - _ROUNDING <= value <= high + _ROUNDING:
                    return f"the case {name!r} has the value {value:g}, which is off its scale"
        return None

    def bounds(self, measure: Measure) -> tuple[float, float]:
        source = self.sources[measure.judge]
        return (source.low, source.high) if measure.name == "mean" else (0, 1)

    def span(self, measure: Measure) -> float:
        low, high = self.bounds(measure)
        return high - low


def sources_of(run: Run) -> dict[str, Source]:
    qrels = {QRELS: Source("qrels", run.config["retrieval"]["min_grade"])} if run.config["dataset"].get("qrels") else {}
    return qrels | {
        name: Source(each.fingerprint + (f" {each.band}" if each.band else ""), each.threshold, each.low, each.high)
        for name, each in run.judges.items()
    }


def _mean(values: Any) -> float | None:
    present = [value for value in values if value is not None]
    return round(fmean(present), 6) if present else None


def _hits(run: Run, judge: str, repeats: list[Record], errors_fail: bool) -> list[Hits]:
    found: list[Hits] = []
    for record in repeats:
        if (grades := judged_grades(record, record.latest(judge), run.judges[judge])) is not None:
            found.append(
                [(hit.id, round(grades[hit.id].gain, 6), grades[hit.id].is_relevant) for hit in hits_of(record)]
            )
        elif errors_fail and record.has_error(judge):
            found.append([])
    return found
