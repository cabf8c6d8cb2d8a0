"""The threshold or the band that suits the labels best, with figures from labels that it was not fitted on."""

from typing import Any, NamedTuple

import numpy as np

from evalfw.calibration.conclusion import FEWEST_OF_A_KIND
from evalfw.calibration.pairs import Pairs
from evalfw.pieces.judges.cascade import is_within
from evalfw.stats.fitting import FOLDS, best_band, best_threshold, cross_validated
from evalfw.stats.resampling import Array


class Fit(NamedTuple):
    figures: dict[str, Any]
    verdicts: Array
    in_use: dict[str, Any]
    """What was found on the way of the judge as it stands."""


def fit_judge(pairs: Pairs) -> Fit | None:
    """None where there are too few labels, or there is nothing to fit."""
    good = int(pairs.is_good.sum())
    if pairs.is_pairwise or min(good, len(pairs) - good) < FEWEST_OF_A_KIND or len(np.unique(pairs.clusters)) < FOLDS:
        return None
    return _fit_band(pairs) if pairs.grading.band else _fit_threshold(pairs)


def _fit_threshold(pairs: Pairs) -> Fit | None:
    scores, is_good, current = pairs.raw_scores, pairs.is_good, pairs.grading.threshold
    if len(np.unique(scores)) < 3:
        return None
    middle = (pairs.grading.low + pairs.grading.high) / 2  # Not the current one, which may come from these very labels.
    verdicts = cross_validated(
        lambda rows: best_threshold(scores[rows], is_good[rows], middle),
        lambda threshold, rows: scores[rows] >= threshold,
        pairs.clusters,
    )
    return Fit({"threshold": best_threshold(scores, is_good, current), **pairs.figures(verdicts)}, verdicts, {})


def _fit_band(pairs: Pairs) -> Fit | None:
    """Where a member gave no score, the other's stands in, as it would in a run."""
    threshold, is_good = pairs.grading.threshold, pairs.is_good
    members = [entry.parts[:2] for entry in pairs.entries]
    cheap = [parts[0].score if parts else entry.score for entry, parts in zip(pairs.entries, members, strict=True)]
    has_cheap, cheap_scores = np.array([score is not None for score in cheap]), np.array(cheap, float)
    dear_scores = np.array([parts[-1].score if parts else None for parts in members], float)
    dear_passes = np.where(np.isnan(dear_scores), cheap_scores, dear_scores) >= threshold
    prices = np.array([[parts[n].price_usd if parts else 0 for n in (0, -1)] for parts in members], float)
    if has_cheap.sum() < FOLDS:
        return None

    def fit(rows: Array) -> tuple[float, float]:
        rows = rows & has_cheap if np.any(rows & has_cheap) else has_cheap
        return best_band(cheap_scores[rows], dear_passes[rows], is_good[rows], threshold)

    def sends(band: tuple[float, float], rows: Array) -> Array:
        return np.array([is_within(cheap[row], band) for row in np.flatnonzero(rows)])

    def cost(of_each: Array) -> dict[str, float]:
        return {} if np.isnan(mean := of_each.mean()) else {"usd_per_1000": 1000 * float(mean)}

    is_sent, everything = cross_validated(fit, sends, pairs.clusters), np.ones(len(pairs), bool)
    verdicts = np.where(is_sent, dear_passes, cheap_scores >= threshold)
    figures: dict[str, Any] = {"band": fit(everything), **pairs.figures(verdicts), "escalated": pairs.share(is_sent)}
    figures |= cost(prices[:, 0] + is_sent * prices[:, 1])
    figures["dear_alone"] = pairs.figures(dear_passes) | cost(prices[:, 1])
    is_sent_now = sends(pairs.grading.band or (0, 0), everything)
    return Fit(figures, verdicts, cost(prices[:, 0] + is_sent_now * prices[:, 1]))
