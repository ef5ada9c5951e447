"""Whether a model's predictions have moved, judged by their means.

The reference comes from out-of-fold outputs. Each of those is one fold model's, so they are more spread than the served
mean of all fold models, and a test of the whole distribution would raise false alarms. Their mean is the same, though,
and their wider spread only makes a test of the mean cautious.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from tabtrial.data.drift import POWER, TOO_FEW
from tabtrial.predictor.target import Reply
from tabtrial.privacy import are_enough
from tabtrial.tasks.weighting import mean_and_spread

# For each output column: its "mean", its "spread" (standard deviation), and the mean's standard "error".
OutputReference = dict[str, dict[str, float]]

# How often the predictions for rows like the training rows are said to have drifted.
FALSE_ALARM_RATE = 0.01
# Cohen's limits of a small and a medium difference, in standard deviations.
MODERATE = 0.2
LARGE = 0.5
# These only follow from the prediction.
DERIVED_COLUMNS = ["lower", "upper", "decision"]


def summarise_outputs(
    reply: Reply, outputs: np.ndarray, subjects: np.ndarray, weights: np.ndarray | None = None
) -> OutputReference:
    """A summary of each column of the reply that holds a quantity, in the population. Empty for too few subjects."""
    if not are_enough(subjects):
        return {}
    table = reply.table(outputs, pd.RangeIndex(len(subjects))).drop(columns=DERIVED_COLUMNS, errors="ignore")
    if reply.target.classes:
        table = table.drop(columns="prediction")
    codes = np.unique(subjects, return_inverse=True)[1]
    weights = np.ones(len(subjects)) if weights is None else weights
    return {str(name): _summary(values.to_numpy(float), codes, weights) for name, values in table.items()}


def output_drift(reference: OutputReference, now: OutputReference, n_subjects: int) -> dict[str, dict[str, Any]]:
    """For each output: its mean "before" and "now", the "shift" in standard deviations, and the "drift"."""
    level = FALSE_ALARM_RATE / len(now)
    return {name: _compared(reference[name], found, n_subjects, level) for name, found in now.items()}


def _summary(values: np.ndarray, subjects: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    mean, spread = mean_and_spread(values, weights)
    # A subject's rows are alike, so their deviations are added before they are squared.
    totals = np.bincount(subjects, weights * (values - mean))
    error = np.sqrt(len(totals) * totals.var(ddof=1)) / weights.sum()
    return {"mean": mean, "spread": spread, "error": float(error)}


def _compared(before: dict[str, float], now: dict[str, float], n_subjects: int, level: float) -> dict[str, Any]:
    # A small batch may hold none of the few high risks, and would then seem surer of its mean than it is.
    error = np.hypot(before["error"], max(now["error"], before["spread"] / np.sqrt(n_subjects)))
    difference = now["mean"] - before["mean"]
    spread = before["spread"] or now["spread"]
    found = {"before": before["mean"], "now": now["mean"], "shift": 0.0, "drift": "none"}
    if not spread or not error:
        return found
    found["shift"] = difference / spread
    is_proven = 2 * stdtr(n_subjects - 1, -abs(difference) / error) < level
    if is_proven and abs(difference) >= MODERATE * spread:
        found["drift"] = "large" if abs(difference) >= LARGE * spread else "moderate"
    elif (ndtri(1 - level / 2) + ndtri(POWER)) * error > spread:
        found["drift"] = TOO_FEW
    return found
