"""What is fitted on out-of-fold predictions after the models: calibration, thresholds and intervals."""

import math

import numpy as np

from tabtrial.evaluation.metrics import DECISION_METRICS, Scorer
from tabtrial.predictor.ensemble import Calibration, softmax
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.model import Target, decide

INTERVAL_COVERAGE = 0.9
MOST_CELLS = 200_000
# Priors, in units of summed log loss, that hold a small table's calibration near "no change".
POWER_PENALTY, BIAS_PENALTY = 2.0, 1.0


def class_shares(y: np.ndarray, n_classes: int) -> np.ndarray:
    return (np.bincount(y, minlength=n_classes) + 0.5) / (len(y) + 0.5 * n_classes)


def fit_log_linear(
    inputs: np.ndarray, y: np.ndarray, prior_weights: np.ndarray, weight_penalty: float, bias_penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights `w >= 0` and biases that best predict `y` as softmax(w · inputs + biases), by Newton's method.

    `inputs` are log probabilities, laid out input by class by row. The class shares are the point of rest:
    with no weight on any input, they are the prediction.
    """
    n_inputs, n_classes, n_rows = inputs.shape
    rest = np.log(class_shares(y, n_classes))
    step = n_rows * n_classes // MOST_CELLS + 1
    inputs, y = inputs[:, :, ::step] - rest[:, None], y[::step]
    rows, counts = np.arange(len(y)), np.bincount(y, minlength=n_classes)
    prior = np.concatenate([prior_weights, np.zeros(n_classes)])
    penalty = np.repeat([weight_penalty, bias_penalty], [n_inputs, n_classes])

    def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
        p = softmax(np.tensordot(theta[:n_inputs], inputs, 1) + (rest + theta[n_inputs:])[:, None])
        return float(-np.log(p[y, rows] + 1e-300).sum() + penalty @ (theta - prior) ** 2 / 2), p

    theta = prior
    loss, p = evaluate(theta)
    for _ in range(30):
        centred = inputs - (inputs * p).sum(axis=1, keepdims=True)
        weighted = centred * p
        gradient = np.concatenate([-centred[:, y, rows].sum(axis=1), p.sum(axis=1) - counts]) + penalty * (
            theta - prior
        )
        across = weighted.sum(axis=2)
        among_inputs = weighted.reshape(n_inputs, -1) @ centred.reshape(n_inputs, -1).T
        hessian = np.block([[among_inputs, across], [across.T, np.diag(p.sum(axis=1)) - p @ p.T]]) + np.diag(penalty)
        free = (np.arange(len(theta)) >= n_inputs) | (theta > 0) | (gradient < 0)
        move = np.zeros(len(theta))
        move[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if gradient @ move < 1e-3:
            break
        for halving in range(20):
            trial = theta - move / 2**halving
            trial[:n_inputs] = np.maximum(trial[:n_inputs], 0)
            trial_loss, trial_p = evaluate(trial)
            if trial_loss < loss:
                theta, loss, p = trial, trial_loss, trial_p
                break
        else:
            break
    return theta[:n_inputs], theta[n_inputs:] + (1 - theta[:n_inputs].sum()) * rest


def fit_calibration(y: np.ndarray, outputs: np.ndarray, floor: float) -> Calibration:
    """A temperature and class biases. The biases also undo the shift in prevalence that resampling causes."""
    if len(outputs) == 1:
        return Calibration(np.zeros(1))
    power, bias = fit_log_linear(np.log(outputs + floor)[None], y, np.ones(1), POWER_PENALTY, BIAS_PENALTY)
    return Calibration(bias, float(power[0]), floor)


def fit_class_weights(
    target: Target, y: np.ndarray, outputs: np.ndarray, metric: str, min_sensitivity: float | None
) -> np.ndarray | None:
    """Weights on the probabilities that make the decisions suit the metric; None to predict the likeliest class."""
    if min_sensitivity is not None:
        return _weights_for_sensitivity(target, outputs[target.positive, y == target.positive], min_sensitivity)
    if metric not in DECISION_METRICS or metric == "accuracy":
        return None
    # One knob, from the likeliest class (0) past equal priors (1): many thresholds would overfit rare classes.
    shares = class_shares(y, target.size)
    candidates = [shares**-strength for strength in sorted(np.linspace(0, 1.5, 13), key=lambda s: abs(s - 0.75))]
    if target.task == "binary":
        cuts = sorted(np.linspace(0.02, 0.98, 25), key=lambda cut: abs(cut - 0.5))
        candidates += [_weights_for_threshold(target, cut) for cut in cuts]
    # Recall or specificity alone is best when one class is always predicted, which helps nobody.
    goal = {"recall": "balanced_accuracy", "specificity": "balanced_accuracy", "precision": "f1"}.get(metric, metric)
    scores = [Scorer(target, y, outputs, decide(outputs, weights)).value(goal) for weights in candidates]
    best = candidates[int(np.nan_to_num(scores).argmax())]
    return np.asarray(best / best.sum())


def _rank_of_lowest_caught(n_events: int, sensitivity: float) -> int:
    """The conformal rank: a further event scores at least this high with the probability asked for."""
    return math.floor((1 - sensitivity) * (n_events + 1) + 1e-9)


def check_sensitivity(target: Target, y: np.ndarray, sensitivity: float) -> None:
    if target.task != "binary":
        raise InputError(f"--min-sensitivity needs a binary target, but {target.name!r} is {target.task}.")
    if _rank_of_lowest_caught(n_events := int((y == target.positive).sum()), sensitivity) < 1:
        raise InputError(
            f"--min-sensitivity {sensitivity} needs at least {math.ceil(sensitivity / (1 - sensitivity) - 1e-9)} "
            f"positive rows to validate on, but there are {n_events}. Ask for less."
        )


def _weights_for_sensitivity(target: Target, event_risks: np.ndarray, sensitivity: float) -> np.ndarray:
    rank = max(_rank_of_lowest_caught(len(event_risks), sensitivity), 1)
    lowest_caught = np.sort(event_risks)[rank - 1] if len(event_risks) else 0.5
    return _weights_for_threshold(target, lowest_caught * (1 - 1e-6))


def _weights_for_threshold(target: Target, threshold: float) -> np.ndarray:
    return np.where(np.arange(2) == target.positive, 1 - threshold, threshold)


def conformal_radius(y: np.ndarray, predictions: np.ndarray) -> float:
    errors = np.sort(np.abs(y - predictions))
    return float(errors[min(math.ceil(INTERVAL_COVERAGE * (len(y) + 1)), len(y)) - 1])
