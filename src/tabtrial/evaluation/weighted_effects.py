"""Regressions under sampling weights, with the design's errors: the sandwich estimate, summed within units.

statsmodels' multinomial and Cox regressions take no weights.
"""

from collections.abc import Callable

import numpy as np

from tabtrial.predictor.links import softmax
from tabtrial.tasks.censoring import sums_from

MOST_NEWTON_STEPS = 50
# A smaller step changes no digit that is shown.
SMALLEST_STEP = 1e-8
# From the coefficients to each row's weighted slopes of the log likelihood, and the information matrix.
Likelihood = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def fit_weighted(likelihood: Likelihood, size: int, units: np.ndarray) -> np.ndarray:
    """The `size` coefficients, and their standard errors. Those that grow without end, as under separation, are NaN."""
    coefficients = np.zeros(size)
    for _ in range(MOST_NEWTON_STEPS):
        slopes, information = likelihood(coefficients)
        inverse = np.linalg.inv(information)
        move = inverse @ slopes.sum(axis=0)
        coefficients += move / max(1, np.abs(move).max())
        if np.abs(move).max() < SMALLEST_STEP:
            break
    distinct, unit_of = np.unique(units, return_inverse=True)
    influence = np.zeros((len(distinct), size))
    np.add.at(influence, unit_of, slopes @ inverse)
    errors = np.sqrt((influence**2).sum(axis=0) * len(distinct) / max(len(distinct) - 1, 1))
    return np.where(np.abs(move) < np.sqrt(SMALLEST_STEP), [coefficients, errors], np.nan)


def multinomial(x: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Likelihood:
    """Of each class against the class 0. The coefficients are laid out term by class, and flattened."""
    n_rows, n_terms = x.shape
    n_others = int(codes.max())
    indicators = np.eye(n_others + 1)[codes, 1:]

    def likelihood(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = x @ coefficients.reshape(n_terms, n_others)
        fitted = softmax(np.vstack([np.zeros(n_rows), scores.T]))[1:].T
        slopes = (x[:, :, None] * (indicators - fitted)[:, None]).reshape(n_rows, -1)
        expected = (x[:, :, None] * fitted[:, None]).reshape(n_rows, -1)
        own = (expected.T * weights) @ np.repeat(x, n_others, axis=1) * np.tile(np.eye(n_others), (n_terms, n_terms))
        return slopes * weights[:, None], own - (expected.T * weights) @ expected

    return likelihood


def cox(x: np.ndarray, times: np.ndarray, has_event: np.ndarray, weights: np.ndarray) -> Likelihood:
    """The partial likelihood, with Breslow's handling of ties and Binder's (1992) slopes for each row."""
    step_of = np.unique(times, return_inverse=True)[1]
    events = np.bincount(step_of, weights * has_event)

    def likelihood(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risks = weights * np.exp(x @ coefficients)
        at_risk = sums_from(np.bincount(step_of, risks))
        means = (sums_from(np.array([np.bincount(step_of, risks * term) for term in x.T])) / at_risk).T
        hazards = events / at_risk
        expected = risks * hazards.cumsum()[step_of]
        centres = (hazards[:, None] * means).cumsum(axis=0)[step_of]
        slopes = (weights * has_event)[:, None] * (x - means[step_of])
        slopes -= expected[:, None] * x - risks[:, None] * centres
        return slopes, (x.T * expected) @ x - (means.T * events) @ means

    return likelihood
