"""A run's summary, for the terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from evalfw.cli.changes import describe_changes
from evalfw.cli.scores import score_table
from evalfw.cli.terminal import Styled, clip, dollars, show, warn
from evalfw.errors import Exit
from evalfw.reporting.result import Result
from evalfw.text import as_text

Summary = dict[str, Any]
_WIDTH = 100


def conclude(result: Result) -> Exit:
    show(_sweep(result) if "jobs" in result.summary else _run(result))
    for job in result.jobs or [result]:
        for problem in job.summary["problems"]:
            warn(f"{f'Job {job.out.name}' if result.jobs else 'Incomplete'}: {problem}")
        for problem in upload_problems(job.summary):
            warn(problem)
    if stopped := [job.summary for job in result.jobs or [result] if job.summary["status"] == "stopped"]:
        raised = [f"{key}=MORE" for key in ("run.budget_usd", "run.max_calls") if key in str(stopped[0]["problems"])]
        warn(f"To go on: {' '.join([command('resume', result.summary), *raised])}")
    return result.exit_code


def _run(result: Result) -> Iterator[str | Styled]:
    summary = result.summary
    if summary["judges"]:
        yield ""
        yield from score_table([([name], judge) for name, judge in summary["judges"].items()], ["Judge"])
    for name, judge in summary["judges"].items():
        yield from _worst_cases(name, judge)
    yield from _causes(summary["judges"])
    yield from describe_changes(summary)
    yield from _ending(result, [summary])


def _sweep(result: Result) -> Iterator[str | Styled]:
    """One table, with a row for each job and judge."""
    jobs = [job.summary for job in result.jobs]
    keys = [key for key in jobs[0].get("varied", {}) if key != "judge"]
    rows = [
        (
            [job["job"], *(clip(as_text(job["varied"][key]), 40) for key in keys), name],
            judge | {"status": job["status"]},
        )
        for job in jobs
        for name, judge in (job.get("judges") or {as_text(job.get("varied", {}).get("judge", "-")): {}}).items()
    ]
    yield ""
    yield from score_table(rows, ["Job", *keys, "Judge"], is_sweep=True)
    yield from _causes(
        {f"job {job['job']}, {name}": judge for job in jobs for name, judge in job.get("judges", {}).items()}
    )
    for job in jobs:
        yield from describe_changes(job)
    yield from _ending(result, [job for job in jobs if "judges" in job])


def _ending(result: Result, jobs: list[Summary]) -> Iterator[str | Styled]:
    calls, seconds = result.summary["calls"], max((job["seconds"] for job in jobs), default=0)
    yield ""
    yield from (Styled(note, "yellow") for note in dict.fromkeys(note for job in jobs for note in job["notes"]))
    counts = f"{calls['made']:,} made ({calls['retried']:,} retries), {calls['cached']:,} cached"
    yield f"Model calls: {counts}; {dollars(result.summary['cost_usd'])}; {seconds:.1f} s"
    for job in jobs:
        yield from describe_uploads(job)
    yield f"Files: {result.out}"


def describe_uploads(summary: Summary) -> Iterator[str]:
    total = summary["cases"] * summary["repeats"]
    for name, upload in summary.get("trackers", {}).items():
        if "link" in upload:
            yield f"{name}: {upload['uploaded']:,} of {total:,} cases at {upload['link']}"


def upload_problems(summary: Summary) -> Iterator[str]:
    for name, upload in summary.get("trackers", {}).items():
        if "error" in upload:
            yield f"Not uploaded to {name}: {upload['error']}"
            yield f"The results are saved. To send them: {command('sync', summary)}"
        elif not upload["complete"]:
            yield f"The experiment in {name} stays open until the run is finished."


def command(verb: str, summary: Summary) -> str:
    """What to type to do something with this run."""
    store = [] if summary["store"] == ".evalfw" else [f"store={summary['store']}"]
    return shlex.join(["evalfw", verb, summary["run"], *store])


def _worst_cases(name: str, judge: Summary) -> Iterator[str | Styled]:
    if judge["worst"]:
        yield Styled(f"\nWorst cases for {name}", "bold")
    for case in judge["worst"]:
        score = case.get("grade") or f"{round(case['score'], 2):g}"
        yield Styled(f"  {clip(case['id'], 40)} scored {score}: {clip(case['reasoning'], 3 * _WIDTH)}", "red")
        yield f"    input:  {clip(as_text(case['input']), _WIDTH)}"
        yield f"    output: {clip(as_text(case['output']), _WIDTH)}"


def _causes(judges: dict[str, Summary]) -> Iterator[str | Styled]:
    lines = {
        f"  {cause['count']:,} x {who}: {clip(cause['error'], 400)}": None
        for name, judge in judges.items()
        for cause in judge["causes"]
        for who in [name if cause["status"] == "judge_error" else "target"]
    }
    if lines:
        yield Styled("\nCommonest errors", "bold")
        yield from lines
