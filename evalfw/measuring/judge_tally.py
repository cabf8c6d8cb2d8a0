"""Counts up one judge's lines: their statuses, errors and worst cases."""

import bisect
from collections import Counter
from dataclasses import asdict
from typing import Any

from evalfw.measuring.lines import Line
from evalfw.measuring.spending import Spending, percentiles
from evalfw.store import Grading

NO_VERDICT = 2
_WORST_KEPT = 5
_CAUSES_KEPT = 3


class JudgeTally:
    def __init__(self, grading: Grading) -> None:
        self.grading = grading
        self.statuses: Counter[str] = Counter()
        self.incomplete = 0
        """Cases with a judge error on any hit."""
        self.spending = Spending()
        self.verdicts = bytearray()
        """For each record: 1 for a pass, 0 for a fail, or NO_VERDICT."""
        self._causes: Counter[tuple[str, str]] = Counter()
        self._worst: list[Line] = []

    def add(self, line: Line) -> None:
        status = line["status"]
        self.statuses[status] += 1
        errors = [
            (part["status"], part["error"])
            for part in [part for part in line["parts"] if "rank" in part] or (line,)
            if "error" in part and part["status"] != "skipped"
        ]
        if errors:
            self._causes.update(errors)
            self.incomplete += status != "target_error"
        self.verdicts.append(line["passed"] if status == "scored" else NO_VERDICT)
        is_new_fail = (
            status == "scored" and not line["passed"] and all(kept["id"] != line["id"] for kept in self._worst)
        )
        if is_new_fail and (len(self._worst) < _WORST_KEPT or line["score"] < self._worst[-1]["score"]):
            bisect.insort(self._worst, line, key=lambda kept: kept["score"])
            del self._worst[_WORST_KEPT:]

    def summary(self, estimates: dict[str, Any]) -> dict[str, Any]:
        grading, shown = self.grading, ("id", "input", "output", "score", "grade", "reasoning")
        price_usd = self.spending.price_usd if grading.model else None
        summary = {
            "scored": self.statuses["scored"],
            "errors": self.statuses["judge_error"],
            "lower_hit_errors": self.incomplete - self.statuses["judge_error"] or None,
            "target_errors": self.statuses["target_error"],
            "skipped": self.statuses["skipped"],
            "passed": self.verdicts.count(1),
            **estimates,
            "type": grading.kind,
            "scale": [grading.low, grading.high],
            "threshold": grading.threshold,
            "model": grading.model,
            "fingerprint": grading.fingerprint,
            "calibration": self._calibration(),
            "usd_per_1000": price_usd and 1000 * price_usd / max(1, self.statuses["scored"]),
            "answered_by": dict(self.spending.answered_by) or None,
            "latency_s": percentiles(self.spending.seconds) if self.spending.seconds else None,
            "worst": [{key: line[key] for key in shown if key in line} for line in self._worst],
            "causes": [
                {"status": status, "error": error, "count": count}
                for (status, error), count in self._causes.most_common(_CAUSES_KEPT)
            ],
        }
        spent = self.spending.summary() if grading.model else {}
        return {key: value for key, value in summary.items() if value is not None} | spent

    def _calibration(self) -> dict[str, Any] | None:
        if (found := self.grading.calibration) is None:
            return None
        figures = {key: asdict(found)[key] for key in ("conclusion", "labels", "kappa", "accuracy", "run", "dataset")}
        if found.is_lopsided:
            figures["is_lopsided"] = True
        return figures | {"is_cross_validated": bool(found.threshold_fitted_on)}
