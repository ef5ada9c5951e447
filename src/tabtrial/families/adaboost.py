"""AdaBoost: SAMME for classes, AdaBoost.R2 for numbers."""

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start
from tabtrial.families.support.tree_export import from_sklearn
from tabtrial.predictor.parts import MedianOfTrees


def space(shape: Shape) -> Space:
    return {
        "view": ["tree_filled"],
        "n_estimators": Range(20, 200, log=True),
        "learning_rate": Range(0.05, 1.5, log=True),
        "max_depth": Range(1, 6),
    }


def starts(shape: Shape) -> list[Start]:
    depth = 1 if shape.n_classes == 2 else 3
    return [Start(14, {"view": "tree_filled", "n_estimators": 50, "learning_rate": 1.0, "max_depth": depth})]


def fit(params: Params, rows: Rows) -> Fitted:
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    n_classes = rows.n_classes
    boost, tree = (
        (AdaBoostClassifier, DecisionTreeClassifier) if n_classes else (AdaBoostRegressor, DecisionTreeRegressor)
    )
    model = boost(tree(max_depth=params.pop("max_depth")), **params, random_state=rows.seed)
    trees = model.fit(rows.x, rows.y, rows.weights).estimators_
    weights, values = model.estimator_weights_[: len(trees)], [tree.tree_.value[:, 0] for tree in trees]
    if not n_classes:
        each = from_sklearn(trees, values, np.arange(len(trees)), np.zeros(len(trees)))
        return Fitted(MedianOfTrees(each, weights), model.predict)
    ballots = np.where(np.eye(n_classes, dtype=bool), 1, -1 / (n_classes - 1)) / weights.sum()
    ballots = ballots if n_classes > 2 else 2 * ballots[:, 1:]
    votes = [weight * ballots[value.argmax(axis=1)] for weight, value in zip(weights, values, strict=True)]
    return Fitted(from_sklearn(trees, votes, np.zeros(len(trees)), np.zeros(rows.n_outputs)), model.decision_function)


FAMILY = Family("adaboost", fit, space, starts, first_rows=4000)
