"""All that is shown of a run, a sweep or a comparison, in order."""

from evalfw.core.records import Summary
from evalfw.core.text import as_text
from evalfw.views import calibration, trust
from evalfw.views.blocks import Blocks, Cell, Heading, Line, clip, dollars
from evalfw.views.changes import changes_since
from evalfw.views.choice import choice
from evalfw.views.comparison import comparison, winner
from evalfw.views.gate import gate
from evalfw.views.probes import probes
from evalfw.views.retrieval import ranking_table, rankings_of, slices
from evalfw.views.scores import better_of_pair, causes, score_table, target_errors, worst_cases

_FLIPS_SHOWN = 5


def blocks_of(summary: Summary, is_brief: bool = True) -> Blocks:
    """What is not brief is for the report, which has its own table of cases."""
    if "measures" in summary:
        return comparison(summary, _FLIPS_SHOWN if is_brief else None)
    return _sweep(summary) if "jobs" in summary else _run(summary, is_brief)


def _run(summary: Summary, is_brief: bool) -> Blocks:
    judges, mode = summary["judges"], summary.get("mode")
    if judges:
        yield score_table([([name], judge) for name, judge in judges.items()], ["Judge"])
    for name, judge in judges.items() if mode != "calibrate" else ():
        yield from better_of_pair(name, judge)
        yield from trust.standing(name, judge)
    yield from ranking_table([([], each) for each in rankings_of(summary)], [])
    yield from slices(summary)
    for name, judge in judges.items():
        yield from trust.corrected(name, judge)
        if "agreement" in judge:
            yield from calibration.agreement(name, judge)
        if is_brief and mode != "probe":
            yield from calibration.disagreements(judge) if mode else worst_cases(name, judge)
        yield from probes(name, judge)
    yield from target_errors(summary)
    yield from causes(judges)
    for name, judge in judges.items() if mode == "calibrate" else ():
        yield from calibration.conclusion(name, judge)
    yield from changes_since(summary)
    yield from gate(summary)
    yield from _ending(summary, [summary])


def _sweep(summary: Summary) -> Blocks:
    jobs = {job["job"]: job for job in summary["jobs"]}
    keys = [key for key in summary["jobs"][0].get("varied", {}) if key != "judge"]
    titles = ["Job", *keys]
    names: dict[int, list[Cell]] = {
        n: [n, *(clip(as_text(job["varied"][key]), 40) for key in keys)] for n, job in jobs.items()
    }
    judges = {f"job {n}, {name}": judge for n, job in jobs.items() for name, judge in job.get("judges", {}).items()}
    if judges or any(job["status"] != "finished" for job in jobs.values()):
        rows = [
            ([*names[n], name], judge | {"status": job["status"]})
            for n, job in jobs.items()
            for name, judge in (job.get("judges") or {as_text(job.get("varied", {}).get("judge", "-")): {}}).items()
        ]
        yield score_table(rows, [*titles, "Judge"], is_sweep=True)
    if any("model" in judge for judge in judges.values()) and not any(
        {"calibration", "agreement"} & each.keys() for each in judges.values()
    ):
        yield Line("These judges are not calibrated: `evalfw calibrate` measures them against people's labels.", "note")
    yield from ranking_table([(names[n], each) for n, job in jobs.items() for each in rankings_of(job)], titles)
    for name, judge in judges.items():
        yield from probes(name, judge)
    for number, job in jobs.items():
        yield from target_errors(job, f" in job {number}")
    yield from causes(judges)
    for found in summary.get("choices", ()):
        yield from choice(found, jobs, titles, names)
    for found in summary.get("winners", ()):
        yield from winner(found, titles, names)
    for number, job in jobs.items():
        yield from changes_since(job)
        yield from gate(job, f" for job {number}")
    yield from _ending(summary, [job for job in jobs.values() if "judges" in job])


def _ending(summary: Summary, jobs: list[Summary]) -> Blocks:
    calls, seconds = summary["calls"], max((job["seconds"] for job in jobs), default=0)
    yield Heading("")
    yield from (Line(note, "note") for note in dict.fromkeys(note for job in jobs for note in job["notes"]))
    counts = f"{calls['made']:,} made ({calls['retried']:,} retries), {calls['cached']:,} cached"
    yield Line(f"Model calls: {counts}; {dollars(summary['cost_usd'])}; {seconds:.1f} s")
    for job in jobs:
        yield from uploads(job)


def uploads(summary: Summary) -> Blocks:
    total = summary["cases"] * summary["repeats"]
    for name, upload in summary.get("trackers", {}).items():
        if "link" in upload or upload["complete"]:
            place = f" at {upload['link']}" if "link" in upload else ""
            yield Line(f"{name}: {upload['uploaded']:,} of {total:,} cases{place}")


def problems(summary: Summary) -> list[str]:
    if "jobs" in summary:
        return [f"Job {job['job']}: {problem}" for job in summary["jobs"] for problem in job["problems"]]
    return [f"Incomplete: {problem}" for problem in summary.get("problems", ())]


def outcome(summary: Summary) -> str:
    """In a few words."""
    if "measures" in summary:
        found = {each["conclusion"] for each in summary["measures"]} - {"cannot tell"}
        return (
            f"B is {' in some ways and '.join(sorted(found))}{' in others' * (len(found) > 1)}"
            if found
            else "Cannot tell A from B"
        )
    if problems(summary):
        return "Incomplete"
    return f"Gate {summary['gate']}" if "gate" in summary else "Finished, with no gate"
