"""Tests and intervals over cross-validation folds."""

import numpy as np
from scipy.special import stdtr, stdtrit

from tabtrial.evaluation.intervals import Estimate
from tabtrial.notation import ROUNDING_ERROR


def corrected_error(scores: np.ndarray, n_folds: int) -> float:
    """The standard error of a mean over overlapping folds, as corrected by Nadeau and Bengio."""
    # In this unit, the squares of a huge target's errors do not overflow.
    unit = np.abs(scores).max(initial=0) or 1
    variance = (scores / unit).var(ddof=1)
    # Folds share training rows, so more of them never take the error below the ratio of test to training rows.
    inflation = 1 / len(scores) + 1 / (n_folds - 1)
    return float(unit * np.sqrt(inflation * variance))


def fold_estimate(scores: np.ndarray, n_folds: int) -> Estimate:
    """The mean of the folds' scores, with its corrected 95% interval. `n_folds` counts those of one repeat."""
    mean = float(scores.mean())
    radius = float(stdtrit(len(scores) - 1, 0.975)) * corrected_error(scores, n_folds)
    return Estimate(mean, mean - radius, mean + radius)


def corrected_p_value(differences: np.ndarray, n_folds: int) -> float:
    """The two-sided p-value of a paired t-test on two models' differences in each fold, with the corrected error."""
    if len(differences) < 2 or not differences.any():
        return 1.0
    error = corrected_error(differences, n_folds)
    if error <= ROUNDING_ERROR * np.abs(differences).max():
        # A count of right answers can differ by the same step in every fold. With no spread, only the signs are left.
        return float(2 * 0.5 ** min(len(differences), n_folds))
    t = abs(differences.mean()) / error
    return float(2 * stdtr(len(differences) - 1, -t))


def holm(p_values: list[float]) -> list[float]:
    """The p-values, raised so that they bound the chance of any false finding among them."""
    from statsmodels.stats.multitest import multipletests

    if not p_values:
        return []
    return list(multipletests(p_values, method="holm")[1].tolist())
