"""ECAPRAF as a family. Only the trees that its penalty keeps are exported."""

import dataclasses

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, constant_fit, starts_from
from tabtrial.families.support.tree_export import from_sklearn, node_values
from tabtrial.predictor.trees import ClusteredTrees


def space(shape: Shape) -> Space:
    """The parameters of `ECAPRAFRegressor`. The first of each list is the default."""
    return {
        "view": ["tree_filled"],
        "n_estimators": [500, 300],
        "n_clusters": ["gap", 1, 2, 3],
        "penalty": ["elastic_net", "lasso", "group_lasso"],
        "positive": [True, False],
        "shrink_on": ["out_of_bag", "training"],
        "max_features": Range(0.2, 1.0),
        "min_samples_leaf": Range(1, 10, log=True),
    }


def starts(shape: Shape) -> list[Start]:
    """The estimator's defaults, then one smaller forest under each of the other penalties."""
    default = {name: choices[0] for name, choices in space(shape).items() if isinstance(choices, list)}
    default |= {"max_features": 1 / 3, "min_samples_leaf": 1}
    lean = {"n_clusters": 1, "n_estimators": 300, "max_features": 0.5}
    return starts_from(default, (14, {}), (15, lean | {"penalty": "lasso"}), (17, lean | {"penalty": "group_lasso"}))


def fit(params: Params, rows: Rows) -> Fitted:
    """Fit the estimator, and note which cluster each validation row falls in."""
    from tabtrial.methods.ecapraf import ECAPRAFRegressor

    model = ECAPRAFRegressor(**params, random_state=rows.seed).fit(rows.x, rows.y)
    nearest = model.cluster_of(rows.x_valid)
    details = {
        "n_trees": model.n_trees_,
        "n_clusters": len(model.weights_),
        "tree_weights": [weights.round(6).tolist() for weights in model.weights_],
    }
    if not model.n_trees_:
        return dataclasses.replace(constant_fit(rows, rows.y.mean()), details=details, clusters=nearest)
    trees = [tree for kept in model.estimators_ for tree in kept]
    tree_weights = np.concatenate(model.weights_)
    values = [weight * node_values(tree) for tree, weight in zip(trees, tree_weights, strict=True)]
    # Each cluster's trees add to an output of their own.
    outputs = np.repeat(np.arange(len(model.weights_)), [len(weights) for weights in model.weights_])
    forests = from_sklearn(trees, values, outputs, np.array(model.intercepts_))
    return Fitted(ClusteredTrees(forests, model.cluster_centers_, model.spread_), model.predict, details, nearest)


FAMILY = Family(
    "ecapraf", fit, space, starts, tasks=("regression",), takes_weights=False, first_rows=1000, most_rows=20_000
)
