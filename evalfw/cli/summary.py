"""A run's summary, for the terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from evalfw.cli.terminal import Styled, clip, dollars, table
from evalfw.reporting.result import Result
from evalfw.text import as_text

Summary = dict[str, Any]
_WIDTH = 100


def describe_run(result: Result) -> Iterator[str | Styled]:
    for job in result.jobs:
        varied = " ".join(f"{key}={as_text(value)}" for key, value in job.summary.get("varied", {}).items())
        yield Styled(f"\nJob {job.out.name}: {varied}", "bold")
        yield from describe_run(job)
    summary = result.summary
    if "judges" not in summary:
        return
    if summary["judges"]:
        yield ""
        yield from _scores(summary["judges"])
    for name, judge in summary["judges"].items():
        yield from _worst_cases(name, judge)
    yield from _causes(summary["judges"])
    calls = summary["calls"]
    yield ""
    yield from (Styled(note, "yellow") for note in summary["notes"])
    yield (
        f"Model calls: {calls['made']:,} made ({calls['retried']:,} retries), {calls['cached']:,} cached; "
        f"{dollars(summary['cost_usd'])}; {summary['seconds']:.1f} s"
    )
    yield from describe_uploads(summary)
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


def _scores(judges: dict[str, Summary]) -> list[Styled]:
    counts = {"scored": "Scored", "errors": "Errors"}
    rare = {"lower_hit_errors": "Lower-hit errors", "target_errors": "Target errors", "skipped": "Skipped"}
    counts |= {key: title for key, title in rare.items() if any(judge.get(key) for judge in judges.values())}
    rows = [
        [
            name,
            "{:g} to {:g}, pass at {:g}".format(*judge["scale"], judge["threshold"]),
            *(f"{judge.get(key, 0):,}" for key in counts),
            estimate(judge.get("mean"), ".2f"),
            estimate(judge.get("pass_rate"), ".1%"),
        ]
        for name, judge in judges.items()
    ]
    return table([["Judge", "Scale", *counts.values(), "Mean (95% CI)", "Pass rate (95% CI)"], *rows], left_aligned=2)


def estimate(found: Summary | None, form: str) -> str:
    return f"{found['value']:{form}} ({found['low']:{form}}-{found['high']:{form}})" if found else "-"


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
