"""Prediction intervals from out-of-fold errors: wider among the predictions whose errors are larger."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tabtrial.predictor.intervals import Interval
from tabtrial.privacy import merged_bins
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import conformal_shares, effective_size

# The share of further rows that a prediction interval should hold.
INTERVAL_COVERAGE = 0.9
# Fewer rows say too little about the size of their largest errors.
FEWEST_BAND_ROWS = 30
# With more rows, bands become both larger and more: one for each so many of the rows' root.
ROOT_ROWS_A_BAND = 4
MOST_BANDS = 20
# A needless curve only makes widths a little noisy, so modest evidence of unequal errors is enough.
UNEQUAL_ERRORS_LEVEL = 0.1
# No band's interval is narrower than this share of the constant one, even if all its rows were predicted exactly.
NARROWEST_SHARE = 1e-3
# The widths' trend is followed for so many times the span of the bands.
FOLLOWED_SPANS = 100


def fit_interval(outcomes: Outcomes, predictions: np.ndarray, lowest: float | None, must_rise: bool) -> Interval:
    """Normalised conformal prediction. With `must_rise`, neither bound ever falls as the prediction rises."""
    errors = np.abs(outcomes.values - predictions)
    weights = outcomes.weights
    overall = _conformal_quantile(errors, weights)
    bands = prediction_bands(outcomes, predictions, _band_count(weights))
    if not overall or not _are_unequal(errors, bands):
        return Interval.constant(overall, lowest)

    knots = np.array([predictions[rows].mean() for rows in bands])
    radii = np.array([_conformal_quantile(errors[rows], weights[rows]) for rows in bands])
    knots, radii = _extended(knots, np.maximum(radii, NARROWEST_SHARE * overall))
    radii *= _conformal_quantile(errors / np.interp(predictions, knots, radii), weights)
    interval = Interval(knots, radii, radii, lowest)
    return _rising(interval) if must_rise else interval


def prediction_bands(outcomes: Outcomes, predictions: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows' positions in up to `count` bands, from the lowest predictions up. Equal predictions share a band."""
    codes = (_ranks(predictions) * count).astype(int)
    return merged_bins([np.flatnonzero(codes == code) for code in np.unique(codes)], outcomes.subjects)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1."""
    return np.asarray((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def _band_count(weights: np.ndarray) -> int:
    n_rows = effective_size(weights)
    wanted = max(round(n_rows**0.5 / ROOT_ROWS_A_BAND), 2)
    return int(min(wanted, n_rows // FEWEST_BAND_ROWS, MOST_BANDS))


def _conformal_quantile(errors: np.ndarray, weights: np.ndarray) -> float:
    """The error that a further row stays within, with the stated probability. That row counts among the others."""
    order = np.argsort(errors)
    place = np.searchsorted(conformal_shares(weights[order]), INTERVAL_COVERAGE)
    return float(errors[order[min(int(place), len(errors) - 1)]])


def _are_unequal(errors: np.ndarray, bands: list[np.ndarray]) -> bool:
    """Kruskal and Wallis's test, without the second that importing scipy.stats takes."""
    ranks = _ranks(errors)
    if len(bands) < 2 or not ranks.var():
        return False
    between = sum(len(rows) * (ranks[rows].mean() - 0.5) ** 2 for rows in bands)
    return bool(chdtrc(len(bands) - 1, between / ranks.var(ddof=1)) < UNEQUAL_ERRORS_LEVEL)


def _extended(knots: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a far knot at each end. Intervals go on widening at the end where they are wider, and never narrow."""
    reach = FOLLOWED_SPANS * (knots[-1] - knots[0])
    growth = FOLLOWED_SPANS * (radii[-1] - radii[0])
    return (
        np.concatenate([[knots[0] - reach], knots, [knots[-1] + reach]]),
        np.concatenate([[radii[0] + max(-growth, 0)], radii, [radii[-1] + max(growth, 0)]]),
    )


def _rising(interval: Interval) -> Interval:
    """Widened wherever a bound would fall."""
    lower = interval.knots - interval.below
    upper = interval.knots + interval.above
    # The far knots give way instead, or they would widen every interval to their own.
    lower[-1] = max(lower[-2:])
    upper[0] = min(upper[:2])
    lower = np.minimum.accumulate(lower[::-1])[::-1]
    upper = np.maximum.accumulate(upper)
    return dataclasses.replace(interval, below=interval.knots - lower, above=upper - interval.knots)
