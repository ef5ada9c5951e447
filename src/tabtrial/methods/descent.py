"""GBWOEM's gradient descent on ensemble weights, kept on the simplex."""

from collections.abc import Callable

import numpy as np

from tabtrial.predictor.links import weighted_mean
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import mean_and_spread, relative

INITS = ("uniform", "random")
GRADIENTS = ("squared_error", "cross_entropy")
# The share of the rows that decide when to stop, and that the gradient does not see.
VALIDATION_SHARE = 0.25
# A smaller share of the loss is rounding, and no gain.
SMALLEST_GAIN = 1e-7
# Keeps the slope finite where no member gives the truth any probability.
PROBABILITY_FLOOR = 1e-10

# From the members' weights to the loss's slope in each.
Slope = Callable[[np.ndarray], np.ndarray]


def onto_simplex(point: np.ndarray) -> np.ndarray:
    """The nearest vector of non-negative weights that sum to 1."""
    descending = np.sort(point)[::-1]
    excess = (descending.cumsum() - 1) / np.arange(1, len(point) + 1)
    return np.asarray(np.maximum(point - excess[np.flatnonzero(descending > excess)[-1]], 0))


def descend(
    outputs: np.ndarray,
    outcomes: Outcomes,
    *,
    init: str,
    gradient: str,
    rate: float,
    patience: int,
    max_iter: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The best weights seen, and the weights at every iteration.

    `outputs` are out-of-fold, laid out member by output by row. Whichever gradient is followed, the descent ends
    once the task's proper loss on the held-out rows has not fallen for `patience` iterations.
    """
    n_members, _, n_rows = outputs.shape
    random = np.random.default_rng(seed)
    n_valid = max(int(VALIDATION_SHARE * n_rows), 1)
    valid, train = np.split(random.permutation(n_rows), [n_valid])
    slope_at = SLOPES[outcomes.task.predicts][gradient](outputs, outcomes, train)
    held_out = np.ascontiguousarray(outputs[:, :, valid])
    held_out_outcomes = outcomes[valid]

    def loss_at(weights: np.ndarray) -> float:
        return held_out_outcomes.mean_loss(weighted_mean(weights, held_out))

    first: np.ndarray = np.ones(n_members) if init == "uniform" else random.uniform(size=(n_members,))
    path = [first / first.sum()]
    best = 0
    best_loss = loss_at(path[0])
    while len(path) <= min(max_iter, best + patience):
        path.append(onto_simplex(path[-1] - rate * slope_at(path[-1])))
        loss = loss_at(path[-1])
        if loss < best_loss * (1 - SMALLEST_GAIN):
            best = len(path) - 1
            best_loss = loss
    return path[best], np.array(path)


def _least_squares(design: np.ndarray, wanted: np.ndarray, divisor: float) -> Slope:
    """The rows are summed once, so that an iteration costs the same on a table of any size."""
    gram = design @ design.T / divisor
    pull = design @ wanted / divisor
    return lambda weights: gram @ weights - pull


def _squared_error_of_numbers(outputs: np.ndarray, outcomes: Outcomes, train: np.ndarray) -> Slope:
    y = outcomes.values
    mean, spread = mean_and_spread(y, outcomes.weights)
    roots = np.sqrt(relative(outcomes.weights[train]))
    # In units of the target's variance, so that one range of rates suits every table.
    divisor = len(train) * (spread**2 or 1)
    return _least_squares((outputs[:, 0, train] - mean) * roots, (y[train] - mean) * roots, divisor)


def _squared_error_of_probabilities(outputs: np.ndarray, outcomes: Outcomes, train: np.ndarray) -> Slope:
    n_members, n_classes, _ = outputs.shape
    roots = np.sqrt(relative(outcomes.weights[train])).astype(outputs.dtype)
    design = (outputs[:, :, train] * roots).reshape(n_members, -1)
    indicators = (np.eye(n_classes)[:, outcomes.values[train]] * roots).ravel()
    # Halved, for two classes this is the paper's update, on the positive class alone.
    return _least_squares(design, indicators, 2 * len(train))


def _squared_error_of_risks(outputs: np.ndarray, outcomes: Outcomes, train: np.ndarray) -> Slope:
    # The weights sum to 1, so the mean's error is the mean of the members' errors.
    errors = outcomes.task.loss_terms(outcomes[train], outputs[:, :, train])
    return _least_squares(errors, np.zeros(errors.shape[1]), errors.shape[1])


def _cross_entropy(outputs: np.ndarray, outcomes: Outcomes, train: np.ndarray) -> Slope:
    given_to_truth = outputs[:, outcomes.values[train], train]
    counted = given_to_truth * relative(outcomes.weights[train]).astype(outputs.dtype)
    return lambda weights: -(counted / (weights @ given_to_truth + PROBABILITY_FLOOR)).mean(axis=1)


# The gradients that each kind of output has. Only classes have a cross-entropy.
SLOPES = {
    "probabilities": {"squared_error": _squared_error_of_probabilities, "cross_entropy": _cross_entropy},
    "numbers": {"squared_error": _squared_error_of_numbers},
    "risks": {"squared_error": _squared_error_of_risks},
}
