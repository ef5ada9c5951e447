"""What the forest families share."""

from tabtrial.families.base import FEWEST_LEAF_ROWS, Fitted, Params, Range, Rows, Shape, Space, tree_views
from tabtrial.families.support.tree_export import mean_of_sklearn

FIRST_TREES = 8
# These bound a fold model's size, whatever the numbers of rows and classes.
MOST_LEAF_VALUES, MOST_ROWS_IN_A_TREE = 1_500_000, 100_000


def tree_count(shape: Shape) -> int:
    return 64 if shape.n_rows < 10_000 else 48


def forest_space(shape: Shape) -> Space:
    return {
        "view": tree_views(shape),
        "n_estimators": [tree_count(shape)],
        "max_features": Range(0.05, 1.0),
        "min_samples_leaf": Range(FEWEST_LEAF_ROWS, 30, log=True),
    }


def fit_forest(kind: str, params: Params, rows: Rows) -> Fitted:
    import sklearn.ensemble

    wanted = params["n_estimators"]
    forest = getattr(sklearn.ensemble, kind + ("Classifier" if rows.n_classes else "Regressor"))(**params)
    forest.set_params(random_state=rows.seed, warm_start=True, n_estimators=0)
    if rows.n_classes:
        forest.set_params(criterion="entropy")
    if len(rows.y) > MOST_ROWS_IN_A_TREE:
        forest.set_params(bootstrap=True, max_samples=MOST_ROWS_IN_A_TREE)
    if (most_leaves := max(MOST_LEAF_VALUES // (wanted * max(rows.n_classes, 2)), 128)) < len(rows.y):
        forest.set_params(max_leaf_nodes=most_leaves)
    step = FIRST_TREES if rows.x.size > 30_000 else wanted
    while forest.n_estimators < wanted and not (forest.n_estimators and rows.is_late()):
        forest.set_params(n_estimators=min(forest.n_estimators + step, wanted)).fit(rows.x, rows.y, rows.weights)
    return Fitted(mean_of_sklearn(forest.estimators_), forest.predict_proba if rows.n_classes else forest.predict)
