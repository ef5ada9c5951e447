"""Tests and intervals over cross-validation folds."""

import numpy as np
from scipy.special import stdtr, stdtrit

from tabtrial.evaluation.intervals import Estimate


def corrected_error(scores: np.ndarray, n_folds: int) -> float:
    """The standard error of a mean over overlapping folds, as corrected by Nadeau and Bengio."""
    # In this unit, the squares of a huge target's errors do not overflow.
    unit = np.abs(scores).max(initial=0) or 1
    return float(unit * np.sqrt((1 / len(scores) + 1 / (n_folds - 1)) * (scores / unit).var(ddof=1)))


def fold_estimate(scores: np.ndarray, n_folds: int) -> Estimate:
    radius = float(stdtrit(len(scores) - 1, 0.975)) * corrected_error(scores, n_folds)
    return Estimate(float(scores.mean()), float(scores.mean() - radius), float(scores.mean() + radius))


def corrected_p_value(differences: np.ndarray, n_folds: int) -> float:
    error = corrected_error(differences, n_folds)
    if not error:
        return float(not differences.any())
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error))


def holm(p_values: list[float]) -> list[float]:
    from statsmodels.stats.multitest import multipletests

    return list(multipletests(p_values, method="holm")[1].tolist()) if p_values else []
