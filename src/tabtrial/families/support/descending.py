"""Fitting a penalised linear model whose likelihood no library of ours has."""

import itertools
from collections.abc import Callable

import numpy as np

from tabtrial.families.base import Rows, Shape

MOST_STEPS = 200
# The fit ends once a step gains less than this share of the loss.
SMALLEST_GAIN = 1e-7
# About the variance of the log hazard ratio among patients. Shared among the features, it gives a default penalty.
USUAL_VARIANCE = 0.5


def usual_inverse_penalty(shape: Shape) -> float:
    """The `C` that suits a table of so many features, if each has a small effect."""
    return float(f"{USUAL_VARIANCE / shape.n_features:.2g}")


def minimise(
    loss_and_slopes: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    scales: np.ndarray,
    rows: Rows,
    signs: np.ndarray | None = None,
) -> np.ndarray:
    """The coefficients of least loss, or the best by the fit's deadline. `scales` are their rough standard errors.

    A coefficient with a sign of 1 can only rise from its start, and with -1 only fall. With a scale of 0 it stays.
    """
    from scipy.optimize import Bounds, minimize

    bounds = None
    if signs is not None:
        bounds = Bounds(np.where(signs > 0, 0, -np.inf).ravel(), np.where(signs < 0, 0, np.inf).ravel())

    def scaled(steps: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = loss_and_slopes(start + steps.reshape(start.shape) * scales)
        return loss, (slopes * scales).ravel()

    steps_made = itertools.count(1)

    def watch_clock(_: np.ndarray) -> None:
        if rows.must_stop_after(next(steps_made)):
            raise StopIteration

    options = {"maxiter": MOST_STEPS, "ftol": SMALLEST_GAIN}
    found = minimize(
        scaled, np.zeros(start.size), jac=True, method="L-BFGS-B", bounds=bounds, callback=watch_clock, options=options
    )
    return np.asarray(start + found.x.reshape(start.shape) * scales)
