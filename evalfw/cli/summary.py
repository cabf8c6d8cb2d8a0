"""Shows a summary, and what went wrong."""

from collections.abc import Iterator

from evalfw.cli.terminal import command, render, warn
from evalfw.core.errors import Exit
from evalfw.results.blocks import Line
from evalfw.results.files import Report
from evalfw.results.summary import RunSummary
from evalfw.workflows.tracking.section import Uploads


def conclude(report: Report) -> Exit:
    summary = report.summary
    render([*summary.blocks(), Line(f"Files: {report.out}")])
    for warning in [*summary.warnings, *(problem for job in summary.runs for problem in upload_problems(job))]:
        warn(warning)
    if stopped := next((job for job in summary.runs if job.run.status == "stopped"), None):
        raised = [f"{key}=MORE" for key in ("run.budget_usd", "run.max_calls") if key in str(stopped.run.stopped_by)]
        warn(f"To go on: {' '.join([command('resume', summary.id, stopped.store_folder), *raised])}")
    return summary.exit_code


def upload_problems(summary: RunSummary) -> Iterator[str]:
    for uploads in summary.all(Uploads):
        for name, status in uploads.by_tracker.items():
            if status.error:
                yield f"Not uploaded to {name}: {status.error}"
                yield f"The results are saved. To send them: {command('sync', summary.id, summary.store_folder)}"
            elif not status.complete:
                yield f"The experiment in {name} stays open until the run is finished."
