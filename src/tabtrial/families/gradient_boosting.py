"""Stochastic gradient boosting, from scikit-learn."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.families.support.stopping import ROUNDS
from tabtrial.families.support.tree_export import from_sklearn, node_values, with_starting_score


def space(shape: Shape) -> Space:
    """The number, depth and step of the trees, and the shares of rows and features that each sees."""
    return {
        "view": ["tree_filled"],
        "n_estimators": Range(30, 300, log=True),
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(1, 6),
        "subsample": Range(0.4, 0.95),
        "max_features": Range(0.2, 1.0),
    }


def starts(shape: Shape) -> list[Start]:
    """scikit-learn's defaults, on a sample of the rows for each tree."""
    default = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3, "subsample": 0.7, "max_features": 1.0}
    return [Start(14, {"view": "tree_filled", **default})]


def fit(params: Params, rows: Rows) -> Fitted:
    """Boost for the given number of rounds, or until the time is up."""
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    model_class, method = {
        "probabilities": (GradientBoostingClassifier, "decision_function"),
        "numbers": (GradientBoostingRegressor, "predict"),
    }[rows.predicts]
    model = model_class(**params, random_state=rows.seed)
    model.fit(rows.x, rows.y, rows.weights, monitor=lambda latest, *_: rows.must_stop_after(latest + 1))
    scores = getattr(model, method)
    trees = model.estimators_.ravel()
    values = [model.learning_rate * node_values(tree) for tree in trees]
    part = from_sklearn(trees, values, np.arange(len(trees)) % rows.n_outputs, np.zeros(rows.n_outputs))
    return Fitted(with_starting_score(part, scores, rows.x), scores, {ROUNDS: len(model.estimators_)})


FAMILY = Family("gradient_boosting", fit, space, starts, watches_clock=True)
