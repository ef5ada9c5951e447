"""GBWOEM: weights by gradient descent, over every subset of five tuned base models."""

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Params, Range, Space
from tabtrial.methods.descent import INITS, SLOPES, descend

# The paper's five.
BASE_FAMILIES = ("logistic", "decision_tree", "random_forest", "knn", "mlp")
# A bound on a trial's time. Most descents run out of patience long before.
MOST_ITERATIONS = 400


def space(pool: Pool) -> Space:
    """Which families take part, and how the descent starts, steps and stops."""
    return {
        "subset": pool.subsets(BASE_FAMILIES),
        "init": INITS,
        "gradient": tuple(SLOPES[pool.outcomes.task.predicts]),
        "rate": Range(0.01, 5.0, log=True),
        "patience": Range(3, 50, log=True),
    }


def starts(pool: Pool) -> list[Params]:
    """Every subset, from both kinds of starting weights."""
    default = {"gradient": "squared_error", "rate": 1.0, "patience": 10}
    return [default | {"subset": subset, "init": init} for subset in pool.subsets(BASE_FAMILIES) for init in INITS]


def fit(params: Params, pool: Pool) -> Combination:
    """Descend on the weights of the subset's best trials, and keep their path for the trial's record."""
    members = pool.members_of(params["subset"])
    weights, path = descend(
        pool.outputs[members],
        pool.outcomes,
        init=params["init"],
        gradient=params["gradient"],
        rate=params["rate"],
        patience=params["patience"],
        max_iter=MOST_ITERATIONS,
        seed=pool.seed,
    )
    paths = {pool.names[member]: steps.round(5).tolist() for member, steps in zip(members, path.T, strict=True)}
    return Combination(members, weights, details={"iterations": len(path) - 1, "weights_path": paths})


METHOD = Method("gbwoem", fit, space, starts, n_trials=80, families=BASE_FAMILIES)
