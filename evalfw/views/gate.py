"""The gate's checks, in words."""

from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Figure, Heading, Line, clip, form_of, name_of, plural


def gate(summary: Summary, whose: str = "") -> Blocks:
    if "gate" not in summary:
        return
    yield Heading(f"Gate {summary['gate']}{whose}")
    for check in summary["checks"]:
        outcome = {True: "passed", False: "FAILED", None: "unsettled"}[check["passed"]]
        yield Line(f"{outcome}: {describe_check(check, summary)}", "good" if check["passed"] else "bad", 1)
    if summary["problems"]:
        yield Line("FAILED: the run is incomplete", "bad", 1)
    for judge in summary.get("baseline", {}).get("not_compared", ()):
        yield Line(f"The baseline has no scores from {judge or 'qrels'} to compare with.", "note", 1)
    if stop := summary.get("early_stop"):
        counts = f"{plural(stop['judged'], 'case')} in random order, so {stop['skipped']:,} were skipped"
        yield Line(f"It was settled after {counts}. The intervals allow for the stopping.", depth=1)


def describe_check(check: Summary, summary: Summary) -> str:
    return (_lost if "lost" in check else _minimum if "minimum" in check else _change)(check, summary)


def _lost(check: Summary, summary: Summary) -> str:
    if not check["lost"]:
        return f"it has every case of the baseline {summary['baseline']['run']}"
    cases = plural(check["lost"], "case")
    return f"it lacks, has changed or did not score {cases} of the baseline ({clip(', '.join(check['ids']), 80)})"


def _minimum(check: Summary, summary: Summary) -> str:
    value, form, is_kappa = check["value"], form_of(check["measure"]), check["measure"] == "kappa"
    minimum = f"{check['minimum']:{form}}"
    if check.get("has_too_few_labels"):
        found = "unknown" if value is None else f"{value:{form}}"
        return f"{name_of(check)} is {found}, but on too few labels to show that it reaches {minimum}"
    if value is None:
        found = "unknown" + ", as the judge is not calibrated" * is_kappa
    else:
        is_near_miss = value < check["minimum"] and f"{value:{form}}" == minimum
        found = f"{value:.5{form[-1]}}" if is_near_miss else f"{value:{form}}"
        if summary["judges"].get(check["judge"], {}).get("errors") and not is_kappa:
            found += " with errors counted as fails"
    return f"{name_of(check)} is {found}; the minimum is {minimum}"


def _change(check: Summary, summary: Summary) -> str:
    form, difference = form_of(check["measure"]), check["difference"]
    change = f"{name_of(check)} went from {check['a']:{form}} to {check['b']:{form}}, {Figure(difference, '+' + form)}"
    if check.get("has_too_few_cases"):
        return (
            f"{change}: there are too few independent cases to tell a drop from noise, so this cannot pass. "
            "Add cases or groups, or gate on a minimum in place of the baseline"
        )
    if not check["passed"]:
        tolerance = " and the tolerance" if summary["baseline"]["tolerance"] else ""
        return f"{change}: a drop that is more than noise{tolerance}"
    if difference["low"] > 0:
        return f"{change}: better"
    if check["smallest_drop"] is None:
        return f"{change}: cannot tell; only a drop of nearly the whole scale could have shown"
    allowing = ", allowing for the other checks and any tolerance" if difference["high"] < 0 else ""
    cases = plural(check["cases"], "case")
    return f"{change}: cannot tell{allowing}; {cases} could have shown a drop of {check['smallest_drop']:{form}}"
