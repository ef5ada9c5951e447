"""What the forest families share."""

from tabtrial.families.base import FEWEST_LEAF_ROWS, Fitted, Params, Range, Rows, Shape, Space, tree_views
from tabtrial.families.support.stopping import ROUNDS
from tabtrial.families.support.tree_export import mean_of_sklearn

# On more cells than this a forest grows a few trees at a time, and looks at the clock in between.
MOST_UNWATCHED_CELLS = 30_000
TREES_A_LOOK = 8
# These bound a fold model's size, whatever the numbers of rows and classes.
MOST_LEAF_VALUES = 1_500_000
MOST_ROWS_IN_A_TREE = 100_000
# However many classes there are, a tree may have so many leaves.
FEWEST_ALLOWED_LEAVES = 128
# The end of scikit-learn's class name, the criterion for splits, and the method that predicts.
FORESTS = {
    "probabilities": ("Classifier", "entropy", "predict_proba"),
    "numbers": ("Regressor", "squared_error", "predict"),
}


def tree_count(shape: Shape) -> int:
    """The trees in one fold's forest. Few will do, because a trial's model is the mean of all its folds'."""
    return 48 if shape.is_large else 64


def forest_space(shape: Shape) -> Space:
    """How many features a split may choose from, and how small a leaf may be."""
    return {
        "view": tree_views(shape),
        "n_estimators": [tree_count(shape)],
        "max_features": Range(0.05, 1.0),
        "min_samples_leaf": Range(FEWEST_LEAF_ROWS, 30, log=True),
    }


def fit_forest(kind: str, params: Params, rows: Rows) -> Fitted:
    """Grow a "RandomForest" or "ExtraTrees" until it has all its trees, or the time is up."""
    import sklearn.ensemble

    wanted = params["n_estimators"]
    suffix, criterion, method = FORESTS[rows.predicts]
    forest = getattr(sklearn.ensemble, kind + suffix)(**params, **rows.constraints("monotonic_cst"))
    forest.set_params(criterion=criterion, random_state=rows.seed, warm_start=True, n_estimators=0)
    if len(rows.y) > MOST_ROWS_IN_A_TREE:
        forest.set_params(bootstrap=True, max_samples=MOST_ROWS_IN_A_TREE)
    values_a_leaf = max(rows.n_classes, 2)
    most_leaves = max(MOST_LEAF_VALUES // (wanted * values_a_leaf), FEWEST_ALLOWED_LEAVES)
    if most_leaves < len(rows.y):
        forest.set_params(max_leaf_nodes=most_leaves)

    step = TREES_A_LOOK if rows.x.size > MOST_UNWATCHED_CELLS else wanted
    while forest.n_estimators < wanted:
        forest.set_params(n_estimators=min(forest.n_estimators + step, wanted))
        forest.fit(rows.x, rows.y, rows.weights)
        if rows.must_stop_after(forest.n_estimators):
            break
    return Fitted(mean_of_sklearn(forest.estimators_), getattr(forest, method), {ROUNDS: forest.n_estimators})
