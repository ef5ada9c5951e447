"""Linear models in the `Dense` form: scikit-learn's, and those with bound signs or a logarithmic link."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabtrial.families.base import Fitted, Rows
from tabtrial.families.support.descending import minimise
from tabtrial.predictor.hazards import bounded_exp
from tabtrial.predictor.links import logistic
from tabtrial.predictor.parts import Dense

# From rows' scores and outcomes: each one's loss, and its slope in the score.
Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def fitted_linear(model: Any) -> Fitted:
    """A fitted linear classifier or regressor, as a network of one layer."""
    weights = np.atleast_2d(model.coef_).copy()
    bias = np.atleast_1d(model.intercept_).copy()
    scores = getattr(model, "decision_function", model.predict)
    return Fitted(Dense([weights], [bias]), lambda x: scores(x.astype(float)))


def _log_loss(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, scores) - y * scores, logistic(scores) - y


def _squared_error(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (scores - y) ** 2 / 2, scores - y


USUAL_LOSSES: dict[str, Loss] = {"binary": _log_loss, "regression": _squared_error}


def tweedie_loss(power: float) -> Loss:
    """Half the deviance but for a constant, where the variance is this power of the mean. Scores are log means."""

    def loss(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = bounded_exp((2 - power) * scores)
        observed = y * bounded_exp((1 - power) * scores)
        # At Poisson's power, the general form's limit.
        fit = y * scores if power == 1 else observed / (1 - power)
        return expected / (2 - power) - fit, expected - observed

    return loss


def fit_signed(rows: Rows, loss: Loss, ridge: float = 0.0, lasso: float = 0.0) -> Fitted:
    """A model of one score whose coefficients keep to the rows' directions. Penalties are in units of summed loss."""
    design = np.column_stack([np.ones(len(rows.y)), rows.x.astype(float)])
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    is_penalised = np.arange(design.shape[1]) > 0
    directions = np.zeros(design.shape[1]) if rows.directions is None else np.append(0, rows.directions)
    # A coefficient is the sum of its shares. The lasso's has one above zero and one below, in which it is smooth.
    signs = np.outer([1, -1], np.ones(len(directions))) if lasso else directions[None]

    def loss_and_slopes(shares: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = shares.sum(axis=0)
        losses, slopes = loss(design @ coefficients, rows.y)
        penalised = coefficients * is_penalised
        pulls = lasso * signs * is_penalised
        total = weights @ losses + ridge * penalised @ penalised / 2 + np.sum(pulls * shares)
        return total, (weights * slopes) @ design + ridge * penalised + pulls

    # The 1 keeps the scale of an input that never varies finite.
    scales = (weights @ design**2 + ridge * is_penalised + 1) ** -0.5 * (signs * directions >= 0)
    coefficients = minimise(loss_and_slopes, np.zeros(signs.shape), scales, rows, signs).sum(axis=0)
    part = Dense([coefficients[None, 1:].copy()], [coefficients[:1].copy()])
    return Fitted(part, lambda x: x.astype(float) @ coefficients[1:] + coefficients[0])
