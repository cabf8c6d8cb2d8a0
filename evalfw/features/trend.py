"""A run's main figures beside those of earlier runs of the same experiment."""

from collections.abc import Iterator

from evalfw.results.analysis import Analysis
from evalfw.results.charts import Charts
from evalfw.results.sections import Chart, Section
from evalfw.results.summary import RunSummary
from evalfw.stats.means import Estimate
from evalfw.store import Run, Store

_MOST_POINTS = 30
_RUNS_SEARCHED = 300


class Trend(Analysis):
    def sections(self, summary: RunSummary) -> Iterator[Section]:
        run = self.run
        earlier = [each for each in earlier_in_series(run, self.reader.store) if _set_up(each) == _set_up(run)]
        charts = []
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
    return {highlight.trend: highlight.estimate for highlight in summary.highlights() if highlight.trend}


def earlier_in_series(run: Run, store: Store) -> list[Run]:
    """The recent runs of this one's series that started before it, oldest first."""
    recent = store.runs_before(run.id, _RUNS_SEARCHED)
    return [each for each in recent if each.started < run.started and _series(each) == _series(run)]


def _series(run: Run) -> object:
    """A series is of one experiment, or else of one dataset. Each job of a sweep has a series of its own."""
    return run.mode, run.experiment or run.dataset.name, run.varied


def _set_up(run: Run) -> object:
    """A trend has only the runs of a series with the same judges and, with no experiment, the same kind of target."""
    judges = {name: (info.fingerprint, info.threshold) for name, info in run.judges.items()}
    target = None if run.experiment else run.config["target"]["type"]
    return judges, target
