"""Greedy weighted averaging over all complete trials, trimmed to the members that earn their prediction time."""

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Params, Range, Space
from tabtrial.predictor.links import SMALLEST_PROBABILITY
from tabtrial.tasks.outcomes import Outcomes

DEFAULT = {"per_family": 12, "steps": 25, "trim": 0.012}
# So many rows settle the weights as well as all would.
MOST_ROWS = 20_000
# A member stays if it cuts the loss by the share `trim` for each unit of its prediction time, in nanoseconds a row.
COST_UNIT = 100_000
# What any member costs beyond its model, in the same nanoseconds.
MEMBER_COST = 2000


def space(pool: Pool) -> Space:
    """How many of each family's best trials may take part, for how many steps, and how hard to trim."""
    return {"per_family": Range(1, 12, log=True), "steps": Range(8, 30), "trim": Range(0.012, 0.04, log=True)}


def starts(pool: Pool) -> list[Params]:
    """From the whole pool down to each family's leader."""
    return [DEFAULT, DEFAULT | {"per_family": 3}, DEFAULT | {"per_family": 1}]


def fit(params: Params, pool: Pool) -> Combination:
    """The blend, on the task's proper loss."""
    task = pool.outcomes.task
    place_in_family = np.array([pool.families[:index].count(family) for index, family in enumerate(pool.families)])
    allowed = np.flatnonzero(place_in_family < params["per_family"])
    rows = slice(None, None, len(pool.outcomes) // MOST_ROWS + 1)
    outcomes = pool.outcomes[rows]
    terms = task.loss_terms(outcomes, pool.outputs[:, :, rows])[allowed].astype(np.float32)
    weights, loss = _greedy_weights(outcomes, terms, params["steps"])
    costs = (pool.costs[allowed] + MEMBER_COST) / COST_UNIT
    weights = _trimmed(outcomes, terms, weights, least_gains=params["trim"] * loss * costs)

    blend = Combination(allowed[weights > 0].tolist(), weights[weights > 0])
    if len(blend.members) == 1:
        return blend
    # A mean of calibrated probabilities is underconfident.
    calibration = task.calibration(pool.outcomes, blend.outputs(pool.outputs), SMALLEST_PROBABILITY)
    return Combination(blend.members, blend.weights, calibration=calibration)


def _greedy_weights(outcomes: Outcomes, terms: np.ndarray, n_steps: int) -> tuple[np.ndarray, float]:
    """Each step adds whichever member helps the mean most. The best step's weights, and its loss."""
    counts = np.zeros(len(terms))
    total = np.zeros(terms.shape[1], np.float32)
    best_weights = counts
    best_loss = np.inf
    for step in range(1, n_steps + 1):
        losses = outcomes.task.loss_of_terms(outcomes, (total + terms) / np.float32(step))
        pick = losses.argmin()
        counts[pick] += 1
        total += terms[pick]
        if losses[pick] < best_loss:
            best_weights = counts / step
            best_loss = losses[pick]
    return best_weights, best_loss


def _trimmed(outcomes: Outcomes, terms: np.ndarray, weights: np.ndarray, least_gains: np.ndarray) -> np.ndarray:
    """Drop members one at a time, until each that is left cuts the loss by its entry in `least_gains`."""
    weights = weights.copy()
    while len(members := np.flatnonzero(weights)) > 1:
        mixture = weights[members] @ terms[members]
        own = weights[members, None]
        without_each = (mixture - own * terms[members]) / (1 - own)
        loss = outcomes.task.loss_of_terms(outcomes, mixture)
        margins = outcomes.task.loss_of_terms(outcomes, without_each) - loss - least_gains[members]
        if margins.min() > 0:
            break
        weights[members[margins.argmin()]] = 0
        weights /= weights.sum()
    return weights


METHOD = Method("blend", fit, space, starts, n_trials=6)
