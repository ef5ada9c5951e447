"""GBWOEM: weights by gradient descent, over every subset of five tuned base models."""

from tabtrial.ensembles.base import Combination, Method, Pool
from tabtrial.families.base import Params, Range, Space
from tabtrial.methods.descent import GRADIENTS, INITS, descend

BASE_FAMILIES = ("logistic", "decision_tree", "random_forest", "knn", "mlp")
MOST_ITERATIONS = 400
# Numbers have no cross-entropy.
GRADIENTS_OF = {"probabilities": GRADIENTS, "numbers": GRADIENTS[:1]}


def space(pool: Pool) -> Space:
    return {
        "subset": pool.subsets(BASE_FAMILIES),
        "init": INITS,
        "gradient": GRADIENTS_OF[pool.outcomes.task.predicts],
        "rate": Range(0.01, 5.0, log=True),
        "patience": Range(3, 50, log=True),
    }


def starts(pool: Pool) -> list[Params]:
    default = {"gradient": GRADIENTS[0], "rate": 1.0, "patience": 10}
    return [default | {"subset": subset, "init": init} for subset in pool.subsets(BASE_FAMILIES) for init in INITS]


def fit(params: Params, pool: Pool) -> Combination:
    members = pool.members_of(params["subset"])
    settings = (params["init"], params["gradient"], params["rate"], params["patience"], MOST_ITERATIONS, pool.seed)
    weights, path = descend(pool.outputs[members], pool.outcomes.values, *settings)
    paths = {pool.names[member]: steps.round(5).tolist() for member, steps in zip(members, path.T, strict=True)}
    return Combination(members, weights, details={"iterations": len(path) - 1, "weights_path": paths})


METHOD = Method("gbwoem", fit, space, starts, 80, BASE_FAMILIES)
