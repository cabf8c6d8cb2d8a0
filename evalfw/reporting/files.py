"""The files of a run and of a sweep."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.errors import Exit
from evalfw.reporting import folder
from evalfw.reporting.agreement import agreement
from evalfw.reporting.result import Result
from evalfw.reporting.summary import FORMAT, Tally
from evalfw.reporting.tally import total_spending
from evalfw.store import Refusal, Run, Store, Sweep
from evalfw.yaml_text import dump


@dataclass
class Report:
    result: Result
    tally: Tally


def write_results(store: Store, run: Run) -> Report:
    tally, out = Tally(run), folder.follow(run.out, store.folder)

    def lines() -> Iterator[bytes]:
        for record in store.records(run):
            for line in tally.add(record):
                yield to_json(line, inf_nan_mode="null") + b"\n"

    folder.write(out, "config.yaml", [dump(run.config).encode()])
    folder.write(out, "results.jsonl", lines())
    return Report(write_summary(tally.summary(store), out), tally)


def write_sweep(store: Store, sweep: Sweep, reports: list[Report]) -> Result:
    out = folder.follow(sweep.out, store.folder)
    jobs = [report.result for report in reports] + [_refused(sweep, each, out) for each in sweep.refused]
    jobs.sort(key=lambda job: job.summary["job"])
    summaries = {job.id: job.summary for job in jobs}
    for (run_id, judge), estimate in agreement([report.tally for report in reports]).items():
        summaries[run_id]["judges"][judge]["agreement_with_others"] = estimate
    summary = {
        "format": FORMAT,
        "run": sweep.id,
        "exit_code": Exit.most_serious(job.exit_code for job in jobs),
        **total_spending(summaries.values()),
        "store": str(store.folder),
        "jobs": list(summaries.values()),
    }
    return Result(out, write_summary(summary, out).summary, tuple(jobs))


def _refused(sweep: Sweep, refusal: Refusal, out: Path) -> Result:
    about = {"run": f"{sweep.id}-{refusal.job}", "job": refusal.job, "varied": refusal.varied, "status": "refused"}
    return Result(out / str(refusal.job), about | {"exit_code": refusal.exit_code, "problems": [refusal.cause]})


def write_summary(summary: dict[str, Any], out: Path) -> Result:
    folder.write(out, "summary.json", [to_json(summary, indent=2, inf_nan_mode="null"), b"\n"])
    return Result(out, summary)
