"""Stochastic gradient boosting, from scikit-learn."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.families.support.tree_export import from_sklearn


def space(shape: Shape) -> Space:
    return {
        "view": ["tree_filled"],
        "n_estimators": Range(30, 300, log=True),
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(1, 6),
        "subsample": Range(0.4, 0.95),
        "max_features": Range(0.2, 1.0),
    }


def starts(shape: Shape) -> list[Start]:
    default = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3, "subsample": 0.7, "max_features": 1.0}
    return [Start(14, {"view": "tree_filled", **default})]


def fit(params: Params, rows: Rows) -> Fitted:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    model = (GradientBoostingClassifier if rows.n_classes else GradientBoostingRegressor)(
        **params, random_state=rows.seed
    )
    trees = model.fit(rows.x, rows.y, rows.weights, monitor=lambda *_: rows.is_late()).estimators_.ravel()
    scores = model.decision_function if rows.n_classes else model.predict
    values = [model.learning_rate * tree.tree_.value[:, 0] for tree in trees]
    part = from_sklearn(trees, values, np.arange(len(trees)) % rows.n_outputs, np.zeros(rows.n_outputs))
    # The starting score is private to scikit-learn; it is what the trees leave unexplained on any row.
    part.base = np.ravel(scores(rows.x[:1])) - part.scores(np.array(rows.x[:1].T, order="C")).ravel()
    return Fitted(part, scores)


FAMILY = Family("gradient_boosting", fit, space, starts, watches_clock=True)
