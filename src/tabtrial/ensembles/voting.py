"""Equal votes of the families' best trials: hard votes on labels, or soft ones on probabilities."""

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Params, Space
from tabtrial.predictor.links import FORMS

# Searched when the user names no models. They err in different ways, which a vote needs.
BASE_FAMILIES = ("knn", "decision_tree", "random_forest", "adaboost")
# A hard vote needs labels to vote for.
KINDS = {"probabilities": ["soft", "hard"], "numbers": ["soft"], "risks": ["soft"]}


def space(pool: Pool) -> Space:
    """Which families vote, and how."""
    return {"subset": pool.subsets(BASE_FAMILIES), "voting": KINDS[pool.outcomes.task.predicts]}


def starts(pool: Pool) -> list[Params]:
    """The whole space, largest subsets first."""
    return [
        {"subset": subset, "voting": kind}
        for subset in pool.subsets(BASE_FAMILIES)
        for kind in KINDS[pool.outcomes.task.predicts]
    ]


def fit(params: Params, pool: Pool) -> Combination:
    """Equal weights for the subset's best trials."""
    members = pool.members_of(params["subset"])
    weights = np.full(len(members), 1 / len(members))
    if params["voting"] == "soft":
        return Combination(members, weights)
    # Shares of votes are not risks until they are calibrated. A class without votes is given half of one.
    shares = FORMS[pool.outcomes.task.predicts].vote(weights, pool.outputs[members])
    calibration = pool.outcomes.task.calibration(pool.outcomes, shares, floor=0.5 / len(members))
    return Combination(members, weights, "vote", calibration)


METHOD = Method("voting", fit, space, starts, n_trials=52, families=BASE_FAMILIES)
