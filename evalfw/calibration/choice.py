"""Names the cheapest of several judges that is shown to be about as good as the best."""

import math
from typing import Any, NamedTuple

import numpy as np

from evalfw.calibration.pairs import Pairs
from evalfw.stats.agreement import kappa_difference
from evalfw.stats.means import Estimate
from evalfw.stats.resampling import resample
from evalfw.store.grading import FEWEST_LABELS

MARGIN = 0.05
_ONE_IS_RIGHT = [(truth, 1 - truth, truth) for truth in (0, 1)] + [(1 - truth, truth, truth) for truth in (0, 1)]


class Candidate(NamedTuple):
    job: int
    judge: str
    agreement: dict[str, Any]
    pairs: Pairs

    @property
    def usd(self) -> float:
        """An unknown price is taken as the highest."""
        return float(self.agreement.get("usd_per_1000", math.inf))


def choose(candidates: list[Candidate]) -> dict[str, Any]:
    ranked = sorted(candidates, key=lambda each: (-each.agreement["kappa"]["value"], each.usd))
    best = ranked[0]
    truths = {
        (entry.case_id, truth)
        for each in ranked
        for entry, truth in zip(each.pairs.entries, each.pairs.truths, strict=True)
    }
    if len(truths) > len(dict(truths)):
        return {"labels_differ": True}
    rows = [{"job": each.job, "judge": each.judge, "behind_best": _behind(each, best)} for each in ranked[1:]]
    rows.insert(0, {"job": best.job, "judge": best.judge})
    close = [best, *(each for each, row in zip(ranked[1:], rows[1:], strict=True) if _reaches(row, "low"))]
    chosen = min(close, key=lambda each: each.usd)
    undecided = [
        each.job for each, row in zip(ranked, rows, strict=True) if each.usd < chosen.usd and _reaches(row, "high")
    ]
    found: dict[str, Any] = {"ranking": rows, "margin": MARGIN, "undecided": undecided}
    if len(best.pairs) >= FEWEST_LABELS and not (undecided and chosen is best):
        found["chosen"] = {"job": chosen.job, "judge": chosen.judge}
    return found


def _reaches(row: dict[str, Any], end: str) -> bool:
    return bool(row.get("behind_best")) and row["behind_best"][end] >= -MARGIN


def _behind(one: Candidate, best: Candidate) -> Estimate | None:
    """On the outputs that both scored."""
    theirs = dict(zip((entry.case_id for entry in best.pairs.entries), best.pairs.verdicts, strict=True))
    pairs, is_shared = one.pairs, np.array([entry.case_id in theirs for entry in one.pairs.entries])
    their_verdicts = np.array([theirs[each.case_id] for each in pairs.entries if each.case_id in theirs])
    columns = [pairs.verdicts[is_shared], their_verdicts, pairs.truths[is_shared]]
    return resample(kappa_difference, columns, pairs.clusters[is_shared], _ONE_IS_RIGHT)
