"""XGBoost."""

import itertools
import json
from typing import Any

import numpy as np

from tabtrial.families.base import (
    ORDERED_TASKS,
    Family,
    Fitted,
    Params,
    Range,
    Rows,
    Shape,
    Space,
    Start,
    starts_from,
    tree_views,
)
from tabtrial.families.support.boosted_hazards import PERIODS, boosting_hazards
from tabtrial.families.support.counts import TARGET_LOSS, VARIANCE_POWERS, loss_space
from tabtrial.families.support.stopping import ROUNDS, ROUNDS_A_LOOK, Stopper, boosting_patience
from tabtrial.families.support.tree_export import Nodes, pack, with_starting_score
from tabtrial.predictor.trees import Trees

OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
    # `Rows.objective` gives the loss. This only leaves the scores as they are.
    "survival": "reg:squarederror",
}
# By `TARGET_LOSS`. Like every fit of a number, these stop by their squared error.
COUNT_OBJECTIVES: dict[str, Params] = {
    "poisson": {"objective": "count:poisson", "eval_metric": "rmse"},
    "tweedie": {
        "objective": "reg:tweedie",
        "eval_metric": "rmse",
        "tweedie_variance_power": VARIANCE_POWERS["tweedie"],
    },
}


def space(shape: Shape) -> Space:
    """The step size, the trees' size, and what each tree sees."""
    return {
        "view": tree_views(shape),
        "learning_rate": Range(0.03, 0.3, log=True),
        "max_depth": Range(2, 10),
        "min_child_weight": Range(0.05, 20.0, log=True),
        "subsample": Range(0.5, 1.0),
        "colsample_bynode": Range(0.15, 1.0),
        "reg_lambda": Range(0.01, 30.0, log=True),
        **loss_space(shape),
    }


def starts(shape: Shape) -> list[Start]:
    """One configuration. On a small table it is late in turn, since LightGBM finds much the same sooner."""
    default = {
        "view": "tree",
        "learning_rate": 0.1,
        "max_depth": 4 if shape.is_small else 6,
        "min_child_weight": 0.5,
        "subsample": 0.85,
        "colsample_bynode": 0.4,
        "reg_lambda": 1.0,
    }
    if shape.is_small:
        return starts_from(default, (21, {}))
    return starts_from(default, (8 if shape.is_large else 4, {}))


def hazards_space(shape: Shape) -> Space:
    """For a time to an event, also the periods. A leaf's weight is its expected events."""
    return {**space(shape), "min_child_weight": Range(1.0, 30.0, log=True), "periods": PERIODS}


def hazards_starts(shape: Shape) -> list[Start]:
    """Shallow trees with proportional hazards."""
    changes = {"max_depth": 4 if shape.is_large else 2, "min_child_weight": 3.0, "reg_lambda": 10.0, "periods": 1}
    return starts_from(starts(shape)[0].params, (14, changes))


def fit(params: Params, rows: Rows) -> Fitted:
    """Boost until the validation loss stops falling, and read the trees from XGBoost's JSON."""
    import xgboost

    params |= {
        "objective": OBJECTIVES[rows.task],
        "num_class": rows.n_outputs,
        "max_bin": 64 if rows.is_small else 256,
        "nthread": 1,
        "seed": rows.seed,
        "verbosity": 0,
    }
    params |= COUNT_OBJECTIVES.get(params.pop(TARGET_LOSS, ""), {})
    if rows.directions is not None:
        params["monotone_constraints"] = tuple(rows.directions.tolist())
    train = xgboost.QuantileDMatrix(rows.x, rows.y, weight=rows.weights, nthread=1, max_bin=params["max_bin"])
    valid = xgboost.DMatrix(rows.x_valid, rows.y_valid, weight=rows.valid_weights, nthread=1)
    booster = xgboost.Booster(params, [train, valid])
    stopper = Stopper(rows, boosting_patience(params["learning_rate"]))
    objective = rows.objective
    slopes = None if objective is None else lambda scores, _: objective.slopes(scores)
    while True:
        for step in range(ROUNDS_A_LOOK):
            booster.update(train, stopper.rounds + step, slopes)
        if stopper.should_stop(_valid_loss(booster, valid, rows), ROUNDS_A_LOOK):
            break
    booster = booster[: stopper.kept_rounds]

    def scores(x: np.ndarray) -> np.ndarray:
        return np.asarray(booster.predict(xgboost.DMatrix(x, nthread=1), output_margin=True))

    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    part = with_starting_score(_export(model, rows.n_outputs), scores, rows.x)
    return Fitted(part, scores, {ROUNDS: stopper.rounds}, stages=stopper.stages(part))


def _valid_loss(booster: Any, valid: Any, rows: Rows) -> float:
    if rows.objective:
        return rows.objective.valid_loss(booster.predict(valid, output_margin=True))
    # The evaluation comes as text that ends in ":<loss>".
    return float(booster.eval(valid).rpartition(":")[2])


def _export(model: dict[str, Any], n_outputs: int) -> Trees:
    def joined(key: str) -> np.ndarray:
        return np.array(list(itertools.chain.from_iterable(tree[key] for tree in model["trees"])))

    # At a leaf the condition is its value; at a split, values strictly below it go left.
    conditions = joined("split_conditions").astype(np.float32)
    nodes = Nodes(
        sizes=np.array([len(tree["left_children"]) for tree in model["trees"]]),
        left=joined("left_children"),
        right=joined("right_children"),
        feature=joined("split_indices"),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),
        missing_left=joined("default_left"),
        value=conditions[:, None],
        traffic=-np.arange(len(conditions)),
    )
    return pack(nodes, np.array(model["tree_info"]), np.zeros(n_outputs))


FAMILY = Family(
    "xgboost",
    fit,
    space,
    starts,
    is_default=lambda shape: not shape.has_many_classes,
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
FAMILY = FAMILY.also_for("survival", boosting_hazards(fit), hazards_space, hazards_starts, is_monotone=True)
