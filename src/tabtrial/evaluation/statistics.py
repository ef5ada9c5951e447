"""Tests and intervals over cross-validation folds, and odds ratios."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.proportions import Z_95

# A standard error this large, for a standardised term, means that the classes are separated.
SEPARATED_ERROR = 25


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


def regression_effects(terms: pd.DataFrame, y: np.ndarray, reference: int | None, groups: np.ndarray) -> pd.DataFrame:
    """Odds ratios of each class against `reference`; or, without one, linear coefficients. Complete rows only.

    One row for each term and class. A term that cannot be estimated has NaN.
    """
    import statsmodels.api as sm

    complete = terms.notna().all(axis=1).to_numpy()
    x, y, groups = terms.to_numpy(float)[complete], y[complete], groups[complete]
    outcomes = [None] if reference is None else sorted(set(y.tolist()) - {reference})
    found = np.full((2, terms.shape[1], len(outcomes)), np.nan)
    spread = x.std(axis=0) if len(x) else np.zeros(x.shape[1])
    if outcomes and len(x) > x.shape[1] + 1:
        design = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / np.where(spread > 0, spread, 1)])
        usable = np.abs(np.diag(np.linalg.qr(design, mode="r"))) > 1e-6
        clustered = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if len(set(groups)) < len(groups) else {}
        with warnings.catch_warnings(action="ignore"):
            try:
                if reference is None:
                    fit = sm.OLS(y, design[:, usable]).fit(**clustered)
                else:
                    codes = np.where(y == reference, 0, np.searchsorted(np.array(outcomes), y) + 1)
                    fit = sm.MNLogit(codes, design[:, usable]).fit(disp=False, maxiter=50, **clustered)
                estimates = np.array([fit.params, fit.bse]).reshape(2, usable.sum(), -1)[:, 1:]
                if reference is not None:
                    estimates[:, ~(estimates[1] < SEPARATED_ERROR)] = np.nan
                found[:, usable[1:]] = estimates / spread[usable[1:], None]
            except (np.linalg.LinAlgError, ValueError):
                pass  # Separated classes have no finite estimate.
    lines = []
    for index, term in enumerate(terms.columns):
        for outcome, (value, error) in zip(outcomes, found[:, index].T, strict=True):
            bounds = value + np.array([0, -Z_95, Z_95]) * error
            p_value = 2 * stdtr(np.inf, -abs(value / error)) if error else np.nan
            lines.append(
                [term, outcome, len(x), *(bounds if reference is None else np.exp(bounds.clip(-700, 700))), p_value]
            )
    return pd.DataFrame(lines, columns=["term", "outcome", "rows", "estimate", "low", "high", "p"])
