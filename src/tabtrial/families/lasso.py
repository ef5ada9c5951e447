"""The lasso; for classes, logistic regression with an L1 penalty."""

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.families.logistic import fitted_linear


def space(shape: Shape) -> Space:
    return {"view": smooth_views(shape), "alpha": Range(1e-4, 0.3, log=True)}


def starts(shape: Shape) -> list[Start]:
    # With more columns than rows, little else finds the few that matter.
    start = (9.5, {"alpha": 0.005}) if shape.n_features < shape.n_rows else (-1, {"alpha": 0.04})
    return starts_from({"view": "standard"}, start)


def fit(params: Params, rows: Rows) -> Fitted:
    from sklearn.linear_model import Lasso, LogisticRegression

    if not rows.n_classes:
        lasso = Lasso(params["alpha"], tol=1e-3, max_iter=300)
        return fitted_linear(lasso.fit(rows.x.astype(float), rows.y, sample_weight=rows.weights))
    model = LogisticRegression(
        C=1 / (params["alpha"] * len(rows.y)),
        l1_ratio=1,
        solver="saga" if rows.n_classes > 2 else "liblinear",
        intercept_scaling=10,
        tol=3e-3,
        max_iter=50,
        random_state=rows.seed,
    )
    return fitted_linear(model.fit(rows.x, rows.y, rows.weights))


FAMILY = Family(
    "lasso",
    fit,
    space,
    starts,
    is_default=lambda shape: shape.n_rows < 10_000 and shape.n_classes <= 20,
    first_rows=10_000,
    most_rows=300_000,
)
