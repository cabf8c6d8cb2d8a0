"""Holds a run to its minimums and to its baseline."""

from typing import Any

from evalfw.comparing.comparison import Compared, Pairing
from evalfw.comparing.scorecard import Scorecard
from evalfw.core.records import Summary
from evalfw.gating.minimums import as_measured, minimums
from evalfw.measuring.measures import ERROR, Measure, errors_as, leading_measure
from evalfw.measuring.tally import Tally
from evalfw.stats.paired import holm
from evalfw.store.grading import FEWEST_LABELS

_LEVEL = 0.04
"""Of failing a system that is no worse. A little under the promised 5%, as the test is an approximation."""
_GLARING_DROP = 0.5
"""Of the scale. Few cases may leave such a drop unproven, but it is not let through."""
_ROUNDING = 1e-9
_LOST_NAMED = 5


def check_gate(tally: Tally, judges: Summary, is_complete: bool) -> Summary:
    """Nothing where no gate is set."""
    run = tally.run
    if not tally.measurer.gate.is_set:
        return {}
    checks = [_minimum(tally, judges, *each) for each in minimums(run, tally.measurer).items()]
    found: Summary = {"checks": checks}
    if run.settled:
        found["early_stop"] = {"judged": run.settled.judged, "skipped": run.dataset.size - run.settled.judged}
    elif run.baseline:
        found["baseline"], more = _against_baseline(tally, Scorecard.parse(tally.store.text(run.baseline)))
        checks += more
    return {"gate": "passed" if is_complete and all(check["passed"] for check in checks) else "failed", **found}


def _minimum(tally: Tally, judges: Summary, measure: Measure, minimum: float) -> Summary:
    if (measured := as_measured(measure)) in tally.series:
        low, high = tally.measurer.bounds[measured]
        estimate: Any = tally.cases.estimate(errors_as(low, tally.series[measured]), low, high)
    elif measure.name == "kappa":
        judge = judges[measure.judge]
        return _kappa(judge.get("agreement" if tally.run.mode == "calibrate" else "calibration", {}), measure, minimum)
    else:  # A corrected rate, which is of the cases that have no error.
        series, estimate = tally.series[Measure(measure.judge, "pass_rate")], judges[measure.judge].get(measure.name)
        estimate = estimate and {"value": estimate["value"] * (1 - series.count(ERROR) / len(series))}
    value = estimate and estimate["value"]
    passed: bool | None = value is not None and value >= minimum - _ROUNDING
    if tally.run.settled and measured in tally.series:
        passed = tally.run.settled.passed.get(str(measure))
    return {"judge": measure.judge, "measure": measure.name, "passed": passed, "value": value, "minimum": minimum}


def _kappa(calibration: Summary, measure: Measure, minimum: float) -> Summary:
    """It passes only where the judge would be called trusted at that bar."""
    kappa = calibration.get("kappa")
    check = {"judge": measure.judge, "measure": "kappa", "passed": False, "value": None, "minimum": minimum}
    if not kappa:
        return check | ({"has_too_few_labels": True} if calibration else {})
    check["value"] = kappa["value"]
    if kappa["value"] < minimum:
        return check
    if calibration["labels"] < FEWEST_LABELS or calibration.get("is_lopsided") or kappa["low"] < minimum:
        return check | {"has_too_few_labels": True}
    return check | {"passed": True}


def _against_baseline(tally: Tally, baseline: Scorecard) -> tuple[Summary, list[Summary]]:
    cutoffs = baseline.cutoffs if any(each.is_ranking for each in baseline.measures) else []
    pairing = Pairing(baseline, Scorecard.of(tally.run, tally.store, errors_fail=True, cutoffs=cutoffs))
    checks = drops(pairing, tolerance := tally.measurer.gate.tolerance)
    is_each_compared = {check["judge"] for check in checks} == baseline.sources.keys()
    lost = [*pairing.only_a, *pairing.changed] if is_each_compared else list(baseline.cases)
    kept = {"judge": "", "measure": "cases", "passed": not lost, "lost": len(lost), "ids": lost[:_LOST_NAMED]}
    return {"run": baseline.run, "tolerance": tolerance, "not_compared": pairing.not_compared}, [kept, *checks]


def drops(pairing: Pairing, tolerance: float) -> list[Summary]:
    """Checks that fail only on evidence of a drop beyond the tolerance.

    Ranking measures move together, and each further test weakens the rest, so only the leading one is tested.
    """
    leading = {leading_measure(pairing.measures, judge) for judge in pairing.b.sources}
    found = [each for each in pairing.differences() if each.measure in leading or not each.measure.is_ranking]
    level = _LEVEL / max(1, len(found))
    could_fail = {
        each.measure.judge
        for each in found
        if pairing.total_loss(each.measure).p_of_drop(tolerance * each.span) <= level
    }
    checks = []
    p_values = holm([each.difference.p_of_drop(tolerance * each.span) for each in found])
    for each, p_value in zip(found, p_values, strict=True):
        smallest = each.difference.smallest_drop(level)
        smallest = smallest and min(each.span, smallest + tolerance * each.span)
        check = each.summary() | {"passed": p_value > _LEVEL, "p": p_value, "smallest_drop": smallest}
        if check["passed"] and not _is_cleared(each, tolerance, each.measure.judge in could_fail):
            check |= {"passed": False, "has_too_few_cases": True}
        checks.append(check)
    return checks


def _is_cleared(compared: Compared, tolerance: float, could_fail: bool) -> bool:
    """For a measure on which no drop was shown: whether that says anything."""
    allowed = -tolerance * compared.span
    if compared.difference.estimate()["low"] > allowed:
        return True
    return could_fail and compared.difference.value > allowed - _GLARING_DROP * compared.span
