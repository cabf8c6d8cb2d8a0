"""The table of ranking metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.features.ranking.metrics import QRELS, grader_name
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table
from evalfw.results.sections import Highlight, Json, Place, Section, Selection, View, present
from evalfw.results.sweep import SweepJobs
from evalfw.stats.means import Estimate


class GradeSources(NamedTuple):
    """Where the grades of the hits came from, as shares of the hits."""

    fill: str | None
    people: float
    earlier_judge: float
    """A judge's grades that the qrels hold."""
    filled: float

    def json(self) -> Json:
        shares = {"qrels_share": self.people + self.earlier_judge, "people_share": self.people}
        return shares | present(filled_by=self.fill, filled_share=self.filled if self.fill else None)


class Graded(NamedTuple):
    """A search as one judge, or the qrels, see it."""

    judge: str
    estimates: Mapping[str, Estimate]
    queries: Selection
    left_out: Selection
    empty_share: float
    unjudged_share: float
    sources: GradeSources | None = None
    is_pooled: bool = False

    @property
    def graded_by(self) -> str:
        if self.sources and self.sources.fill:
            return f"qrels and {self.sources.fill}"
        return grader_name(self.judge)

    def json(self) -> Json:
        return (
            dict(self.estimates)
            | (self.sources.json() if self.sources else {})
            | present(
                graded_by=self.graded_by,
                queries=len(self.queries.records),
                left_out=len(self.left_out.records),
                empty_share=self.empty_share,
                unjudged_share=self.unjudged_share,
                is_pooled=self.is_pooled or None,
            )
        )


type GradedRow = tuple[list[Cell], View, Graded]
"""The cells that name its job, and the view by which its counts link to that job's cases."""


class Ranking(Section):
    place = Place.TABLES

    graded: Sequence[Graded]
    """The run's own comes first."""

    def json(self) -> Json:
        judges = {each.judge: {"retrieval": each.json()} for each in self.graded if each.judge != QRELS}
        return {"retrieval": self.graded[0].json(), "judges": judges}

    def blocks(self, view: View) -> Blocks:
        return _table([], [([], view, each) for each in self.graded])

    def selections(self) -> list[Selection]:
        return [selection for each in self.graded for selection in (each.queries, each.left_out)]

    def highlights(self) -> Iterator[Highlight]:
        own = self.graded[0]
        if name := next(iter(own.estimates), None):
            yield Highlight(10, name, ".3f", own.estimates[name], trend=f"{name} by {own.graded_by}")


class RankingsOfJobs(Section):
    place = Place.TABLES

    titles: list[str]
    rows: list[GradedRow]

    def blocks(self, view: View) -> Blocks:
        return _table(self.titles, self.rows)


def rankings_of_jobs(jobs: SweepJobs) -> Iterator[Section]:
    rows = [
        (jobs.names.cells[summary.run.job], View(job=summary.run.job), graded)
        for summary in jobs.summaries
        for ranking in summary.all(Ranking)
        for graded in ranking.graded
    ]
    if rows:
        yield RankingsOfJobs(jobs.names.titles, rows)


def _table(titles: list[str], rows: list[GradedRow]) -> Blocks:
    graded = [each for _, _, each in rows]
    columns: dict[str, Sequence[Cell]] = {"Graded by": [each.graded_by for each in graded]}
    for name in dict.fromkeys(name for each in graded for name in each.estimates):
        columns[name] = [Figure(each.estimates.get(name), ".3f") for each in graded]
    columns["Queries"] = [view.size_of(each.queries) for _, view, each in rows]
    if any(each.left_out.records for each in graded):
        columns["Left out"] = [view.size_of(each.left_out) for _, view, each in rows]
    columns["Empty"] = [f"{each.empty_share:.1%}" for each in graded]
    if any(sources := [each.sources for each in graded]):
        columns["In the qrels, by people"] = [f"{each.people:.1%}" if each else "-" for each in sources]
        columns["In the qrels, by a judge"] = [f"{each.earlier_judge:.1%}" if each else "-" for each in sources]
        columns["Filled by the judge"] = [f"{each.filled:.1%}" if each else "-" for each in sources]
    columns["Unjudged hits"] = [f"{each.unjudged_share:.1%}" for each in graded]

    yield Heading("Ranking, with 95% intervals over queries")
    if titles:
        body = [[*names, *(cells[number] for cells in columns.values())] for number, (names, *_) in enumerate(rows)]
        yield Table([*titles, *columns], body, len(titles) + 1)
    else:  # A lone run has more metrics than graders, so its table is turned.
        header = ["Graded by", *map(str, columns.pop("Graded by"))]
        yield Table(header, [[title, *cells] for title, cells in columns.items()])
    if any(each.is_pooled for each in graded):
        yield Line(
            "A judge's nDCG, MAP and recall are against the pooled hits of these jobs, and change with the pool: "
            "only documents that some job returned can count as relevant."
        )
