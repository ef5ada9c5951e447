"""Logistic regression with a ridge penalty; ridge regression for a numeric target."""

from typing import Any

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, smooth_views, starts_from
from tabtrial.predictor.parts import Dense


def space(shape: Shape) -> Space:
    return {"view": smooth_views(shape), "C": Range(1e-3, 300.0, log=True)}


def starts(shape: Shape) -> list[Start]:
    changes = [(0, {}), (3, {"view": smooth_views(shape)[-1], "C": 0.2}), (9, {"view": "quantile", "C": 0.05})]
    return starts_from({"view": "standard", "C": 1.0}, *changes, (11, {"C": 50.0}))


def fit(params: Params, rows: Rows) -> Fitted:
    from sklearn.linear_model import LogisticRegression, Ridge

    model = LogisticRegression(C=params["C"], max_iter=200, tol=3e-4) if rows.n_classes else Ridge(1 / params["C"])
    return fitted_linear(model.fit(rows.x if rows.n_classes else rows.x.astype(float), rows.y, rows.weights))


def fitted_linear(model: Any) -> Fitted:
    part = Dense([np.atleast_2d(model.coef_).copy()], [np.atleast_1d(model.intercept_).copy()])
    return Fitted(part, lambda x: getattr(model, "decision_function", model.predict)(x.astype(float)))


FAMILY = Family("logistic", fit, space, starts, is_default=lambda _: True, most_rows=300_000)
