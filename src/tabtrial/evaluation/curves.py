"""Curves on fixed grids or in bins, so that none reveals a subject."""

from typing import Any

import numpy as np

from tabtrial.data.privacy import FEWEST_SUMMARISED_SUBJECTS, merged_bins
from tabtrial.evaluation.metrics import Scorer, ranked_counts
from tabtrial.predictor.model import Target

GRID = np.linspace(0, 1, 101)
# There are no more colours.
MOST_DRAWN_CLASSES = 10


def drawn_classes(target: Target, y: np.ndarray) -> list[int]:
    """The positive class, or the commonest classes, where the rows hold both it and others."""
    counts = np.bincount(y, minlength=target.size)
    common = sorted(np.argsort(-counts, kind="stable")[:MOST_DRAWN_CLASSES].tolist())
    return [label for label in ([target.positive] if target.task == "binary" else common) if 0 < counts[label] < len(y)]


def roc_and_precision(is_event: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """The true positive rate at each false positive rate of the grid, and the precision at each recall."""
    events, others = (counts[0] for counts in ranked_counts(is_event, score, np.ones((1, len(score)))))
    recall, false_rate = np.append(0, events / events[-1]), np.append(0, others / others[-1])
    precision = (events / (events + others))[np.searchsorted(recall[1:], np.maximum(GRID, 1e-9) - 1e-12)]
    return {
        "auc": round(float(np.trapezoid(recall, false_rate)), 4),
        "fpr": [0.0, *GRID.round(2).tolist()],
        "tpr": [0.0, *np.interp(GRID, false_rate, recall).round(4).tolist()],
        "precision": precision.round(4).tolist(),
    }


def equal_bins(values: np.ndarray, subjects: np.ndarray, most: int, fewest_rows: int) -> list[np.ndarray]:
    """Row positions in bins of equal size, from the lowest values up. A bin of too few subjects joins the next."""
    count = min(most, len(values) // fewest_rows)
    return merged_bins(np.array_split(np.argsort(values, kind="stable"), count), subjects) if count else []


def histogram(values: np.ndarray, subjects: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The rows between each pair of edges. Bars of too few subjects share their rows evenly with their neighbours."""
    places = np.searchsorted(edges[1:-1], values, "right")
    heights = np.zeros(len(edges) - 1)
    for rows in merged_bins([np.flatnonzero(places == place) for place in range(len(heights))], subjects):
        span = slice(places[rows].min(), places[rows].max() + 1)
        heights[span] = len(rows) / (span.stop - span.start)
    return heights


def residual_bands(y: np.ndarray, predictions: np.ndarray, subjects: np.ndarray) -> dict[str, list[float]]:
    """The mean and spread of the residuals, in bins of the prediction."""
    bins = equal_bins(predictions, subjects, 15, 2 * FEWEST_SUMMARISED_SUBJECTS)
    residuals = y - predictions
    return {
        "prediction": [float(predictions[rows].mean()) for rows in bins],
        "mean": [float(residuals[rows].mean()) for rows in bins],
        "deviation": [float(residuals[rows].std(ddof=1)) for rows in bins],
    }


def trial_curve(scorer: Scorer) -> dict[str, Any]:
    """What a trial logs: one-vs-rest ROC curves by class label, or bands of residuals."""
    target, y, outputs = scorer.target, scorer.y, scorer.outputs
    if not target.classes:
        return {"residuals": residual_bands(y, outputs[0], scorer.row_subjects)}
    curves = {str(target.classes[c]): roc_and_precision(y == c, outputs[c]) for c in drawn_classes(target, y)}
    return {"roc": {label: {key: curve[key] for key in ("auc", "fpr", "tpr")} for label, curve in curves.items()}}


def calibration_bins(is_event: np.ndarray, risk: np.ndarray, subjects: np.ndarray) -> list[tuple[float, int, int]]:
    """Each bin's mean risk, events and rows."""
    bins = equal_bins(risk, subjects, 10, 15)
    return [(float(risk[rows].mean()), int(is_event[rows].sum()), len(rows)) for rows in bins]


def calibration_line(is_event: np.ndarray, risk: np.ndarray) -> dict[str, tuple[float, float]]:
    """The slope of the outcome on the log odds, and the intercept with that slope held at 1; each with its error."""
    log_odds = np.log(risk / (1 - risk))
    ones = np.ones((len(risk), 1))
    line = {"intercept": _last_coefficient(ones, log_odds, is_event)}
    overlap = (
        log_odds[is_event].min() < log_odds[~is_event].max() and log_odds[~is_event].min() < log_odds[is_event].max()
    )
    if overlap:
        line["slope"] = _last_coefficient(np.column_stack([ones, log_odds]), 0 * log_odds, is_event)
    return line


def _last_coefficient(x: np.ndarray, offset: np.ndarray, is_event: np.ndarray) -> tuple[float, float]:
    coefficients = np.zeros(x.shape[1])
    for _ in range(100):
        p = 0.5 + 0.5 * np.tanh((x @ coefficients + offset) / 2)
        covariance = np.linalg.pinv((x.T * p * (1 - p)) @ x)
        move = covariance @ (x.T @ (is_event - p))
        coefficients += move / max(1, np.abs(move).max())
        if np.abs(move).max() < 1e-8:
            break
    return float(coefficients[-1]), float(np.sqrt(covariance[-1, -1]))


def net_benefit(is_event: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """The decision curve, at the grid's thresholds strictly between 0 and 1."""
    thresholds = GRID[1:-1]
    caught, alarms = (
        len(risks) - np.searchsorted(np.sort(risks), thresholds) for risks in (risk[is_event], risk[~is_event])
    )
    return np.asarray((caught - alarms * thresholds / (1 - thresholds)) / len(risk))
