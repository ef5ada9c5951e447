"""CatBoost."""

import json
import tempfile
from functools import partial
from pathlib import Path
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
    constant_fit,
    is_expandable,
    starts_from,
    tree_views,
)
from tabtrial.families.support.pairs import pair_counts, with_pairs
from tabtrial.families.support.stopping import ROUNDS, Stopper, boosting_patience
from tabtrial.predictor.trees import SymmetricTrees

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}
# A bound on the model's size. Most fits stop long before.
MOST_ROUNDS = 1500
# Its trees are weaker than other boosters', so it waits this much longer for a gain.
PATIENCE_FACTOR = 1.5
# A default configuration offers each split about so many features, which keeps wide tables quick.
FEATURES_A_SPLIT = 10
# So many rows show whether any feature varies.
MOST_COMPARED_ROWS = 5000
# Stands in for a missing value, which would not equal itself.
MISSING_MARK = -1e30


def space(shape: Shape) -> Space:
    """The step size, the trees' depth, and three kinds of regularisation."""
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
    """One configuration, without and with paired features."""
    default = {
        "view": tree_views(shape)[-1],
        "learning_rate": 0.14,
        "depth": 6,
        "l2_leaf_reg": 2.0,
        "random_strength": 1.0,
    }
    if shape.is_small:
        default |= {"learning_rate": 0.08, "depth": 5}

    def with_count(pairs: int) -> Params:
        share = FEATURES_A_SPLIT / (shape.n_features + pairs)
        return {"pairs": pairs, "rsm": float(np.clip(share, 0.1, 1))}

    plain = with_count(0)
    if not is_expandable(shape):
        return starts_from(default, (8, plain))
    paired = with_count(pair_counts(shape)[1])
    if shape.is_large:
        return starts_from(default, (5, plain), (15, paired))
    return starts_from(default, (19, plain), (12, paired))


def fit(params: Params, rows: Rows) -> Fitted:
    """Boost until the validation loss stops falling, and read the trees from CatBoost's JSON."""
    import catboost

    if not _any_feature_varies(rows.x):
        # CatBoost refuses such a fold.
        return constant_fit(rows)
    loss = LOSSES[rows.task]
    stopper = Stopper(rows, PATIENCE_FACTOR * boosting_patience(params["learning_rate"]))

    class Callback:
        def after_iteration(self, info: Any) -> bool:
            return not stopper.should_stop(info.metrics["validation"][loss][-1])

    params |= {
        "loss_function": loss,
        "iterations": MOST_ROUNDS,
        "border_count": 32 if rows.is_small else 128,
        "leaf_estimation_iterations": 1,
        "boosting_type": "Plain",
        "use_best_model": not rows.wants_stages,
        "thread_count": 1,
        "random_seed": rows.seed,
        "allow_writing_files": False,
        "allow_const_label": True,
        "logging_level": "Silent",
    }
    if rows.directions is not None:
        # Left to itself, it would then shrink the earlier trees at each round, and no stage would be a whole model.
        params |= rows.constraints("monotone_constraints") | {"model_shrink_rate": 0}
    model = catboost.CatBoost(params)
    train = catboost.Pool(rows.x, rows.y, weight=rows.weights, thread_count=1)
    valid = catboost.Pool(rows.x_valid, rows.y_valid, weight=rows.valid_weights, thread_count=1)
    model.fit(train, eval_set=valid, callbacks=[Callback()])
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        part = _export(json.loads(Path(folder, "model.json").read_bytes()), rows.n_outputs)
    scores = partial(model.predict, prediction_type="RawFormulaVal")
    return Fitted(part, scores, {ROUNDS: stopper.rounds}, stages=stopper.stages(part))


def _any_feature_varies(x: np.ndarray) -> bool:
    marked = np.nan_to_num(x[:MOST_COMPARED_ROWS], nan=MISSING_MARK)
    return bool((marked != marked[0]).any())


def _export(model: dict[str, Any], n_outputs: int) -> SymmetricTrees:
    trees = model["oblivious_trees"]
    scale, bias = model["scale_and_bias"]
    depth = max(len(tree["splits"] or ()) for tree in trees)
    features = np.zeros((len(trees), depth), np.int32)
    # A shallower tree is padded with splits that no value passes.
    thresholds = np.full((len(trees), depth), np.inf, np.float32)
    leaves = np.zeros((len(trees), n_outputs, 2**depth), np.float32)
    for index, tree in enumerate(trees):
        splits = tree["splits"] or ()
        features[index, : len(splits)] = [split["float_feature_index"] for split in splits]
        thresholds[index, : len(splits)] = [split["border"] for split in splits]
        leaves[index, :, : 2 ** len(splits)] = scale * np.reshape(tree["leaf_values"], (-1, n_outputs)).T
    return SymmetricTrees(features, thresholds, leaves, np.zeros(n_outputs) + bias)


FAMILY = Family(
    "catboost",
    with_pairs(fit),
    space,
    starts,
    is_default=lambda shape: not shape.has_many_classes,
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
