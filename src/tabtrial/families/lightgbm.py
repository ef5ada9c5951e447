"""LightGBM."""

import re
import time
from functools import partial

import numpy as np

from tabtrial.families.base import (
    FEWEST_LEAF_ROWS,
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
from tabtrial.families.support.tree_export import Nodes, pack
from tabtrial.predictor.parts import Trees

# What the learning rate times the number of rounds comes to in a typical fit that stops by itself.
WHOLE_FIT, FASTEST_RATE = 18, 0.25


def space(shape: Shape) -> Space:
    return {
        "view": tree_views(shape),
        "learning_rate": Range(0.02, 0.2, log=True),
        "num_leaves": Range(3, 32 if shape.n_rows < 2000 else 255, log=True),
        "min_data_in_leaf": Range(FEWEST_LEAF_ROWS, 100, log=True),
        "feature_fraction": Range(0.15, 1.0),
        "bagging_fraction": Range(0.5, 1.0),
        "lambda_l2": Range(1e-3, 30.0, log=True),
        "extra_trees": [False, True],
        "pairs": pair_counts(shape),
    }


def starts(shape: Shape) -> list[Start]:
    is_small = shape.n_rows < 2000
    default = {
        "view": tree_views(shape)[-1],
        "learning_rate": 0.06 if is_small else 0.08,
        "num_leaves": 8 if is_small else 31 if shape.n_rows < 100_000 else 127,
        "min_data_in_leaf": int(np.clip(shape.n_rows / 60, FEWEST_LEAF_ROWS, 20)),
        "feature_fraction": 0.6 if shape.n_features < 40 else 0.25,
        "bagging_fraction": 0.8 if is_small else 1.0,
        "lambda_l2": 0.5,
        "extra_trees": False,
        "pairs": 0,
    }
    randomised = {"view": "tree", "extra_trees": True, "learning_rate": 0.1, "min_data_in_leaf": 3 if is_small else 8}
    shallow = {
        "num_leaves": 4 if is_small else 8,
        "learning_rate": 0.12,
        "feature_fraction": 0.35,
        "min_data_in_leaf": 4,
    }
    deep = {
        "num_leaves": 24 if is_small else 100,
        "learning_rate": 0.05,
        "feature_fraction": 0.45,
        "bagging_fraction": 0.8,
    }
    changes: list[tuple[float, Params]] = [(2, {}), (10, shallow), (18 if shape.n_rows < 10_000 else 6, deep)]
    if not is_expandable(shape):
        return starts_from(default, *changes, (7, randomised))
    _, some, many = pair_counts(shape)
    slow = {"pairs": many, "feature_fraction": 0.15, "learning_rate": 0.05, "num_leaves": 16 if is_small else 48}
    return starts_from(
        default,
        *changes,
        (7 if shape.n_rows < 10_000 else 11, randomised | {"pairs": some, "feature_fraction": 0.3}),
        (12, {"pairs": some, "feature_fraction": 0.2}),
        (16, randomised | slow),
        (20, randomised),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    import lightgbm

    params |= {
        "objective": "multiclass" if rows.n_classes > 2 else "binary" if rows.n_classes else "regression",
        "num_class": rows.n_outputs,
        "bagging_freq": 1,
        "max_bin": 63 if len(rows.y) < 2000 else 255,
        "min_data_in_bin": 1 if len(rows.y) < 200 else 3,
        "max_delta_step": 4 if rows.n_classes else 0,
        "num_threads": 1,
        "force_col_wise": len(rows.y) < 50_000,
        "force_row_wise": len(rows.y) >= 50_000,
        "seed": rows.seed,
        "verbosity": -1,
    }
    train = lightgbm.Dataset(rows.x, rows.y, weight=rows.weights, params=params)
    booster = lightgbm.Booster(params, train).add_valid(train.create_valid(rows.x_valid, rows.y_valid), "valid")
    rate, started = params["learning_rate"], time.monotonic()
    stopper = Stopper(rows, boosting_patience(rate))
    while True:
        for _ in range(4):
            booster.update()
        if stopper.rounds == 8 and (hurried := _hurried_rate(started, rows.deadline, 12)) > rate:
            booster.reset_parameter({"learning_rate": (rate := hurried)})
        if stopper.should_stop(booster.eval_valid()[0][2], 4):
            break
    part = _export(booster.model_to_string(num_iteration=stopper.kept_rounds), rows.n_outputs)
    scores = partial(booster.predict, raw_score=True, num_iteration=stopper.kept_rounds)
    return Fitted(part, scores, {"learning_rate_used": rate}, stages=stopper.stages(part))


def _hurried_rate(started: float, deadline: float, rounds_done: int) -> float:
    """The rate at which the rounds that there is time for make a whole fit: cut short, a slow one is worse."""
    affordable = rounds_done * max(deadline - started, 1e-6) / max(time.monotonic() - started, 1e-6)
    return min(WHOLE_FIT / affordable, FASTEST_RATE)


def _export(model: str, n_outputs: int) -> Trees:
    lines: dict[str, list[str]] = {}
    for key, numbers in re.findall(
        r"\n(num_leaves|split_feature|threshold|decision_type|\w+_child|leaf_value)=(.*)", model
    ):
        lines.setdefault(key, []).append(numbers)
    field = {key: np.array(" ".join(texts).split(), dtype=float) for key, texts in lines.items()}
    n_splits = field["num_leaves"].astype(int) - 1
    sizes = 2 * n_splits + 1
    # Each tree's splits, then its leaves.
    place = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_split, splits_in_tree = place < np.repeat(n_splits, sizes), np.repeat(n_splits, n_splits)

    def spread(values: np.ndarray, where: np.ndarray = is_split) -> np.ndarray:
        full = np.full(len(place), -1, values.dtype)
        full[where] = values
        return full

    children = (field[side].astype(int) for side in ("left_child", "right_child"))
    left, right = (spread(np.where(child < 0, ~child + splits_in_tree, child)) for child in children)
    flags, threshold = field["decision_type"].astype(int), field["threshold"]
    # Where training met no missing value, LightGBM reads one as zero.
    missing_left = np.where(flags >> 2 == 2, flags & 2, threshold >= 0)
    values = spread(field["leaf_value"], ~is_split)[:, None]
    nodes = Nodes(
        sizes, left, right, spread(field["split_feature"]), spread(threshold), spread(missing_left), values, -place
    )
    return pack(nodes, np.arange(len(sizes)) % n_outputs, np.zeros(n_outputs))


FAMILY = Family("lightgbm", with_pairs(fit), space, starts, is_default=lambda _: True, watches_clock=True)
