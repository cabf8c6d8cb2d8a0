"""Shows a result, and what went wrong."""

from collections.abc import Iterator

from evalfw.cli.terminal import command, render, warn
from evalfw.core.errors import Exit
from evalfw.core.records import Summary
from evalfw.reporting.result import Result
from evalfw.views.blocks import Heading, Line
from evalfw.views.page import blocks_of, problems


def conclude(result: Result) -> Exit:
    render([*blocks_of(result.summary), *[Heading("")] * ("measures" in result.summary), Line(f"Files: {result.out}")])
    jobs = [job.summary for job in result.jobs or [result]]
    for problem in [*problems(result.summary), *(problem for job in jobs for problem in upload_problems(job))]:
        warn(problem)
    if stopped := [job for job in jobs if job.get("status") == "stopped"]:
        raised = [f"{key}=MORE" for key in ("run.budget_usd", "run.max_calls") if key in str(stopped[0]["problems"])]
        warn(f"To go on: {' '.join([command('resume', result.id, result.summary['store']), *raised])}")
    return result.exit_code


def upload_problems(summary: Summary) -> Iterator[str]:
    for name, upload in summary.get("trackers", {}).items():
        if "error" in upload:
            yield f"Not uploaded to {name}: {upload['error']}"
            yield f"The results are saved. To send them: {command('sync', summary['run'], summary['store'])}"
        elif not upload["complete"]:
            yield f"The experiment in {name} stays open until the run is finished."
