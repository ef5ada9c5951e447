"""Sparse weights over trees' predictions, with the penalty's strength chosen by cross-validation."""

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.linear_model import enet_path
from sklearn.model_selection import KFold

PENALTIES = ("elastic_net", "lasso", "group_lasso", "none")
# The group lasso keeps or drops so many similar trees together.
GROUP_SIZE = 5
# The strengths tried run between these shares of the one that drops every tree.
STRONGEST_SHARE = 0.3
WEAKEST_SHARE = 2e-3
N_STRENGTHS = 12
N_FOLDS = 10
# On fewer rows no strength can be chosen, and the forest stays whole.
FEWEST_ROWS = 4
# Trees' predictions are so alike that exact weights take long and predict no better.
TOLERANCE = 1e-3
MOST_STEPS = 1000


def similar_groups(predictions: np.ndarray) -> np.ndarray:
    """Each tree's group: runs of five in the leaf order of a Ward clustering of the trees' predictions."""
    n_trees = predictions.shape[1]
    if n_trees == 1:
        return np.zeros(1, int)
    order = leaves_list(linkage(predictions.T, "ward"))
    return np.asarray(order.argsort() // GROUP_SIZE)


def group_lasso_path(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray, strengths: np.ndarray, positive: bool
) -> np.ndarray:
    """Minimisers of `mean((y - xw)²)/2 + strength · Σ √size · ‖w_group‖`, by FISTA with restarts."""
    gram = x.T @ x / len(y)
    pull = x.T @ y / len(y)
    root_sizes = np.sqrt(np.bincount(groups))
    step = 1 / max(np.linalg.norm(x, 2) ** 2 / len(y), 1e-12)
    weights = np.zeros(x.shape[1])
    path = []
    for strength in strengths:
        ahead = weights
        momentum = 1
        for _ in range(MOST_STEPS):
            moved = ahead - step * (gram @ ahead - pull)
            if positive:
                moved = np.maximum(moved, 0)
            norms = np.sqrt(np.bincount(groups, moved**2)) + 1e-300
            shrunk = moved * np.maximum(1 - step * strength * root_sizes / norms, 0)[groups]
            change = shrunk - weights
            weights = shrunk
            if np.abs(ahead - shrunk).max() <= TOLERANCE * step * strength:
                break
            has_overshot = (ahead - shrunk) @ change > 0
            momentum = 1 if has_overshot else momentum + 1
            ahead = weights + (momentum - 1) / (momentum + 2) * change
        path.append(weights)
    return np.array(path).T


def shrink(predictions: np.ndarray, y: np.ndarray, penalty: str, positive: bool, seed: int) -> tuple[np.ndarray, float]:
    """Each tree's weight, and an intercept. `predictions` is laid out row by tree."""
    n_trees = predictions.shape[1]
    if penalty == "none" or len(y) < FEWEST_ROWS or not y.std():
        return np.full(n_trees, 1 / n_trees), 0.0
    x = predictions / y.std()
    wanted = y / y.std()
    groups = similar_groups(x) if penalty == "group_lasso" else np.arange(n_trees)
    l1_share = 0.5 if penalty == "elastic_net" else 1.0
    strongest = max(np.abs((x - x.mean(axis=0)).T @ wanted).max() / len(y) / l1_share, 1e-9)
    strengths = strongest * np.geomspace(STRONGEST_SHARE, WEAKEST_SHARE, N_STRENGTHS)

    def fit(rows: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = x[rows] - x[rows].mean(axis=0)
        level = wanted[rows].mean()
        if penalty == "group_lasso":
            path = group_lasso_path(centred, wanted[rows] - level, groups, strengths, positive)
        else:
            path = enet_path(
                centred, wanted[rows] - level, l1_ratio=l1_share, alphas=strengths, positive=positive, tol=TOLERANCE
            )[1]
        return path, level - x[rows].mean(axis=0) @ path

    errors = np.zeros(N_STRENGTHS)
    for train, valid in KFold(min(N_FOLDS, len(y)), shuffle=True, random_state=seed).split(x):
        path, intercepts = fit(train, strengths)
        errors += ((x[valid] @ path + intercepts - wanted[valid, None]) ** 2).sum(axis=0)
    path, intercepts = fit(np.arange(len(y)), strengths[: errors.argmin() + 1])
    return path[:, -1], float(intercepts[-1] * y.std())
