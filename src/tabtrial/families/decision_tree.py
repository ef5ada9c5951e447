"""One CART tree."""

from tabtrial.families.base import (
    FEWEST_LEAF_ROWS,
    ORDERED_TASKS,
    Family,
    Fitted,
    Params,
    Range,
    Rows,
    Shape,
    Space,
    Start,
    tree_views,
)
from tabtrial.families.support.tree_export import mean_of_sklearn


def space(shape: Shape) -> Space:
    """How far the tree may grow."""
    return {
        "view": tree_views(shape),
        "max_depth": Range(2, 20, log=True),
        "min_samples_leaf": Range(FEWEST_LEAF_ROWS, 60, log=True),
    }


def starts(shape: Shape) -> list[Start]:
    """A tree of moderate size."""
    return [Start(3.2, {"view": "tree", "max_depth": 6, "min_samples_leaf": 5})]


def fit(params: Params, rows: Rows) -> Fitted:
    """Grow the tree with scikit-learn."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    tree_class, method = {
        "probabilities": (DecisionTreeClassifier, "predict_proba"),
        "numbers": (DecisionTreeRegressor, "predict"),
    }[rows.predicts]
    tree = tree_class(**params, **rows.constraints("monotonic_cst"), random_state=rows.seed)
    tree.fit(rows.x, rows.y, rows.weights)
    return Fitted(mean_of_sklearn([tree]), getattr(tree, method))


FAMILY = Family(
    "decision_tree",
    fit,
    space,
    starts,
    link="identity",
    is_default=lambda shape: not shape.is_large,
    monotone_tasks=ORDERED_TASKS,
)
