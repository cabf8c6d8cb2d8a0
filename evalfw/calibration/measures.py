"""How well a judge agrees with people, and how well people agree with each other."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from evalfw.calibration.conclusion import conclude
from evalfw.calibration.fits import fit_judge
from evalfw.calibration.pairs import CORNERS, Pairs
from evalfw.calibration.sheet import Sheet
from evalfw.pieces.judges.pairwise import WINNERS
from evalfw.stats import agreement
from evalfw.stats.means import mean_of
from evalfw.stats.resampling import Array, Statistic, resample

Figures = dict[str, Any]


def measure_agreement(sheet: Sheet, pairs: Pairs, bar: float, fits: bool) -> Figures:
    """Among `pairs.verdicts`, those of the outputs that fitted the threshold in use become cross-validated ones."""
    found: Figures = {"labels": len(pairs), "split": len(pairs.everyone) - len(pairs) or None}
    if not pairs:
        return _present(found | conclude(None, pairs.truths, bar))
    if fit := fit_judge(pairs) if fits else None:
        found["fitted"] = fit.figures | conclude(fit.figures["kappa"], pairs.truths, bar)
    fitted_on = pairs.grading.fitted_on
    seen = [row for row, entry in enumerate(pairs.entries) if entry.key in fitted_on]
    if (fits or pairs.grading.band is None) and (
        refit := fit_judge(Pairs(pairs.grading, [pairs.entries[row] for row in seen]))
    ):
        pairs.verdicts[seen], found["is_cross_validated"] = refit.verdicts, True
    found |= pairs.figures(pairs.verdicts)
    kinds, counts = np.unique(pairs.truths, return_counts=True)
    found["commonest_answer"] = pairs.share(pairs.truths == kinds[counts.argmax()])
    found |= _of_orders(pairs) if pairs.is_pairwise else _of_passes(pairs) | _on_the_scale(pairs)
    found |= {"people": _among_people(pairs), "disagreements": sheet.disagreements()}
    prices = [entry.price_usd for entry in pairs.entries]
    if None not in prices and pairs.grading.kind != "cascade":
        found["usd_per_1000"] = 1000 * float(np.mean(np.array(prices)))
    return _present(found | (fit.in_use if fit else {}) | conclude(found["kappa"], pairs.truths, bar))


def _of_passes(pairs: Pairs) -> Figures:
    return {
        "good_passed": pairs.share(pairs.verdicts, pairs.is_good),
        "bad_caught": pairs.share(~pairs.verdicts, ~pairs.is_good),
        "auc": resample(agreement.auc, [pairs.scores, pairs.is_good], pairs.clusters, CORNERS),
        "confusion": _confusion(pairs.verdicts, pairs.is_good, {"fail": 0, "pass": 1}),
    }


def _on_the_scale(pairs: Pairs) -> Figures:
    def between(statistic: Statistic, scores: Array, labels: Array) -> Any:
        return resample(statistic, [scores, labels], pairs.clusters, CORNERS)

    found: Figures = {"spearman": between(agreement.spearman, pairs.scores, pairs.labels)}
    if None in pairs.label_bounds:
        return found | {"alpha": between(agreement.ordinal_alpha, pairs.verdicts, pairs.is_good)}
    if pairs.label_bounds != {(pairs.grading.low, pairs.grading.high)}:  # Levels of two scales cannot be equal.
        return found | {"weighted_kappa": between(agreement.weighted_kappa, pairs.scores, pairs.labels)}
    rounded = pairs.to_levels(pairs.scores), pairs.to_levels(pairs.labels)
    found["weighted_kappa"] = between(agreement.weighted_kappa, *rounded)
    found["alpha"] = between(agreement.ordinal_alpha, *rounded)
    if pairs.levels:
        found["scale_kappa"] = between(agreement.kappa, *rounded)
    if len(pairs.levels) > 2:
        found["scale_confusion"] = _confusion(*rounded, pairs.levels)
    return found


def _of_orders(pairs: Pairs) -> Figures:
    """A pair with an empty output was decided with no call, and the same in both orders."""
    right = [
        np.mean([score == label for score in [part.score for part in entry.parts[:2]] or [entry.score]])
        for entry, label in zip(pairs.entries, pairs.labels, strict=True)
    ]
    confusion = _confusion(pairs.verdicts, pairs.labels, WINNERS)
    return {
        "order_accuracy": pairs.share(np.array(right)) if pairs.grading.kind == "pairwise" else None,
        "confusion": confusion,
    }


def _among_people(pairs: Pairs) -> Figures | None:
    """Two people count only if they share many outputs: one who breaks ties sees only the hard ones."""
    shared = defaultdict(list)
    for entry, opinions in pairs.everyone:
        for (one, first), (other, second) in combinations(sorted(opinions.by.items()), 2):
            said = (first.share, second.share) if pairs.is_pairwise else (first.passed, second.passed)
            shared[one, other].append((*said, entry.cluster))
    if not shared:
        return None
    most = max(map(len, shared.values()))
    counted = {people: rows for people, rows in shared.items() if 2 * len(rows) >= most}
    firsts, seconds, clusters = np.array([row for rows in counted.values() for row in rows], float).T
    return _present(
        {
            "who": sorted({person for people in counted for person in people}),
            "pairs": len(firsts),
            "accuracy": mean_of((firsts == seconds).tolist(), clusters.astype(int).tolist()),
            "kappa": resample(agreement.kappa, [firsts, seconds], clusters, CORNERS),
        }
    )


def _confusion(judged: Array, said: Array, levels: dict[str, float]) -> Figures:
    """A row for each of people's answers, and a column for each of the judge's."""
    names = {level: name for name, level in levels.items()}
    counts = [[int(np.sum((said == row) & (judged == column))) for column in names] for row in names]
    return {"levels": list(names.values()), "counts": counts}


def _present(figures: Figures) -> Figures:
    return {name: value for name, value in figures.items() if value is not None}
