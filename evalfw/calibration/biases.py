"""Sums up what the probes did to a judge's scores."""

from collections import defaultdict
from typing import Any

from evalfw.calibration.families import families, family
from evalfw.calibration.sheet import Sheet
from evalfw.core.records import Judgment
from evalfw.pieces.judges.probes import PREFIX
from evalfw.stats.means import Estimate, mean_of
from evalfw.store import Grading

_FEWEST_ON_A_SIDE = 5
_MOST_STRATA = 10


class ProbeTally:
    def __init__(self, grading: Grading) -> None:
        self._grading = grading
        self._changes: defaultdict[str, list[tuple[int, float | None, float | None]]] = defaultdict(list)
        """For each probe and output: the cluster, and the change in the score and in passing. None after an error."""

    def add(self, judgment: Judgment, cluster: int) -> None:
        if judgment.score is None:
            return
        for part in judgment.parts:
            if (name := str(part.part)).startswith(PREFIX):
                self._changes[name.removeprefix(PREFIX)].append((cluster, *_change(judgment, part)))
        if self._grading.kind == "pairwise" and judgment.parts and judgment.parts[0].part == "AB":
            first, second = judgment.parts[:2]
            self._changes["order"].append((cluster, *_change(second, first)))

    def summary(self) -> dict[str, Any]:
        span, found = self._grading.high - self._grading.low, {}
        for name, changes in self._changes.items():
            clusters, scores, passes = zip(*changes, strict=True)
            if name == "noise":
                scores, passes = (tuple(each and abs(each) for each in column) for column in (scores, passes))
            least = 0 if name == "noise" else -1
            effect = mean_of(scores, clusters, least * span, span)
            found[name] = {"cases": len(scores) - scores.count(None), "errors": scores.count(None)}
            if effect:
                is_found = effect["value"] > 0 if name == "noise" else _excludes_zero(effect)
                figures: Any = {
                    "effect": effect,
                    "pass_rate_effect": mean_of(passes, clusters, least, 1),
                    "found": is_found,
                }
                found[name] |= figures
        return found


def self_preference(sheet: Sheet) -> dict[str, Any] | None:
    """How much higher the judge scores its own family's outputs than others to which people gave the same label."""
    grading, kin = sheet.grading, families(sheet.grading.model)
    rows = [(entry, entry.opinions) for entry in sheet.entries if entry.opinions and entry.written_by]
    is_own = [family(entry.written_by) in kin for entry, _ in rows]
    if grading.is_pairwise or min(is_own.count(True), is_own.count(False)) < _FEWEST_ON_A_SIDE:
        return None
    from evalfw.stats.agreement import lead_within_strata
    from evalfw.stats.resampling import resample

    span = grading.high - grading.low
    strata = [round(opinions.share * _MOST_STRATA) for _, opinions in rows]
    scores = [(entry.score - grading.low) / span for entry, _ in rows]
    commonest = max(set(strata), key=strata.count)
    imagined = [(score, side, commonest) for score in (0, 1) for side in (0, 1)]
    lead = resample(lead_within_strata, [scores, is_own, strata], [entry.cluster for entry, _ in rows], imagined)
    if lead is None:
        return None
    effect = Estimate(value=lead["value"] * span, low=lead["low"] * span, high=lead["high"] * span)
    return {"cases": len(rows), "own": sum(is_own), "errors": 0, "effect": effect, "found": _excludes_zero(effect)}


def _change(before: Judgment, after: Judgment) -> tuple[float | None, float | None]:
    if before.score is None or after.score is None:
        return None, None
    return after.score - before.score, bool(after.passed) - bool(before.passed)


def _excludes_zero(effect: Estimate) -> bool:
    return effect["low"] > 0 or effect["high"] < 0
