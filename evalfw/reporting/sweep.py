"""What a sweep's jobs show together."""

from pathlib import Path
from typing import Any

from evalfw.comparing.agreement import agreement, rival_judges
from evalfw.comparing.winner import find_winners
from evalfw.core.errors import Exit
from evalfw.measuring.spending import total_spending
from evalfw.measuring.tally import Tally
from evalfw.reporting.files import Report
from evalfw.reporting.result import Result
from evalfw.reporting.summary import FORMAT
from evalfw.store import Refusal, Store, Sweep


def summarise_sweep(store: Store, sweep: Sweep, reports: list[Report], out: Path) -> Result:
    """Each job's summary gains what it takes the others to know."""
    tallies = [report.tally for report in reports]
    jobs = [report.result for report in reports] + [_refused(sweep, each, out) for each in sweep.refused]
    jobs.sort(key=lambda job: job.summary["job"])
    summaries = {job.id: job.summary for job in jobs}
    for (run_id, judge), estimate in agreement(tallies).items():
        summaries[run_id]["judges"][judge]["agreement_with_others"] = estimate
    gates = [job.summary["gate"] for job in jobs if "gate" in job.summary]
    found = {
        "gate": gates and ("passed" if gates == ["passed"] * len(jobs) else "failed"),
        "winners": find_winners([tally.run for tally in tallies], store, summaries),
        "choices": _choices([tally for tally in tallies if tally.run.mode == "calibrate"], summaries),
    }
    summary = {
        "format": FORMAT,
        "run": sweep.id,
        "exit_code": Exit.most_serious(job.exit_code for job in jobs),
        **total_spending(summaries.values()),
        **{key: value for key, value in found.items() if value},
        "store": str(store.folder),
        "jobs": list(summaries.values()),
    }
    return Result(out, summary, tuple(jobs))


def _choices(tallies: list[Tally], summaries: dict[str, Any]) -> list[dict[str, Any]]:
    """A judge whose run is incomplete is no candidate: the cases that it lacks may be the hard ones."""
    if not tallies:
        return []
    from evalfw.calibration.choice import Candidate, choose

    groups = [
        [
            Candidate(tally.run.job, name, measured, tally.pairs[name])
            for tally, name in rivals
            if "kappa" in (measured := summaries[tally.run.id]["judges"][name]["agreement"])
            and not summaries[tally.run.id]["problems"]
        ]
        for rivals in rival_judges(tallies)
    ]
    return [choose(candidates) for candidates in groups if len(candidates) > 1]


def _refused(sweep: Sweep, refusal: Refusal, out: Path) -> Result:
    about = {"run": f"{sweep.id}-{refusal.job}", "job": refusal.job, "varied": refusal.varied, "status": "refused"}
    return Result(out / str(refusal.job), about | {"exit_code": refusal.exit_code, "problems": [refusal.cause]})
