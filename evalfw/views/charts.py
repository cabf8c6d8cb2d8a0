"""The data of a report's charts."""

from collections.abc import Iterator

from evalfw.core.records import Summary
from evalfw.core.text import as_text
from evalfw.views.blocks import Figure, clip, dollars


def charts_of(summary: Summary, trends: list[Summary]) -> list[Summary]:
    if "jobs" in summary:
        rows = [(job, name, judge) for job in summary["jobs"] for name, judge in job.get("judges", {}).items()]
        return [*_grid(rows), *_against_cost(rows)]
    histograms = [
        {
            "kind": "histogram",
            "title": f"Scores of {name}",
            "threshold": judge["threshold"],
            "bins": judge["distribution"],
        }
        for name, judge in summary.get("judges", {}).items()
        if judge["scored"]
    ]
    return [*histograms, *({"kind": "trend", **trend} for trend in trends)]


def _setting(job: Summary, judge: Summary) -> str:
    varied = [
        f"{key}={as_text(value)}" for key, value in job.get("varied", {}).items() if key not in ("judge", "model")
    ]
    return clip(", ".join(filter(None, [judge.get("model"), *varied])) or "no model", 70)


def _grid(rows: list[tuple[Summary, str, Summary]]) -> Iterator[Summary]:
    is_calibration = any(job.get("mode") == "calibrate" for job, _, _ in rows)
    cells = []
    for job, name, judge in rows:
        figure = Figure(judge["agreement"].get("kappa"), ".2f") if is_calibration else Figure(judge.get("pass_rate"))
        if figure.estimate:
            cells.append(
                {"row": _setting(job, judge), "column": name, "share": figure.estimate["value"], "text": str(figure)}
            )
    if cells:
        yield {
            "kind": "grid",
            "title": f"{'Kappa' if is_calibration else 'Pass rate'} by model and rubric",
            "cells": cells,
        }


def _against_cost(rows: list[tuple[Summary, str, Summary]]) -> Iterator[Summary]:
    """With people where every judge is calibrated, and otherwise with each other."""
    measured = [
        judge["agreement"] if job.get("mode") == "calibrate" else judge.get("calibration", {}) for job, _, judge in rows
    ]
    has_kappa = all(each.get("kappa") for each in measured)
    points = [
        {
            "name": f"Job {job['job']}: {name}, {_setting(job, judge)}",
            "job": job["job"],
            "x": usd,
            "cost": dollars(usd),
            **estimate,
        }
        for (job, name, judge), found in zip(rows, measured, strict=True)
        if (usd := judge.get("usd_per_1000")) is not None
        and (estimate := found["kappa"] if has_kappa else judge.get("agreement_with_others"))
    ]
    if points[1:]:
        title = "Kappa with people" if has_kappa else "Agreement with the other judges"
        yield {"kind": "scatter", "title": f"{title}, against dollars for 1,000 cases", "points": points}
