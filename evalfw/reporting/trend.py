"""A run's main figures beside those of earlier runs of the same experiment."""

from typing import Any

from evalfw.core.records import Summary
from evalfw.store import Run, Store

_MOST_POINTS = 30
_RUNS_SEARCHED = 300


def main_figures(summary: Summary) -> Summary:
    """Under the names that a trend has. An incomplete run has none."""
    ranking = summary.get("retrieval", {})
    figures = [(f"{name} by {ranking['graded_by']}", each) for name, each in ranking.items() if isinstance(each, dict)][
        :1
    ]
    for name, judge in summary["judges"].items():
        key = "win_rate" if "win_rate" in judge else "pass_rate"
        figures += [(f"{key.replace('_', ' ').capitalize()} of {name}", judge[key])] if key in judge else []
    return {} if summary["problems"] or "mode" in summary else dict(figures)


def trends(run: Run, store: Store) -> list[Summary]:
    earlier = [
        each for each in store.runs(last=_RUNS_SEARCHED) if each.started < run.started and _line(each) == _line(run)
    ]
    found = []
    for name in run.figures:
        points = [
            {"run": each.id, "at": each.started, **each.figures[name]}
            for each in [*earlier, run]
            if name in each.figures
        ]
        if points[1:]:
            found.append(
                {"title": f"{name}, over {len(points[-_MOST_POINTS:])} runs", "points": points[-_MOST_POINTS:]}
            )
    return found


def _line(run: Run) -> Any:
    """Runs with no experiment are of one line if their dataset and kind of target are. Other judges start a new one."""
    judges = {name: (each.fingerprint, each.threshold) for name, each in run.judges.items()}
    return run.experiment or (run.dataset.name, run.config["target"]["type"]), run.varied, judges
