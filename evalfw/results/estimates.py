"""Shows any metric: its estimate for the whole run, and for each slice."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, clip
from evalfw.results.measurements import Measurements
from evalfw.results.metrics import RUN, Metric
from evalfw.results.sections import Column, Highlight, Json, JudgeCell, Place, Section, Selection, View, merged, nested
from evalfw.stats.means import Estimate
from evalfw.store import Run

_ORDER_OF_COLUMNS = 20
_ORDER_OF_HIGHLIGHTS = 30
"""A feature's own figure, such as nDCG or a corrected rate, has a lower order and so leads a report."""


def figure(metric: Metric, estimate: Estimate | None) -> Figure:
    bounds = metric.bounded_by([estimate["high"]] if estimate else []).bounds
    return Figure(estimate, metric.form, bounds)


def _in_places(estimates: Mapping[Metric, Estimate]) -> Json:
    parts = []
    for metric, estimate in estimates.items():
        usual = ("judges", metric.judge) if metric.judge else ("metrics",)
        parts += [nested([*place, metric.name], estimate) for place in metric.places or [usual]]
    return merged(parts)


class Estimates(Section):
    place = Place.UNDER_THE_SCORES
    is_shown_in_sweeps = True

    metrics: Sequence[Metric]
    found: Mapping[Metric, Estimate]

    def json(self) -> Json:
        return _in_places(self.found)

    def cells(self) -> Iterator[JudgeCell]:
        for metric in self.metrics:
            if metric.judge != RUN and metric.title:
                column = Column(_ORDER_OF_COLUMNS, metric.title)
                yield JudgeCell(metric.judge, column, figure(metric, self.found.get(metric)))

    def blocks(self, view: View) -> Blocks:
        """The metrics that are no judge's, and so have no place in the judges' table."""
        rows: list[list[Cell]] = [
            [metric.title, figure(metric, self.found.get(metric))]
            for metric in self.metrics
            if metric.judge == RUN and metric.title
        ]
        if rows:
            yield Table(["Metric" if view.job is None else f"Job {view.job}", "Value (95% CI)"], rows)

    def highlights(self) -> Iterator[Highlight]:
        """Each judge's first rate."""
        seen = {RUN}
        for metric, estimate in self.found.items():
            if metric.title and metric.name.endswith("rate") and metric.judge not in seen:
                seen.add(metric.judge)
                name = f"{metric.name.replace('_', ' ').capitalize()} of {metric.judge}"
                yield Highlight(_ORDER_OF_HIGHLIGHTS, name, metric.form, estimate, trend=name)


class Slice(NamedTuple):
    value: str
    cases: Selection
    estimates: Mapping[Metric, Estimate]


class Slices(Section):
    place = Place.SLICES

    run: Run
    metrics: Sequence[Metric]
    by_column: Mapping[str, Sequence[Slice]]
    rest: Mapping[str, Selection]
    """For each column, the cases in slices that are too small to be shown."""

    @classmethod
    def of(cls, run: Run, measurements: Measurements) -> Slices:
        """A case counts once, so its first try stands for it."""
        design = measurements.design
        tries = " (first tries)" if run.repeats > 1 else ""
        by_column: dict[str, list[Slice]] = {}
        for column, value, rows in design.slices():
            slices = by_column.setdefault(column, [])
            records = array("I", (own[0] for own in design.by_case(rows)))
            cases = Selection(f"slice:{column}:{len(slices)}", f"{column}: {clip(value, 40)}{tries}", "", records)
            slices.append(Slice(value, cases, measurements.estimates(rows)))
        rest = {}
        for column, slices in by_column.items():
            if sum(len(each.cases.records) for each in slices) < run.dataset.size:
                shown = {design.positions[record] for each in slices for record in each.cases.records}
                records = array("I", (own[0] for own in design.by_case() if design.positions[own[0]] not in shown))
                rest[column] = Selection(f"slice:{column}:rest", f"{column}: smaller slices{tries}", "", records)
        return cls(run, list(measurements.series), by_column, rest)

    def selections(self) -> list[Selection]:
        return [*(each.cases for slices in self.by_column.values() for each in slices), *self.rest.values()]

    def json(self) -> Json:
        found: Json = {}
        for column, slices in self.by_column.items():
            for value, cases, estimates in slices:
                about = {"cases": len(cases.records), "judges": {name: {} for name in self.run.judges}}
                found.setdefault(column, {})[value] = merged([about, _in_places(estimates)])
        return {"slices": found} if found else {}

    def blocks(self, view: View) -> Blocks:
        untitled = [each for each in self.metrics if not each.title and each.is_compared_by_slice and each.priority]
        shown = [*(metric for metric in self.metrics if metric.title), *untitled[:1]]
        for column, slices in self.by_column.items():
            rows: list[list[Cell]] = [
                [clip(value, 40), view.size_of(cases), *(figure(metric, estimates.get(metric)) for metric in shown)]
                for value, cases, estimates in slices
            ]
            yield Heading(f"By {column}")
            yield Table([column, "Cases", *(metric.label for metric in shown)], rows)
            if rest := self.rest.get(column):
                yield Line(f"{len(rest.records):,} more cases are in smaller slices.", cases=view.cases(rest.key))
