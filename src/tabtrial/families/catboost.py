"""CatBoost."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tabtrial.families.base import (
    Family,
    Fitted,
    Params,
    Range,
    Rows,
    Shape,
    Space,
    Start,
    is_expandable,
    starts_from,
    tree_views,
)
from tabtrial.families.support.pairs import pair_counts, with_pairs
from tabtrial.families.support.stopping import Stopper, boosting_patience
from tabtrial.predictor.parts import Dense, SymmetricTrees

MOST_ROUNDS = 1500


def space(shape: Shape) -> Space:
    return {
        "view": tree_views(shape),
        "learning_rate": Range(0.03, 0.25, log=True),
        "depth": Range(3, 8),
        "l2_leaf_reg": Range(0.3, 20.0, log=True),
        "random_strength": Range(0.1, 5.0, log=True),
        "rsm": Range(0.1, 1.0),
        "pairs": pair_counts(shape),
    }


def starts(shape: Shape) -> list[Start]:
    default = {
        "view": tree_views(shape)[-1],
        "learning_rate": 0.08 if shape.n_rows < 2000 else 0.14,
        "depth": 5 if shape.n_rows < 2000 else 6,
        "l2_leaf_reg": 2.0,
        "random_strength": 1.0,
    }

    def with_count(pairs: int) -> Params:
        return {"pairs": pairs, "rsm": float(np.clip(10 / (shape.n_features + pairs), 0.1, 1))}

    if not is_expandable(shape):
        return starts_from(default, (8, with_count(0)))
    paired = with_count(pair_counts(shape)[1])
    plain_turn, paired_turn = (19, 12) if shape.n_rows < 10_000 else (7, 15)
    return starts_from(default, (plain_turn, with_count(0)), (paired_turn, paired))


def fit(params: Params, rows: Rows) -> Fitted:
    import catboost

    if not (np.nan_to_num(rows.x[:5000], nan=-1e30) != np.nan_to_num(rows.x[0], nan=-1e30)).any():
        # CatBoost refuses a fold in which no feature varies.
        flat = Dense([np.zeros((rows.n_outputs, rows.x.shape[1]))], [np.zeros(rows.n_outputs)])
        return Fitted(flat, lambda x: np.zeros((len(x), rows.n_outputs)))
    loss = "MultiClass" if rows.n_classes > 2 else "Logloss" if rows.n_classes else "RMSE"
    stopper = Stopper(rows, 1.5 * boosting_patience(params["learning_rate"]))

    class Callback:
        def after_iteration(self, info: Any) -> bool:
            return not stopper.should_stop(info.metrics["validation"][loss][-1])

    params |= {
        "loss_function": loss,
        "iterations": MOST_ROUNDS,
        "border_count": 32 if len(rows.y) < 2000 else 128,
        "leaf_estimation_iterations": 1,
        "boosting_type": "Plain",
        "use_best_model": not rows.wants_stages,
        "thread_count": 1,
        "random_seed": rows.seed,
        "allow_writing_files": False,
        "allow_const_label": True,
        "logging_level": "Silent",
    }
    model = catboost.CatBoost(params)
    train = catboost.Pool(rows.x, rows.y, weight=rows.weights, thread_count=1)
    model.fit(train, eval_set=catboost.Pool(rows.x_valid, rows.y_valid, thread_count=1), callbacks=[Callback()])
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        part = _export(json.loads(Path(folder, "model.json").read_bytes()), rows.n_outputs)
    return Fitted(part, partial(model.predict, prediction_type="RawFormulaVal"), stages=stopper.stages(part))


def _export(model: dict[str, Any], n_outputs: int) -> SymmetricTrees:
    trees, (scale, bias) = model["oblivious_trees"], model["scale_and_bias"]
    depth = max(len(tree["splits"] or ()) for tree in trees)
    features, thresholds = np.zeros((len(trees), depth), np.int32), np.full((len(trees), depth), np.inf, np.float32)
    leaves = np.zeros((len(trees), n_outputs, 2**depth), np.float32)
    for index, tree in enumerate(trees):
        splits = tree["splits"] or ()
        features[index, : len(splits)] = [split["float_feature_index"] for split in splits]
        thresholds[index, : len(splits)] = [split["border"] for split in splits]
        leaves[index, :, : 2 ** len(splits)] = scale * np.reshape(tree["leaf_values"], (-1, n_outputs)).T
    return SymmetricTrees(features, thresholds, leaves, np.zeros(n_outputs) + bias)


FAMILY = Family(
    "catboost", with_pairs(fit), space, starts, is_default=lambda shape: shape.n_classes <= 20, watches_clock=True
)
