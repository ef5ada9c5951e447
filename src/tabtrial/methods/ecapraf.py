"""ECAPRAF, an ensemble of clustered and penalised random forests, as a scikit-learn regressor."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from tabtrial.methods.shrinkage import PENALTIES, shrink
from tabtrial.predictor.stored_rows import squared_distances

# A smaller cluster cannot carry a forest of its own, and joins its neighbours.
FEWEST_CLUSTER_ROWS = 20
# The gap statistic runs k-means for each count on each reference table, so all three are bounded.
MOST_CLUSTERS = 6
GAP_REFERENCES = 10
MOST_GAP_ROWS = 2000
# Leaves room for each cluster to add its number to the seed.
LARGEST_SEED = 2**31 - MOST_CLUSTERS * 1000
# The weight of the overall mean in an out-of-bag mean. It counts only for a row that every tree trained on.
FALLBACK_WEIGHT = 1e-9
SHRINKAGE_DATA = ("out_of_bag", "training")


def gap_cluster_count(x: np.ndarray, seed: int) -> int:
    """The gap statistic's k (Tibshirani, Walther and Hastie, 2001), against uniform references."""
    random = np.random.default_rng(seed)
    x = x[random.permutation(len(x))[:MOST_GAP_ROWS]]
    tables = [x, *random.uniform(x.min(axis=0), x.max(axis=0), (GAP_REFERENCES, *x.shape))]
    most = max(min(MOST_CLUSTERS, len(x) // FEWEST_CLUSTER_ROWS), 1)
    previous_gap = -np.inf
    for count in range(1, most + 1):
        spreads = np.log([KMeans(count, n_init=2, random_state=seed).fit(table).inertia_ + 1e-12 for table in tables])
        gap = spreads[1:].mean() - spreads[0]
        standard_error = spreads[1:].std() * np.sqrt(1 + 1 / GAP_REFERENCES)
        if previous_gap >= gap - standard_error:
            return count - 1
        previous_gap = gap
    return most


def _out_of_bag(predictions: np.ndarray, samples: list[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Where a tree trained on a row, the mean of the trees that did not stands in for its prediction."""
    unseen = np.column_stack([np.bincount(rows, minlength=len(y)) == 0 for rows in samples])
    total = (predictions * unseen).sum(axis=1) + FALLBACK_WEIGHT * y.mean()
    stand_in = total / (unseen.sum(axis=1) + FALLBACK_WEIGHT)
    return np.where(unseen, predictions, stand_in[:, None])


class ECAPRAFRegressor(RegressorMixin, BaseEstimator):
    """k-means, a random forest in each cluster, and a penalty that keeps few of the trees.

    Parameters
    ----------
    n_estimators : int
        The trees grown, in total over the clusters.
    n_clusters : int or "gap"
        "gap" chooses by the gap statistic. A cluster of under 20 rows joins its neighbours.
    penalty : {"elastic_net", "lasso", "group_lasso", "none"}
        The penalty on the trees' weights. Its strength is chosen by cross-validation.
    positive : bool
        Whether no weight may be negative.
    shrink_on : {"out_of_bag", "training"}
        The predictions on which the weights are fitted.
    max_features, min_samples_leaf
        As for scikit-learn's `RandomForestRegressor`.
    random_state : int, RandomState or None
        Seeds the clusters, the forests and the folds.

    Attributes
    ----------
    n_trees_ : int
        The trees that were kept.
    estimators_, weights_, intercepts_ : list
        For each cluster, its kept trees, their weights, and a constant.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = tabtrial.ECAPRAFRegressor(n_estimators=50, n_clusters=2).fit(*load_diabetes(return_X_y=True))
    >>> model.n_trees_ < 50
    True
    """

    def __init__(
        self,
        n_estimators: int = 500,
        n_clusters: int | str = "gap",
        penalty: str = "elastic_net",
        positive: bool = True,
        shrink_on: str = "out_of_bag",
        max_features: float = 1 / 3,
        min_samples_leaf: int = 1,
        random_state: Any = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_clusters = n_clusters
        self.penalty = penalty
        self.positive = positive
        self.shrink_on = shrink_on
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Cluster the rows, then grow and thin a forest in each cluster."""
        if self.penalty not in PENALTIES or self.shrink_on not in SHRINKAGE_DATA:
            raise ValueError(f"penalty must be one of {PENALTIES} and shrink_on one of {SHRINKAGE_DATA}.")
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        seed = check_random_state(self.random_state).randint(LARGEST_SEED)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._fit_clusters(X, seed)
            nearest = self.cluster_of(X)
            shares = np.array_split(np.arange(self.n_estimators), len(self.cluster_centers_))
            fitted = []
            for cluster, share in enumerate(shares):
                is_inside = nearest == cluster
                n_trees = max(len(share), 1)
                fitted.append(self._fit_forest(X[is_inside], y[is_inside].astype(float), n_trees, seed + cluster))
        self.estimators_, self.weights_, self.intercepts_ = (list(part) for part in zip(*fitted, strict=True))
        self.n_trees_ = sum(map(len, self.estimators_))
        return self

    def _fit_clusters(self, X: np.ndarray, seed: int) -> None:
        spread = X.std(axis=0, dtype=float)
        self.spread_ = np.where(spread > 0, spread, 1.0)
        scaled = X / self.spread_
        count = gap_cluster_count(scaled, seed) if self.n_clusters == "gap" else int(self.n_clusters)
        count = max(min(count, len(X) // FEWEST_CLUSTER_ROWS), 1)
        self.cluster_centers_ = KMeans(count, n_init=3, random_state=seed).fit(scaled).cluster_centers_
        while len(self.cluster_centers_) > 1:
            sizes = np.bincount(self.cluster_of(X), minlength=len(self.cluster_centers_))
            if sizes.min() >= FEWEST_CLUSTER_ROWS:
                break
            self.cluster_centers_ = np.delete(self.cluster_centers_, sizes.argmin(), axis=0)

    def _fit_forest(self, X: np.ndarray, y: np.ndarray, n_trees: int, seed: int) -> tuple[list[Any], np.ndarray, float]:
        forest = RandomForestRegressor(
            n_trees, max_features=self.max_features, min_samples_leaf=self.min_samples_leaf, random_state=seed
        ).fit(X, y)
        predictions = np.column_stack([tree.predict(X, check_input=False) for tree in forest.estimators_])
        if self.shrink_on == "out_of_bag":
            predictions = _out_of_bag(predictions, forest.estimators_samples_, y)
        weights, intercept = shrink(predictions, y, self.penalty, self.positive, seed)
        kept = np.flatnonzero(weights)
        return [forest.estimators_[index] for index in kept], weights[kept], intercept

    def cluster_of(self, X: np.ndarray) -> np.ndarray:
        """The position in `cluster_centers_` of each row's nearest centre."""
        return np.asarray(squared_distances(self.cluster_centers_, (X / self.spread_).T).argmin(axis=0))

    def predict(self, X: Any) -> np.ndarray:
        """For each row, the weighted sum of its own cluster's trees."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float32)
        nearest = self.cluster_of(X)
        predictions = np.array(self.intercepts_)[nearest]
        for index in np.unique(nearest):
            rows = X[nearest == index]
            pairs = zip(self.estimators_[index], self.weights_[index], strict=True)
            predictions[nearest == index] += sum(
                weight * tree.predict(rows, check_input=False) for tree, weight in pairs
            )
        return np.asarray(predictions)
