"""XGBoost."""

import itertools
import json
from typing import Any

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Range, Rows, Shape, Space, Start, starts_from, tree_views
from tabtrial.families.support.stopping import Stopper, boosting_patience
from tabtrial.families.support.tree_export import Nodes, pack
from tabtrial.predictor.parts import Trees


def space(shape: Shape) -> Space:
    return {
        "view": tree_views(shape),
        "learning_rate": Range(0.03, 0.3, log=True),
        "max_depth": Range(2, 10),
        "min_child_weight": Range(0.05, 20.0, log=True),
        "subsample": Range(0.5, 1.0),
        "colsample_bynode": Range(0.15, 1.0),
        "reg_lambda": Range(0.01, 30.0, log=True),
    }


def starts(shape: Shape) -> list[Start]:
    default = {
        "view": "tree",
        "learning_rate": 0.1,
        "max_depth": 4 if shape.n_rows < 2000 else 6,
        "min_child_weight": 0.5,
        "subsample": 0.85,
        "colsample_bynode": 0.4,
        "reg_lambda": 1.0,
    }
    return starts_from(default, (21 if shape.n_rows < 10_000 else 12, {}))


def fit(params: Params, rows: Rows) -> Fitted:
    import xgboost

    objective = "multi:softprob" if rows.n_classes > 2 else "binary:logistic" if rows.n_classes else "reg:squarederror"
    params |= {"objective": objective, "nthread": 1, "seed": rows.seed, "verbosity": 0}
    params |= {"max_bin": 64 if len(rows.y) < 2000 else 256} | (
        {"num_class": rows.n_classes} if rows.n_classes > 2 else {}
    )
    train = xgboost.QuantileDMatrix(rows.x, rows.y, weight=rows.weights, nthread=1, max_bin=params["max_bin"])
    valid = xgboost.DMatrix(rows.x_valid, rows.y_valid, nthread=1)
    booster, stopper = (
        xgboost.Booster(params, [train, valid]),
        Stopper(rows, boosting_patience(params["learning_rate"])),
    )
    while True:
        for step in range(4):
            booster.update(train, stopper.rounds + step)
        if stopper.should_stop(float(booster.eval(valid).rpartition(":")[2]), 4):
            break
    booster = booster[: stopper.kept_rounds]

    def scores(x: np.ndarray) -> np.ndarray:
        return np.asarray(booster.predict(xgboost.DMatrix(x, nthread=1), output_margin=True))

    part = _export(json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"], rows.n_outputs)
    # The starting score is what the trees leave unexplained on any row.
    part.base = scores(rows.x[:1]).ravel() - part.scores(np.array(rows.x[:1].T, order="C")).ravel()
    return Fitted(part, scores, stages=stopper.stages(part))


def _export(model: dict[str, Any], n_outputs: int) -> Trees:
    def joined(key: str) -> np.ndarray:
        return np.array(list(itertools.chain.from_iterable(tree[key] for tree in model["trees"])))

    # At a leaf the condition is its value; at a split, values strictly below it go left.
    conditions = joined("split_conditions").astype(np.float32)
    nodes = Nodes(
        np.array([len(tree["left_children"]) for tree in model["trees"]]),
        joined("left_children"),
        joined("right_children"),
        joined("split_indices"),
        np.nextafter(conditions, np.float32(-np.inf)),
        joined("default_left"),
        conditions[:, None],
        -np.arange(len(conditions)),
    )
    return pack(nodes, np.array(model["tree_info"]), np.zeros(n_outputs))


FAMILY = Family("xgboost", fit, space, starts, is_default=lambda shape: shape.n_classes <= 20, watches_clock=True)
