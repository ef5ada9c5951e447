"""A second-level model with one non-negative coefficient a member: log-linear for classes, linear for numbers."""

import dataclasses

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.evaluation.splits import Splitter
from tabtrial.families.base import Params, Range, Space

# The stack is scored on rows that its own coefficients were not fitted to, in so many folds.
N_FOLDS = 5


def space(pool: Pool) -> Space:
    """How many of the families' leaders to stack, and how hard to draw them towards a plain mean."""
    n_families = len(pool.leaders())
    return {"n_members": Range(min(2, n_families), n_families), "penalty": Range(0.1, 300.0, log=True)}


def starts(pool: Pool) -> list[Params]:
    """Every family, under a moderate penalty."""
    return [{"n_members": len(pool.leaders()), "penalty": 10.0}]


def fit(params: Params, pool: Pool) -> Combination:
    """The stack of the best families' leaders, fitted on all rows, with cross-fitted outputs to score it by."""
    members = list(pool.leaders().values())[: params["n_members"]]

    def stacked(rows: np.ndarray) -> Combination:
        outputs = pool.outputs[members][:, :, rows].astype(float)
        weights, intercepts = pool.outcomes.task.stack(pool.outcomes[rows], outputs, params["penalty"])
        return Combination(members, weights, "stack", intercepts)

    everything = np.arange(len(pool.outcomes))
    stack = stacked(everything)
    cross_fitted = stack.outputs(pool.outputs)
    for train, valid in Splitter(pool.outcomes, seed=pool.seed).folds(everything, N_FOLDS, complete=True):
        cross_fitted[:, valid] = stacked(train).outputs(pool.outputs[:, :, valid].astype(float))
    return dataclasses.replace(stack, cross_fitted=cross_fitted)


METHOD = Method("stacking", fit, space, starts, n_trials=12)
