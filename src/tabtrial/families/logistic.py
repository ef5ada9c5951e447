"""Logistic regression with a ridge penalty; ridge regression for a numeric target."""

from typing import Any

from tabtrial.families.base import (
    ORDERED_TASKS,
    Family,
    Fitted,
    Params,
    Range,
    Rows,
    Shape,
    Space,
    Start,
    smooth_views,
    starts_from,
)
from tabtrial.families.support.counts import TARGET_LOSS, VARIANCE_POWERS, learns_log_mean, loss_space
from tabtrial.families.support.linear import USUAL_LOSSES, fit_signed, fitted_linear, tweedie_loss


def space(shape: Shape) -> Space:
    """The preprocessing; `C`, the inverse of the penalty's strength; and the loss, if the target is never negative."""
    return {"view": smooth_views(shape), "C": Range(1e-3, 300.0, log=True), **loss_space(shape)}


def starts(shape: Shape) -> list[Start]:
    """The plain linear model, which is every search's baseline, then bent inputs and other penalties."""
    return starts_from(
        {"view": "standard", "C": 1.0},
        (0, {}),
        (3, {"view": smooth_views(shape)[-1], "C": 0.2}),
        (9, {"view": "quantile", "C": 0.05}),
        (11, {"C": 50.0}),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    """Fit with scikit-learn, unless the loss is one of counts or some signs are bound."""
    if learns_log_mean(params):
        return fit_signed(rows, tweedie_loss(VARIANCE_POWERS[params[TARGET_LOSS]]), ridge=1 / params["C"])
    if rows.directions is not None:
        return fit_signed(rows, USUAL_LOSSES[rows.task], ridge=1 / params["C"])
    return fitted_linear(FITS[rows.predicts](params["C"], rows))


def _fit_logistic(inverse_penalty: float, rows: Rows) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=inverse_penalty, max_iter=200, tol=3e-4).fit(rows.x, rows.y, rows.weights)


def _fit_ridge(inverse_penalty: float, rows: Rows) -> Any:
    from sklearn.linear_model import Ridge

    # Under a weak penalty, the normal equations need more digits than float32 has.
    return Ridge(1 / inverse_penalty).fit(rows.x.astype(float), rows.y, rows.weights)


FITS = {"probabilities": _fit_logistic, "numbers": _fit_ridge}

FAMILY = Family(
    "logistic", fit, space, starts, is_default=lambda _: True, monotone_tasks=ORDERED_TASKS, most_rows=300_000
)
