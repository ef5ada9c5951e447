"""The weighted logistic regression that corrects the risks at one horizon."""

import numpy as np

from tabtrial.predictor.links import log_odds, logistic
from tabtrial.tasks.censoring import Status
from tabtrial.tasks.classification import SCORE_PENALTY
from tabtrial.tasks.weighting import evidence_weights

# Priors, in units of summed log loss, that hold a small table's calibration near "no change". They are stronger
# than for classes, because a model of the whole follow-up knows more than the status at one horizon does.
BIAS_PENALTY = 3.0
POWER_PENALTY = 200.0
MOST_NEWTON_STEPS = 30
# A smaller step changes no risk that matters.
SMALLEST_STEP = 1e-4


def fit_log_odds(status: Status, risks: np.ndarray) -> tuple[float, float]:
    """The power, which is never negative, and the bias with which `power * log odds + bias` predicts best."""
    # Weighted so, the rows count for what they tell, even where a rare event's cases weigh little beside the others.
    residuals = status.has_event - status.weights @ status.has_event / status.weights.sum()
    status = Status(status.has_event, evidence_weights(status.weights, residuals**2))
    odds = log_odds(risks.astype(float))
    centre = odds.mean()
    design = np.array([np.ones(len(odds)), odds - centre])
    prior = np.array([centre, 1.0])
    penalty = np.array([BIAS_PENALTY, POWER_PENALTY])
    level, power = _newton(design, status, prior, penalty)
    if power < 0:
        (level,) = _newton(design[:1], status, prior[:1], penalty[:1])
        power = 0.0
    return float(power), float(level - power * centre)


def fit_risks(status: Status, score: np.ndarray) -> np.ndarray:
    """The risks of a logistic regression on one standardised score."""
    design = np.array([np.ones(len(score)), score])
    return logistic(_newton(design, status, np.zeros(2), np.full(2, SCORE_PENALTY)) @ design)


def _newton(design: np.ndarray, status: Status, prior: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    def loss_at(coefficients: np.ndarray) -> float:
        scores = coefficients @ design
        log_loss = status.weights @ (np.logaddexp(0, scores) - status.has_event * scores)
        return float(log_loss + penalty @ (coefficients - prior) ** 2 / 2)

    coefficients = prior
    for _ in range(MOST_NEWTON_STEPS):
        fitted = logistic(coefficients @ design)
        gradient = design @ (status.weights * (fitted - status.has_event)) + penalty * (coefficients - prior)
        hessian = (design * status.weights * fitted * (1 - fitted)) @ design.T + np.diag(penalty)
        move = np.linalg.solve(hessian, gradient)
        loss = loss_at(coefficients)
        while np.abs(move).max() >= SMALLEST_STEP and loss_at(coefficients - move) > loss:
            move /= 2
        if not np.abs(move).max() >= SMALLEST_STEP:
            break
        coefficients = coefficients - move
    return coefficients
