"""The four answers on a report's first screen."""

from collections.abc import Iterator
from typing import NamedTuple

from evalfw.core.records import Summary
from evalfw.views.blocks import Figure, Tone, dollars, form_of, name_of, plural
from evalfw.views.gate import describe_check
from evalfw.views.page import outcome, problems
from evalfw.views.trust import TONES


class Answer(NamedTuple):
    question: str
    answer: str
    detail: str
    tone: Tone = ""


def headline(summary: Summary) -> list[Answer]:
    if "measures" in summary:
        return list(_of_comparison(summary))
    jobs = [job for job in summary.get("jobs", [summary]) if "judges" in job]
    calls = summary["calls"]
    seconds = max((job["seconds"] for job in jobs), default=0)
    spent = f"{plural(calls['made'], 'call')}, {calls['cached']:,} cached, {seconds:.1f} s"
    cost = Answer("What did it cost?", dollars(summary["cost_usd"]).capitalize(), spent)
    return [_passed(summary, jobs), *([_sure(summary, jobs), _trusted(jobs)] if jobs else []), cost]


def _passed(summary: Summary, jobs: list[Summary]) -> Answer:
    question = "Did it pass?"
    if found := problems(summary):
        return Answer(question, "Incomplete", found[0].removeprefix("Incomplete: "), "bad")
    checks = [(check, job) for job in jobs for check in job.get("checks", ())]
    if not checks:
        return Answer(question, "No gate is set", f"Finished {plural(sum(job['cases'] for job in jobs), 'case')}")
    if failed := [describe_check(*each) for each in checks if each[0]["passed"] is False]:
        return Answer(
            question, outcome(summary), failed[0] + f", and {len(failed) - 1} more" * (len(failed) > 1), "bad"
        )
    return Answer(
        question,
        outcome(summary),
        describe_check(*checks[0]) if len(checks) == 1 else f"All {len(checks)} checks",
        "good",
    )


def _sure(summary: Summary, jobs: list[Summary]) -> Answer:
    question = "How sure are we?"
    for found in summary.get("winners", ()):
        lead = "Its lead is real" if found["is_real"] else "Its lead could be noise"
        detail = f"{found['measure']} {Figure(found['score'], form_of(found['measure']))}. {lead}."
        return Answer(question, f"Job {found['best']} leads", detail, "good" if found["is_real"] else "note")
    for found in summary.get("choices", ()):
        if chosen := found.get("chosen"):
            return Answer(
                question, f"Choose job {chosen['job']}", f"The cheapest within {found['margin']} kappa of the best"
            )
        return Answer(question, "Too few labels", "A cheaper judge may be as good as the best", "note")
    estimates = [found for job in jobs if (found := next(_main_estimates(job), None))]
    if not estimates:
        return Answer(question, "Nothing was scored", "")
    name, form, estimate = estimates[0]
    if estimates[1:]:
        values = [each["value"] for _, _, each in estimates]
        return Answer(
            question,
            f"{min(values):{form}} to {max(values):{form}}",
            f"{name.partition(' of ')[0]}, over {plural(len(jobs), 'job')}",
        )
    return Answer(
        question,
        f"{estimate['value']:{form}}",
        f"{name}; 95% interval {estimate['low']:{form}} to {estimate['high']:{form}}",
    )


def _main_estimates(job: Summary) -> Iterator[tuple[str, str, Summary]]:
    for name, judge in job["judges"].items():
        if job.get("mode") == "calibrate" and "accuracy" in judge["agreement"]:
            yield f"Agreement of {name} with people", ".1%", judge["agreement"]["accuracy"]
    yield from ((name, ".3f", each) for name, each in job.get("retrieval", {}).items() if isinstance(each, dict))
    for name, judge in job["judges"].items():
        keys = ("corrected_win_rate", "win_rate", "corrected_pass_rate", "pass_rate")
        yield from (
            (f"{key.replace('_', ' ').capitalize()} of {name}", ".1%", judge[key]) for key in keys if key in judge
        )


def _trusted(jobs: list[Summary]) -> Answer:
    """The least trusted judge speaks for all, as any of them can decide a gate."""
    question, order = "Is the judge trusted?", ["not trusted", "not calibrated", "too few labels", "trusted"]
    standings = [
        (name, judge.get("calibration") if job.get("mode") != "calibrate" else judge["agreement"])
        for job in jobs
        for name, judge in job["judges"].items()
        if "model" in judge or "calibration" in judge or job.get("mode") == "calibrate"
    ]
    if not standings:
        return Answer(question, "No model judged", "Rules, recorded scores or qrels")
    conclusions = [found["conclusion"] if found else "not calibrated" for _, found in standings]
    if len(jobs) > 1 and len(set(conclusions)) > 1:
        counts = ", ".join(f"{conclusions.count(each)} {each}" for each in order[::-1] if each in conclusions)
        return Answer(question, "It varies", counts, "note")
    name, found = standings[conclusions.index(worst := min(conclusions, key=order.index))]
    detail = (
        f"kappa {Figure(found.get('kappa'), '.2f')} on {plural(found['labels'], 'label')}"
        if found
        else "run evalfw calibrate"
    )
    return Answer(question, worst.capitalize(), f"{name}: {detail}", TONES.get(worst, "note"))


def _of_comparison(summary: Summary) -> Iterator[Answer]:
    found = {each["conclusion"] for each in summary["measures"]}
    surest, cases = min(summary["measures"], key=lambda each: each["p"]), summary["cases"]
    tone: Tone = "bad" if "worse" in found else "good" if "better" in found else "note"
    yield Answer("Which is better?", outcome(summary), f"On {plural(len(summary['measures']), 'measure')}", tone)
    form, change = "+" + form_of(surest["measure"]), surest["difference"]
    yield Answer(
        "How sure are we?",
        f"{change['value']:{form}}",
        f"{name_of(surest)}; 95% interval {change['low']:{form}} to {change['high']:{form}}",
    )
    left_out = cases["only_a"] + cases["only_b"] + cases["changed"]
    yield Answer("On what?", plural(cases["paired"], "case"), f"{left_out:,} left out", "note" if left_out else "")
    fail, passing = (sum(flips[key] for flips in summary["flips"].values()) for key in ("now_fail", "now_pass"))
    yield Answer("What flipped?", f"{fail:,} now fail", f"{passing:,} now pass")
