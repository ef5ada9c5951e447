"""A second-level model with one non-negative coefficient a member: log-linear for classes, linear for numbers."""

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.evaluation.calibration import BIAS_PENALTY, fit_log_linear
from tabtrial.evaluation.splits import Splitter
from tabtrial.families.base import Params, Range, Space
from tabtrial.predictor.ensemble import Calibration


def space(pool: Pool) -> Space:
    return {
        "n_members": Range(min(2, len(pool.leaders())), len(pool.leaders())),
        "penalty": Range(0.1, 300.0, log=True),
    }


def _fit_rows(members: list[int], outputs: np.ndarray, y: np.ndarray, penalty: float) -> Combination:
    """The penalty draws the coefficients towards a plain mean."""
    equal = np.full(len(members), 1 / len(members))
    if outputs.shape[1] > 1:
        weights, bias = fit_log_linear(np.log(outputs), y, equal, penalty, BIAS_PENALTY)
        return Combination(members, weights, "stack", Calibration(bias))
    from scipy.optimize import nnls

    x = outputs[:, 0].T
    pull = np.sqrt(penalty) * (y - x.mean(axis=1)).std()
    weights = nnls(np.vstack([x - x.mean(axis=0), pull * np.eye(len(members))]), np.append(y - y.mean(), pull * equal))[
        0
    ]
    return Combination(members, weights, "stack", Calibration(np.array([np.mean(y - x @ weights)])))


def fit(params: Params, pool: Pool) -> Combination:
    members = list(pool.leaders().values())[: params["n_members"]]
    outputs, positions = pool.outputs[members].astype(float), list(range(len(members)))
    stack = _fit_rows(members, outputs, pool.y, params["penalty"])
    stack.cross_fitted = stack.outputs(pool.outputs)
    for train, valid in Splitter(pool.y, pool.units, seed=pool.seed).folds(np.arange(len(pool.y)), 5, complete=True):
        fold = _fit_rows(positions, outputs[:, :, train], pool.y[train], params["penalty"])
        stack.cross_fitted[:, valid] = fold.outputs(outputs[:, :, valid])
    return stack


METHOD = Method("stacking", fit, space, lambda pool: [{"n_members": len(pool.leaders()), "penalty": 10.0}], 12)
