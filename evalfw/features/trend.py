"""A run's main figures beside those of earlier runs of the same experiment."""

from collections.abc import Iterator

from evalfw.results.analysis import Analysis
from evalfw.results.charts import Charts
from evalfw.results.sections import Chart, Section
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate
from evalfw.store import Run

_MOST_POINTS = 30
_RUNS_SEARCHED = 300


class Trend(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        run, charts = self.run, []
        latest = self.reader.store.runs(last=_RUNS_SEARCHED)
        earlier = [each for each in latest if each.started < run.started and _series(each) == _series(run)]
        for name, estimate in _main_figures(summary).items():
            points = [
                {"run": each.id, "at": each.started, **each.figures[name]} for each in earlier if name in each.figures
            ]
            points = [*points, {"run": run.id, "at": run.started, **estimate}][-_MOST_POINTS:]
            if len(points) > 1:
                charts.append(Chart("trend", f"{name}, over {len(points)} runs", {"points": points}))
        yield Charts(charts)

    def keep(self, summary: RunSummary) -> RunSummary:
        self.run.figures = _main_figures(summary)
        self.reader.store.save_run(self.run)
        return summary


def _main_figures(summary: RunSummary) -> dict[str, Estimate]:
    """An incomplete run has none, as the cases that it lacks may be the hard ones."""
    if summary.problems:
        return {}
    highlights = [highlight for section in summary.sections for highlight in section.highlights()]
    highlights.sort(key=lambda highlight: highlight.order)
    return {highlight.trend: highlight.estimate for highlight in highlights if highlight.trend}


def _series(run: Run) -> object:
    """With no experiment, a series has one dataset and one kind of target. Other judges start a new one."""
    judges = {name: (info.fingerprint, info.threshold) for name, info in run.judges.items()}
    return run.experiment or (run.dataset.name, run.config["target"]["type"]), run.varied, judges
