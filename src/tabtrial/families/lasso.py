"""The lasso; for classes, logistic regression with an L1 penalty."""

from collections.abc import Callable
from functools import partial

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
from tabtrial.families.support.linear import USUAL_LOSSES, fit_signed, fitted_linear


def space(shape: Shape) -> Space:
    """The preprocessing, and the strength of the penalty."""
    return {"view": smooth_views(shape), "alpha": Range(1e-4, 0.3, log=True)}


def starts(shape: Shape) -> list[Start]:
    """One configuration, which leads the whole search on a wide table."""
    if shape.n_features >= shape.n_rows:
        # With more columns than rows, little else finds the few that matter.
        return starts_from({"view": "standard"}, (-1, {"alpha": 0.04}))
    return starts_from({"view": "standard"}, (3.4, {"alpha": 0.005}))


def fit(params: Params, rows: Rows) -> Fitted:
    """Fit to a loose tolerance: more iterations change the coefficients less than another fold does."""
    if rows.directions is not None:
        return fit_signed(rows, USUAL_LOSSES[rows.task], lasso=params["alpha"] * len(rows.y))
    return FITS[rows.task](params["alpha"], rows)


def _fit_lasso(alpha: float, rows: Rows) -> Fitted:
    from sklearn.linear_model import Lasso

    model = Lasso(alpha, tol=1e-3, max_iter=300)
    return fitted_linear(model.fit(rows.x.astype(float), rows.y, sample_weight=rows.weights))


def _fit_logistic(solver: str, alpha: float, rows: Rows) -> Fitted:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        C=1 / (alpha * len(rows.y)),
        l1_ratio=1,
        solver=solver,
        # liblinear penalises the intercept too, and this weakens that.
        intercept_scaling=10,
        tol=3e-3,
        max_iter=50,
        random_state=rows.seed,
    )
    return fitted_linear(model.fit(rows.x, rows.y, rows.weights))


FITS: dict[str, Callable[[float, Rows], Fitted]] = {
    "binary": partial(_fit_logistic, "liblinear"),
    # liblinear is quicker, but fits only two classes.
    "multiclass": partial(_fit_logistic, "saga"),
    "regression": _fit_lasso,
}

FAMILY = Family(
    "lasso",
    fit,
    space,
    starts,
    is_default=lambda shape: not shape.is_large and not shape.has_many_classes,
    monotone_tasks=ORDERED_TASKS,
    first_rows=10_000,
    most_rows=300_000,
)
