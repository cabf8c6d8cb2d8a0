"""Charts of a sweep's judges."""

from collections.abc import Iterable, Iterator, Sequence

from evalfw.results.blocks import Figure, clip, dollars, setting_words
from evalfw.results.estimates import Estimates
from evalfw.results.scores import pass_rate
from evalfw.results.sections import Chart, Json, Section
from evalfw.results.summary import RunSummary
from evalfw.results.sweep import SweepJobs
from evalfw.stats.means import Estimate

type JudgeFigure = tuple[RunSummary, str, Estimate | None]


class Charts(Section):
    drawn: Sequence[Chart]

    def charts(self) -> Sequence[Chart]:
        return self.drawn


def pass_rate_grid(jobs: SweepJobs) -> Iterator[Section]:
    figures = [
        (summary, judge, estimates.found.get(pass_rate(judge)))
        for summary in jobs.summaries
        for estimates in summary.all(Estimates)
        for judge in summary.judges
    ]
    yield from grid("Pass rate", ".1%", figures)


def grid(title: str, form: str, figures: Iterable[JudgeFigure]) -> Iterator[Charts]:
    cells = [
        {"row": _setting(summary, judge), "column": judge, "share": found["value"], "text": str(Figure(found, form))}
        for summary, judge, found in figures
        if found
    ]
    if cells:
        yield Charts([Chart("grid", f"{title} by model and rubric", {"cells": cells})])


def against_cost(title: str, groups: Sequence[Sequence[JudgeFigure]]) -> Iterator[Charts]:
    """A chart for each group of judges that can be compared with each other."""
    charts = []
    for figures in groups:
        if len(points := list(_points(figures))) > 1:
            names = ", ".join(dict.fromkeys(judge for _, judge, _ in figures))
            whose = f" ({clip(names, 60)})" if len(groups) > 1 else ""
            charts.append(Chart("scatter", f"{title}{whose}, against dollars for 1,000 cases", {"points": points}))
    yield Charts(charts)


def _points(figures: Iterable[JudgeFigure]) -> Iterator[Json]:
    for summary, judge, found in figures:
        job, usd = summary.run.job, summary.judges[judge].usd_per_1000
        if found and usd is not None:
            name = f"Job {job}: {judge}, {_setting(summary, judge)}"
            yield {"name": name, "job": job, "x": usd, "cost": dollars(usd), **found}


def _setting(summary: RunSummary, judge: str) -> str:
    varied = setting_words(summary.run.varied, leaving_out=("judge", "model"))
    return clip(", ".join(filter(None, [summary.run.judges[judge].model, *varied])) or "no model", 70)
