"""The threshold or the band that suits the labels best, with figures from labels that it was not fitted on."""

from typing import NamedTuple

import numpy as np

from evalfw.features.calibration.agreement import Fitted
from evalfw.features.calibration.columns import AgreementColumns
from evalfw.features.calibration.conclusion import FEWEST_OF_A_KIND
from evalfw.pieces.judges.cascade import is_within
from evalfw.stats.fitting import FOLDS, best_band, best_threshold, cross_validated
from evalfw.stats.resampling import Array


class Fit(NamedTuple):
    fitted: Fitted
    verdicts: Array
    usd_per_1000_now: float | None = None
    """Of a cascade with the band that it has."""


def fit_judge(columns: AgreementColumns, bar: float) -> Fit | None:
    """None where there are too few labels, or there is nothing to fit."""
    good = int(columns.is_good.sum())
    has_too_few = min(good, len(columns) - good) < FEWEST_OF_A_KIND or len(np.unique(columns.clusters)) < FOLDS
    if columns.is_pairwise or has_too_few:
        return None
    if band := columns.info.band:
        return _fit_band(columns, band, bar)
    return _fit_threshold(columns, bar)


def _fit_threshold(columns: AgreementColumns, bar: float) -> Fit | None:
    scores, is_good, info = columns.raw_scores, columns.is_good, columns.info
    if len(np.unique(scores)) < 3:  # With two scores, there is only one place for a threshold.
        return None
    middle = (info.low + info.high) / 2  # Not the current one, which may come from these very labels.
    verdicts = cross_validated(
        lambda rows: best_threshold(scores[rows], is_good[rows], middle),
        lambda threshold, rows: scores[rows] >= threshold,
        columns.clusters,
    )
    figures = columns.figures(verdicts)
    threshold = best_threshold(scores, is_good, info.threshold)
    return Fit(Fitted(figures, columns.conclude(figures.kappa, bar), threshold=threshold), verdicts)


def _fit_band(columns: AgreementColumns, current: tuple[float, float], bar: float) -> Fit | None:
    """Where a member gave no score, the other's stands in, as it would in a run."""
    threshold, is_good = columns.info.threshold, columns.is_good
    members = [entry.parts[:2] for entry in columns.entries]
    cheap = [parts[0].score if parts else entry.score for entry, parts in zip(columns.entries, members, strict=True)]
    has_cheap, cheap_scores = np.array([score is not None for score in cheap]), np.array(cheap, float)
    if has_cheap.sum() < FOLDS:
        return None
    dear_scores = np.array([parts[-1].score if parts else None for parts in members], float)
    dear_passes = np.where(np.isnan(dear_scores), cheap_scores, dear_scores) >= threshold
    cheap_prices = np.array([parts[0].price_usd if parts else 0 for parts in members], float)
    dear_prices = np.array([parts[-1].price_usd if parts else 0 for parts in members], float)

    def fit(rows: Array) -> tuple[float, float]:
        rows = rows & has_cheap if np.any(rows & has_cheap) else has_cheap
        return best_band(cheap_scores[rows], dear_passes[rows], is_good[rows], threshold)

    def sends(band: tuple[float, float], rows: Array) -> Array:
        return np.array([is_within(cheap[row], band) for row in np.flatnonzero(rows)])

    everything = np.ones(len(columns), bool)
    is_sent = cross_validated(fit, sends, columns.clusters)
    verdicts = np.where(is_sent, dear_passes, cheap_scores >= threshold)
    figures = columns.figures(verdicts)._replace(usd_per_1000=_per_1000(cheap_prices + is_sent * dear_prices))
    fitted = Fitted(
        figures,
        columns.conclude(figures.kappa, bar),
        band=fit(everything),
        escalated=columns.share(is_sent),
        dear_alone=columns.figures(dear_passes)._replace(usd_per_1000=_per_1000(dear_prices)),
    )
    return Fit(fitted, verdicts, _per_1000(cheap_prices + sends(current, everything) * dear_prices))


def _per_1000(prices: Array) -> float | None:
    mean = float(prices.mean())
    return None if np.isnan(mean) else 1000 * mean
