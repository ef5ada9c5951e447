"""Curves on fixed grids or in bins, so that none reveals a subject."""

from typing import Any

import numpy as np

from tabtrial.privacy import FEWEST_SUMMARISED_SUBJECTS, are_enough, merged_bins
from tabtrial.tasks.censoring import sums_from
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import mean_and_spread

GRID = np.linspace(0, 1, 101)
MOST_RESIDUAL_BINS = 15
MOST_CALIBRATION_BINS = 10
# In fewer rows, the observed share is mostly noise.
FEWEST_CALIBRATION_ROWS = 15
MOST_NEWTON_STEPS = 100


def ranked_counts(is_event: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the events and of the others at or above each distinct score, from the highest down.

    `weights` is laid out sample by row, and so are the results.
    """
    order = np.argsort(-score)
    ends = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)
    ordered = weights.take(order, axis=1)
    events = (ordered * is_event[order]).cumsum(axis=1).take(ends, axis=1)
    others = (ordered * ~is_event[order]).cumsum(axis=1).take(ends, axis=1)
    return events, others


def area_under_roc(events: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each sample of what `ranked_counts` gave, the chance that an event outranks another row; NaN without both."""
    # An event tied with another row wins half of that pair.
    pairs_won = (np.diff(others, prepend=0) * (events - np.diff(events, prepend=0) / 2)).sum(axis=1)
    pairs = events[:, -1] * others[:, -1]
    return np.divide(pairs_won, pairs, out=np.full(len(pairs), np.nan), where=pairs > 0)


def roc_and_precision(is_event: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> dict[str, Any]:
    """The true positive rate at each false positive rate of the grid, and the precision at each recall."""
    weights = np.ones(len(score)) if weights is None else weights
    (events,), (others,) = ranked_counts(is_event, score, weights[None])
    recall = np.append(0, events / events[-1])
    false_rate = np.append(0, others / others[-1])
    first_reaching = np.searchsorted(recall[1:], np.maximum(GRID, 1e-9) - 1e-12)
    precision = (events / (events + others))[first_reaching]
    return {
        "auc": round(float(np.trapezoid(recall, false_rate)), 4),
        "fpr": [0.0, *GRID.round(2).tolist()],
        "tpr": [0.0, *np.interp(GRID, false_rate, recall).round(4).tolist()],
        "precision": precision.round(4).tolist(),
    }


def equal_bins(values: np.ndarray, subjects: np.ndarray, most: int, fewest_rows: int) -> list[np.ndarray]:
    """Row positions in bins of equal size, from the lowest values up. A bin of too few subjects joins the next."""
    count = min(most, len(values) // fewest_rows)
    if not count:
        return []
    return merged_bins(np.array_split(np.argsort(values, kind="stable"), count), subjects)


def histogram(
    values: np.ndarray, subjects: np.ndarray, edges: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The rows, or their weight, between each pair of edges. Bars of too few subjects share with their neighbours."""
    weights = np.ones(len(values)) if weights is None else weights
    places = np.searchsorted(edges[1:-1], values, "right")
    heights = np.zeros(len(edges) - 1)
    for rows in merged_bins([np.flatnonzero(places == place) for place in range(len(heights))], subjects):
        span = slice(places[rows].min(), places[rows].max() + 1)
        heights[span] = weights[rows].sum() / (span.stop - span.start)
    return heights


def residual_bands(outcomes: Outcomes, predictions: np.ndarray) -> dict[str, list[float]]:
    """The mean and spread of the residuals, in bins of the prediction."""
    bins = equal_bins(predictions, outcomes.subjects, MOST_RESIDUAL_BINS, 2 * FEWEST_SUMMARISED_SUBJECTS)
    residuals = outcomes.values - predictions
    bands: dict[str, list[float]] = {"prediction": [], "mean": [], "deviation": []}
    for rows in bins:
        mean, spread = mean_and_spread(residuals[rows], outcomes.weights[rows])
        bands["prediction"].append(float(np.average(predictions[rows], weights=outcomes.weights[rows])))
        bands["mean"].append(mean)
        bands["deviation"].append(spread * (len(rows) / (len(rows) - 1)) ** 0.5)
    return bands


def calibration_bins(risk: np.ndarray, subjects: np.ndarray) -> list[np.ndarray]:
    """The row positions behind each point of a calibration curve."""
    return equal_bins(risk, subjects, MOST_CALIBRATION_BINS, FEWEST_CALIBRATION_ROWS)


def calibration_tenths(risk: np.ndarray, subjects: np.ndarray) -> list[np.ndarray]:
    """As `calibration_bins`, for one of several classes. Bins of equal size would nearly all lie at a risk of zero."""
    places = np.minimum((risk * MOST_CALIBRATION_BINS).astype(int), MOST_CALIBRATION_BINS - 1)
    bins = [np.flatnonzero(places == place) for place in range(MOST_CALIBRATION_BINS)]
    return merged_bins(bins, subjects, FEWEST_CALIBRATION_ROWS)


def can_be_drawn(is_event: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether enough subjects had the event, and enough did not. The curve of a very few would show their own ranks."""
    return are_enough(subjects[is_event]) and are_enough(subjects[~is_event])


def calibration_line(
    is_event: np.ndarray, risk: np.ndarray, weights: np.ndarray | None = None, units: np.ndarray | None = None
) -> dict[str, tuple[float, float]]:
    """The slope of the outcome on the log odds, and the intercept with that slope held at 1; each with its error.

    `units` numbers the groups of rows that are independent, from 0.
    """
    weights = np.ones(len(risk)) if weights is None else weights
    units = np.arange(len(risk)) if units is None else units
    log_odds = np.log(risk / (1 - risk))
    ones = np.ones((len(risk), 1))
    line = {"intercept": _last_coefficient(ones, log_odds, is_event, weights, units)}
    of_events = log_odds[is_event]
    of_others = log_odds[~is_event]
    # Where the two do not overlap, the slope is infinite.
    if of_events.min() < of_others.max() and of_others.min() < of_events.max():
        x = np.column_stack([ones, log_odds])
        line["slope"] = _last_coefficient(x, np.zeros(len(risk)), is_event, weights, units)
    return line


def _last_coefficient(
    x: np.ndarray, offset: np.ndarray, is_event: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> tuple[float, float]:
    """A logistic regression's last coefficient, and its standard error."""
    coefficients = np.zeros(x.shape[1])
    for _ in range(MOST_NEWTON_STEPS):
        fitted = 0.5 + 0.5 * np.tanh((x @ coefficients + offset) / 2)
        covariance = np.linalg.pinv((x.T * weights * fitted * (1 - fitted)) @ x)
        move = covariance @ (x.T @ (weights * (is_event - fitted)))
        coefficients += move / max(1, np.abs(move).max())
        if np.abs(move).max() < 1e-8:
            break
    influence = covariance[-1] @ (x.T * weights * (is_event - fitted))
    # Weights are no counts, so with them the error is the sandwich estimate.
    variance = influence @ influence if (weights != 1).any() else covariance[-1, -1]
    of_groups = np.bincount(units, influence)
    if 1 < len(of_groups) < len(units):
        # A few groups can agree by chance, so they never make the error smaller than the rows' own.
        variance = max(variance, len(of_groups) * of_groups.var(ddof=1))
    return float(coefficients[-1]), float(np.sqrt(variance))


def net_benefit(is_event: np.ndarray, risk: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The decision curve, at the grid's thresholds strictly between 0 and 1."""
    thresholds = GRID[1:-1]
    shares = np.full(len(risk), 1 / len(risk)) if weights is None else weights / weights.sum()
    n_reached = np.searchsorted(thresholds, risk, "right")

    def reaching(rows: np.ndarray) -> np.ndarray:
        return sums_from(np.bincount(n_reached[rows], shares[rows], len(thresholds) + 1))[1:]

    return np.asarray(reaching(is_event) - reaching(~is_event) * thresholds / (1 - thresholds))
