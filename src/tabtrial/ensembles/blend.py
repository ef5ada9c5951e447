"""Greedy weighted averaging over all complete trials, trimmed to the members that earn their prediction time."""

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.evaluation.calibration import fit_calibration
from tabtrial.families.base import Params, Range, Space
from tabtrial.predictor.ensemble import SMALLEST_PROBABILITY

DEFAULT = {"per_family": 12, "steps": 25, "trim": 0.001}
MOST_ROWS = 20_000
# A member stays if it cuts the loss by the share `trim` for each unit of its prediction time. In nanoseconds a row.
COST_UNIT, MEMBER_COST = 100_000, 2000


def space(pool: Pool) -> Space:
    return {"per_family": Range(1, 12, log=True), "steps": Range(8, 30), "trim": Range(0.001, 0.01, log=True)}


def weigh(params: Params, pool: Pool) -> np.ndarray:
    """A weight for every trial in the pool."""
    rank = np.array([pool.families[:index].count(family) for index, family in enumerate(pool.families)])
    allowed, rows = np.flatnonzero(rank < params["per_family"]), np.arange(0, len(pool.y), len(pool.y) // MOST_ROWS + 1)
    is_regression = pool.outputs.shape[1] == 1
    if is_regression:
        terms = (pool.outputs[allowed, 0][:, rows] - pool.y[rows]) / (pool.y.std() or 1)
    else:
        terms = pool.outputs[allowed[:, None], pool.y[rows], rows]
    terms = terms.astype(np.float32)

    def losses(mixtures: np.ndarray) -> np.ndarray:
        """RMSE or log loss: both depend on the weighted mean of the terms alone."""
        return np.asarray(np.sqrt((mixtures**2).mean(axis=-1)) if is_regression else -np.log(mixtures).mean(axis=-1))

    counts, total = np.zeros(len(allowed)), np.zeros(len(rows), np.float32)
    weights, best_loss = counts, np.inf
    for step in range(1, params["steps"] + 1):
        candidates = losses((total + terms) / np.float32(step))
        pick = candidates.argmin()
        counts[pick] += 1
        total += terms[pick]
        if candidates[pick] < best_loss:
            weights, best_loss = counts / step, candidates[pick]
    costs = (pool.costs[allowed] + MEMBER_COST) / COST_UNIT
    while len(members := np.flatnonzero(weights)) > 1:
        mixture, own = weights[members] @ terms[members], weights[members, None]
        without = (mixture - own * terms[members]) / (1 - own)
        harm = losses(without if is_regression else np.maximum(without, 1e-9)) - losses(mixture)
        margin = harm - params["trim"] * best_loss * costs[members]
        if margin.min() > 0:
            break
        weights[members[margin.argmin()]] = 0
        weights /= weights.sum()
    full = np.zeros(len(pool.names))
    full[allowed] = weights
    return full


def fit(params: Params, pool: Pool) -> Combination:
    weights = weigh(params, pool)
    blend = Combination(np.flatnonzero(weights).tolist(), weights[weights > 0])
    if pool.outputs.shape[1] > 1 and len(blend.members) > 1:
        # A mean of calibrated probabilities is underconfident.
        blend.calibration = fit_calibration(pool.y, blend.outputs(pool.outputs), SMALLEST_PROBABILITY)
    return blend


METHOD = Method("blend", fit, space, lambda _: [DEFAULT, DEFAULT | {"per_family": 3}, DEFAULT | {"per_family": 1}], 6)
