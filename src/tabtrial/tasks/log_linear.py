"""The small multinomial regression behind calibration and stacking."""

import numpy as np

from tabtrial.predictor.links import softmax
from tabtrial.tasks.outcomes import Outcomes

# Beyond this many rows times classes, a sample settles these few coefficients as well.
MOST_CELLS = 200_000
MOST_NEWTON_STEPS = 30
MOST_HALVINGS = 20
# A step that promises less than this, in summed log loss, is not worth taking.
SMALLEST_GAIN = 1e-3


def class_shares(outcomes: Outcomes, n_classes: int) -> np.ndarray:
    """Each class's share of the population, with half a row of its own added so that none is zero."""
    counts = np.bincount(outcomes.values, minlength=n_classes)
    totals = np.bincount(outcomes.values, outcomes.weights, n_classes)
    one_row = np.where(counts > 0, totals / np.maximum(counts, 1), outcomes.weights.min())
    padded = totals + one_row / 2
    return np.asarray(padded / padded.sum())


def fit_log_linear(
    inputs: np.ndarray, outcomes: Outcomes, prior_weights: np.ndarray, weight_penalty: float, bias_penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights `w >= 0` and biases that best predict the classes as softmax(w · inputs + biases), by Newton's method.

    `inputs` are log probabilities, laid out input by class by row. The class shares are the point of rest:
    with no weight on any input, they are the prediction.
    """
    n_inputs, n_classes, n_rows = inputs.shape
    rest = np.log(class_shares(outcomes, n_classes))
    step = n_rows * n_classes // MOST_CELLS + 1
    inputs = inputs[:, :, ::step] - rest[:, None]
    y = outcomes.values[::step]
    counts = outcomes[::step].fitting_weights()
    # The coefficients are the weights, followed by the biases.
    prior = np.concatenate([prior_weights, np.zeros(n_classes)])
    penalty = np.repeat([weight_penalty, bias_penalty], [n_inputs, n_classes])
    is_bias = np.arange(len(prior)) >= n_inputs

    def evaluate(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        biases = rest + coefficients[n_inputs:]
        probabilities = softmax(np.tensordot(coefficients[:n_inputs], inputs, 1) + biases[:, None])
        log_loss = -(counts * np.log(probabilities[y, np.arange(len(y))] + 1e-300)).sum()
        return float(log_loss + penalty @ (coefficients - prior) ** 2 / 2), probabilities

    coefficients = prior
    loss, probabilities = evaluate(coefficients)
    for _ in range(MOST_NEWTON_STEPS):
        gradient, hessian = _derivatives(inputs, y, counts, probabilities)
        gradient += penalty * (coefficients - prior)
        hessian += np.diag(penalty)
        # A weight at zero stays there unless the loss pulls it up.
        is_free = is_bias | (coefficients > 0) | (gradient < 0)
        move = np.zeros(len(coefficients))
        move[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        if gradient @ move < SMALLEST_GAIN:
            break
        for halving in range(MOST_HALVINGS):
            candidate = coefficients - move / 2**halving
            candidate[:n_inputs] = np.maximum(candidate[:n_inputs], 0)
            candidate_loss, probabilities = evaluate(candidate)
            if candidate_loss < loss:
                coefficients = candidate
                loss = candidate_loss
                break
        else:
            break
    weights = coefficients[:n_inputs]
    return weights, coefficients[n_inputs:] + (1 - weights.sum()) * rest


def _derivatives(
    inputs: np.ndarray, y: np.ndarray, counts: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the Hessian of the summed log loss, in which each row has its entry of `counts`."""
    n_inputs, n_classes, n_rows = inputs.shape
    centred = inputs - (inputs * probabilities).sum(axis=1, keepdims=True)
    counted = probabilities * counts
    expected_counts = counted.sum(axis=1)
    by_weight = -(counts * centred[:, y, np.arange(n_rows)]).sum(axis=1)
    by_bias = expected_counts - np.bincount(y, counts, n_classes)

    weighted = centred * counted
    among_weights = weighted.reshape(n_inputs, -1) @ centred.reshape(n_inputs, -1).T
    across = weighted.sum(axis=2)
    among_biases = np.diag(expected_counts) - counted @ probabilities.T
    return np.concatenate([by_weight, by_bias]), np.block([[among_weights, across], [across.T, among_biases]])
