"""A forest of times to an event.

Trees split on martingale residuals, which is much like a log-rank test. A leaf holds its rows' events in each period,
and those that the pooled hazard expects of them. The hazard ratio is the trees' events over their expected ones.
"""

import numpy as np

from tabtrial.families.base import FEWEST_LEAF_ROWS, Fitted, Params, Range, Rows, Shape, Space, tree_views
from tabtrial.families.support.risk_sets import RiskSets
from tabtrial.families.support.stopping import ROUNDS
from tabtrial.families.support.tree_export import from_sklearn
from tabtrial.predictor.hazards import ObservedOverExpected
from tabtrial.tasks.censoring import share

N_PERIODS = 4
# Few will do, because a trial's model is the mean of all its folds'.
N_TREES = 24
# Bounds a fold model's size.
MOST_LEAVES = 2000
# Added to both sums, so that the ratio is 1 where no similar row reached the period.
PRIOR_EVENTS = 1e-3
# By kind of forest: scikit-learn's splitter, and whether each tree sees a bootstrap sample.
KINDS = {"RandomForest": ("best", True), "ExtraTrees": ("random", False)}


def hazard_forest_space(shape: Shape) -> Space:
    """How many features a split may choose from, and how small a leaf may be."""
    return {
        "view": tree_views(shape),
        "n_estimators": [N_TREES],
        "max_features": Range(0.1, 1.0),
        "min_samples_leaf": Range(FEWEST_LEAF_ROWS, 100, log=True),
    }


def usual_leaf_size(shape: Shape) -> int:
    """A leaf must hold some events, so it is larger than for classes, and grows with the table."""
    return int(np.clip(shape.n_rows**0.5 / 4, 5, 50))


def fit_hazard_forest(kind: str, params: Params, rows: Rows) -> Fitted:
    """Grow a "RandomForest" or "ExtraTrees" until it has all its trees, or the time is up."""
    from sklearn.tree import DecisionTreeRegressor

    sets = RiskSets.of_training(rows, N_PERIODS)
    nothing = np.zeros(sets.events.shape)
    expected = sets.exposures(nothing)
    # Summed over the periods so far, since an effect mostly lasts.
    residuals = np.ascontiguousarray((sets.events - expected).cumsum(axis=0).T)
    weights = sets.followed.weights
    counts = np.concatenate([sets.events, expected]) * weights

    splitter, is_bootstrapped = KINDS[kind]
    n_trees = params.pop("n_estimators")
    n_rows = len(weights)
    if n_rows > MOST_LEAVES * params["min_samples_leaf"]:
        params["max_leaf_nodes"] = MOST_LEAVES
    random = np.random.RandomState(rows.seed)
    trees: list[DecisionTreeRegressor] = []
    means = []
    while len(trees) < n_trees and not (trees and rows.must_stop_after(len(trees))):
        draws = np.bincount(random.randint(n_rows, size=n_rows), minlength=n_rows) if is_bootstrapped else 1
        tree = DecisionTreeRegressor(splitter=splitter, random_state=random, **params)
        trees.append(tree.fit(rows.x, residuals, weights * draws))
        means.append(_leaf_means(tree.tree_.apply(rows.x), counts, weights, tree.tree_.node_count))

    values = [(each / len(trees)).astype(np.float32) for each in means]
    part = from_sklearn(trees, values, np.zeros(len(trees)), np.full(len(counts), PRIOR_EVENTS))
    baseline = sets.baseline(nothing, rows.horizons)

    def library_scores(x: np.ndarray) -> np.ndarray:
        sums = np.sum([each[tree.apply(x)] for tree, each in zip(trees, values, strict=True)], axis=0, dtype=float)
        events, expectation = np.split(sums + PRIOR_EVENTS, 2, axis=1)
        return np.asarray(events / expectation @ baseline.T)

    return Fitted(ObservedOverExpected(part, baseline), library_scores, {ROUNDS: len(trees)})


def _leaf_means(leaves: np.ndarray, counts: np.ndarray, weights: np.ndarray, n_nodes: int) -> np.ndarray:
    """Laid out node by line of `counts`. All rows count, also those that a tree's bootstrap sample left out."""
    sums = np.array([np.bincount(leaves, line, n_nodes) for line in counts])
    return share(sums, np.bincount(leaves, weights, n_nodes)).T
