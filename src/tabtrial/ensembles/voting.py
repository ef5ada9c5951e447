"""Equal votes of the families' best trials: hard votes on labels, or soft ones on probabilities."""

import numpy as np

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Params, Space

BASE_FAMILIES = ("knn", "decision_tree", "random_forest", "adaboost")
# A hard vote needs labels to vote for.
KINDS = {"probabilities": ["soft", "hard"], "numbers": ["soft"]}


def space(pool: Pool) -> Space:
    return {"subset": pool.subsets(BASE_FAMILIES), "voting": KINDS[pool.outcomes.task.predicts]}


def starts(pool: Pool) -> list[Params]:
    return [
        {"subset": subset, "voting": kind}
        for subset in pool.subsets(BASE_FAMILIES)
        for kind in KINDS[pool.outcomes.task.predicts]
    ]


def fit(params: Params, pool: Pool) -> Combination:
    members = pool.members_of(params["subset"])
    vote = Combination(
        members, np.full(len(members), 1 / len(members)), "vote" if params["voting"] == "hard" else "mean"
    )
    if vote.rule == "vote":
        # Shares of votes are not risks until they are calibrated.
        vote.calibration = pool.outcomes.task.calibration(pool.outcomes, vote.outputs(pool.outputs), 0.5 / len(members))
    return vote


METHOD = Method("voting", fit, space, starts, 52, BASE_FAMILIES)
