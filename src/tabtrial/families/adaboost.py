"""AdaBoost: SAMME for classes, AdaBoost.R2 for numbers."""

from typing import Any

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.families.support.tree_export import from_sklearn, node_values
from tabtrial.predictor.trees import MedianOfTrees

# Stumps are too weak to tell several classes apart, or to follow a number.
FIRST_DEPTHS = {"binary": 1, "multiclass": 3, "regression": 3}


def space(shape: Shape) -> Space:
    """How many trees, how deep, and how much each counts. AdaBoost takes no missing values."""
    return {
        "view": ["tree_filled"],
        "n_estimators": Range(20, 200, log=True),
        "learning_rate": Range(0.05, 1.5, log=True),
        "max_depth": Range(1, 6),
    }


def starts(shape: Shape) -> list[Start]:
    """scikit-learn's defaults."""
    depth = FIRST_DEPTHS[shape.task]
    return [Start(14, {"view": "tree_filled", "n_estimators": 50, "learning_rate": 1.0, "max_depth": depth})]


def fit(params: Params, rows: Rows) -> Fitted:
    """Boost with scikit-learn, and export the trees with the rule that joins them."""
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    booster_class, tree_class, export = {
        "probabilities": (AdaBoostClassifier, DecisionTreeClassifier, _sum_of_votes),
        "numbers": (AdaBoostRegressor, DecisionTreeRegressor, _weighted_median),
    }[rows.predicts]
    tree = tree_class(max_depth=params.pop("max_depth"))
    model = booster_class(tree, **params, random_state=rows.seed)
    model.fit(rows.x, rows.y, rows.weights)
    # Boosting may end early, which leaves weights without a tree.
    weights = model.estimator_weights_[: len(model.estimators_)]
    return export(model, weights, rows)


def _sum_of_votes(model: Any, weights: np.ndarray, rows: Rows) -> Fitted:
    """Each leaf votes for its commonest class, and evenly against the others."""
    trees = model.estimators_
    is_chosen = np.eye(rows.n_classes, dtype=bool)
    ballots = np.where(is_chosen, 1, -1 / (rows.n_classes - 1)) / weights.sum()
    if rows.n_outputs < rows.n_classes:
        # Two classes share one score: the second's lead over the first.
        ballots = 2 * ballots[:, 1:]
    votes = [weight * ballots[node_values(tree).argmax(axis=1)] for weight, tree in zip(weights, trees, strict=True)]
    part = from_sklearn(trees, votes, np.zeros(len(trees)), np.zeros(rows.n_outputs))
    return Fitted(part, model.decision_function)


def _weighted_median(model: Any, weights: np.ndarray, rows: Rows) -> Fitted:
    trees = model.estimators_
    values = [node_values(tree) for tree in trees]
    each = from_sklearn(trees, values, np.arange(len(trees)), np.zeros(len(trees)))
    return Fitted(MedianOfTrees(each, weights), model.predict)


FAMILY = Family("adaboost", fit, space, starts, first_rows=4000)
