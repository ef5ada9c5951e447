"""GBWOEM's gradient descent on ensemble weights, kept on the simplex."""

import numpy as np

from tabtrial.predictor.ensemble import combine
from tabtrial.tasks import TASKS

INITS, GRADIENTS = ("uniform", "random"), ("squared_error", "cross_entropy")
VALIDATION_SHARE = 0.25


def onto_simplex(point: np.ndarray) -> np.ndarray:
    """The nearest vector of non-negative weights that sum to 1."""
    descending = np.sort(point)[::-1]
    excess = (descending.cumsum() - 1) / np.arange(1, len(point) + 1)
    return np.asarray(np.maximum(point - excess[np.flatnonzero(descending > excess)[-1]], 0))


def descend(
    outputs: np.ndarray, y: np.ndarray, init: str, gradient: str, rate: float, patience: int, max_iter: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best weights seen, and the weights at every iteration.

    `outputs` are out-of-fold, laid out member by output by row. A quarter of the rows decide when to stop.
    """
    n_members, size, n_rows = outputs.shape
    random = np.random.default_rng(seed)
    valid, train = np.split(random.permutation(n_rows), [max(int(VALIDATION_SHARE * n_rows), 1)])
    proper_loss = TASKS["regression" if size == 1 else "multiclass"].losses
    if size == 1:
        # In units of the target's variance, so that one range of rates suits every table.
        design, wanted, divisor = outputs[:, 0, train] - y.mean(), y[train] - y.mean(), len(train) * (y.var() or 1)
    else:
        # For two classes this is the paper's update, on the positive class alone.
        design, wanted = outputs[:, :, train].reshape(n_members, -1), np.eye(size)[:, y[train]].ravel()
        divisor = 2 * len(train)
    gram, pull = design @ design.T / divisor, design @ wanted / divisor
    given_to_truth = outputs[:, y[train], train] if size > 1 and gradient == "cross_entropy" else None
    held_out = np.ascontiguousarray(outputs[:, :, valid])

    weights: np.ndarray = np.ones(n_members) if init == "uniform" else random.uniform(size=(n_members,))
    path = [weights / weights.sum()]
    best, best_loss = 0, proper_loss(y[valid], combine("mean", path[0], held_out)).mean()
    while len(path) <= min(max_iter, best + patience):
        if given_to_truth is None:
            slope = gram @ path[-1] - pull
        else:
            slope = -(given_to_truth / (path[-1] @ given_to_truth + 1e-10)).mean(axis=1)
        path.append(onto_simplex(path[-1] - rate * slope))
        loss = proper_loss(y[valid], combine("mean", path[-1], held_out)).mean()
        if loss < best_loss * (1 - 1e-7):
            best, best_loss = len(path) - 1, loss
    return path[best], np.array(path)
