"""LightGBM."""

import re
import time
from functools import partial
from typing import Any

import numpy as np

from tabtrial.families.base import (
    FEWEST_LEAF_ROWS,
    ORDERED_TASKS,
    Family,
    Fitted,
    Objective,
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
from tabtrial.families.support.boosted_hazards import PERIODS, boosting_hazards
from tabtrial.families.support.counts import TARGET_LOSS, VARIANCE_POWERS, loss_space
from tabtrial.families.support.pairs import pair_counts, with_pairs
from tabtrial.families.support.stopping import ROUNDS, ROUNDS_A_LOOK, Stopper, boosting_patience
from tabtrial.families.support.tree_export import Nodes, pack
from tabtrial.predictor.trees import Trees

# What the learning rate times the number of rounds comes to in a typical fit that stops by itself.
WHOLE_FIT = 18
# A fit that is short of time raises its rate, but beyond this it would overshoot.
FASTEST_RATE = 0.25
# A fit's pace is judged after so many rounds.
TIMED_ROUNDS = 12
# The bound on a leaf's log odds keeps a rare class from taking huge steps. Zero is no bound.
OBJECTIVES = {
    "binary": {"objective": "binary", "max_delta_step": 4},
    "multiclass": {"objective": "multiclass", "max_delta_step": 4},
    "regression": {"objective": "regression", "max_delta_step": 0},
    # `Rows.objective` gives the loss.
    "survival": {"objective": "none", "metric": "none", "max_delta_step": 2},
}
# By `TARGET_LOSS`. Like every fit of a number, these stop by their squared error.
COUNT_OBJECTIVES: dict[str, Params] = {
    "poisson": {"objective": "poisson", "metric": "l2"},
    "tweedie": {"objective": "tweedie", "metric": "l2", "tweedie_variance_power": VARIANCE_POWERS["tweedie"]},
}
# On fewer rows, every distinct value may have a bin.
TINY_FOLD_ROWS = 200
# From here histograms are quicker row by row. Left to itself, LightGBM would choose by the clock.
ROW_WISE_ROWS = 50_000
# In a split's "decision_type": the bit that sends missing values left, and the code for having met some.
DEFAULT_LEFT_BIT = 2
MET_MISSING = 2


def space(shape: Shape) -> Space:
    """The step size, the trees' size, what each tree sees, and the number of paired features."""
    return {
        "view": tree_views(shape),
        "learning_rate": Range(0.02, 0.2, log=True),
        "num_leaves": Range(3, 32 if shape.is_small else 255, log=True),
        "min_data_in_leaf": Range(FEWEST_LEAF_ROWS, 100, log=True),
        "feature_fraction": Range(0.15, 1.0),
        "bagging_fraction": Range(0.5, 1.0),
        "lambda_l2": Range(1e-3, 30.0, log=True),
        "extra_trees": [False, True],
        "pairs": pair_counts(shape),
        **loss_space(shape),
    }


def starts(shape: Shape) -> list[Start]:
    """A default, then shallow, deep and randomised trees, whose errors differ enough to blend well."""
    default = {
        "view": tree_views(shape)[-1],
        "learning_rate": 0.08,
        "num_leaves": 127 if shape.is_huge else 31,
        "min_data_in_leaf": int(np.clip(shape.n_rows / 60, FEWEST_LEAF_ROWS, 20)),
        "feature_fraction": 0.6 if shape.n_features < 40 else 0.25,
        "bagging_fraction": 1.0,
        "lambda_l2": 0.5,
        "extra_trees": False,
        "pairs": 0,
    }
    randomised = {"view": "tree", "extra_trees": True, "learning_rate": 0.1, "min_data_in_leaf": 8}
    shallow = {"num_leaves": 8, "learning_rate": 0.12, "feature_fraction": 0.35, "min_data_in_leaf": 4}
    deep = {"num_leaves": 100, "learning_rate": 0.05, "feature_fraction": 0.45, "bagging_fraction": 0.8}
    slow = {"feature_fraction": 0.15, "learning_rate": 0.05, "num_leaves": 48}
    if shape.is_small:
        default |= {"learning_rate": 0.06, "num_leaves": 8, "bagging_fraction": 0.8}
        randomised["min_data_in_leaf"] = 3
        shallow["num_leaves"] = 4
        deep["num_leaves"] = 24
        slow["num_leaves"] = 16

    changes: list[tuple[float, Params]] = [(2, {}), (4, shallow), (6, deep)]
    randomised_turn = 11
    if not shape.is_large:
        changes = [(2, {}), (10, shallow), (18, deep)]
        randomised_turn = 4 if shape.is_small else 7
    if not is_expandable(shape):
        return starts_from(default, *changes, (min(randomised_turn, 7), randomised))
    _, some, many = pair_counts(shape)
    return starts_from(
        default,
        *changes,
        (randomised_turn, randomised | {"pairs": some, "feature_fraction": 0.3}),
        (8 if shape.is_small else 12, {"pairs": some, "feature_fraction": 0.2}),
        (6.5 if shape.is_small else 16, randomised | slow | {"pairs": many}),
        (20, randomised),
    )


def hazards_space(shape: Shape) -> Space:
    """For a time to an event: periods in place of paired features."""
    return {key: allowed for key, allowed in space(shape).items() if key != "pairs"} | {"periods": PERIODS}


def hazards_starts(shape: Shape) -> list[Start]:
    """Events are few and noisy, so trees are small. The first ones' effects may change over time."""
    default = {
        "view": tree_views(shape)[-1],
        "learning_rate": 0.1,
        "num_leaves": 16 if shape.is_large else 6,
        "min_data_in_leaf": int(np.clip(shape.n_rows / 60, FEWEST_LEAF_ROWS, 20)),
        "feature_fraction": 0.5,
        "bagging_fraction": 0.7,
        "lambda_l2": 10.0,
        "extra_trees": False,
        "periods": PERIODS[-1],
    }
    return starts_from(
        default,
        (3, {}),
        (8, {"view": "tree", "extra_trees": True, "periods": 1, "learning_rate": 0.15}),
        (11, {"num_leaves": 3, "periods": 1}),
    )


def fit(params: Params, rows: Rows) -> Fitted:
    """Boost until the validation loss stops falling, with larger steps if time is short."""
    import lightgbm

    params |= OBJECTIVES[rows.task] | rows.constraints("monotone_constraints")
    params |= COUNT_OBJECTIVES.get(params.pop(TARGET_LOSS, ""), {})
    params |= {
        "num_class": rows.n_outputs,
        "bagging_freq": 1,
        "max_bin": 63 if rows.is_small else 255,
        "min_data_in_bin": 1 if len(rows.y) < TINY_FOLD_ROWS else 3,
        "num_threads": 1,
        "force_col_wise": len(rows.y) < ROW_WISE_ROWS,
        "force_row_wise": len(rows.y) >= ROW_WISE_ROWS,
        "seed": rows.seed,
        "verbosity": -1,
    }
    train = lightgbm.Dataset(rows.x, rows.y, weight=rows.weights, params=params)
    booster = lightgbm.Booster(params, train)
    booster.add_valid(train.create_valid(rows.x_valid, rows.y_valid, rows.valid_weights, params=params), "valid")
    slopes, valid_loss = _own_loss(rows.objective)
    rate = params["learning_rate"]
    started = time.monotonic()
    stopper = Stopper(rows, boosting_patience(rate))
    while True:
        for _ in range(ROUNDS_A_LOOK):
            booster.update(fobj=slopes)
        if stopper.rounds + ROUNDS_A_LOOK == TIMED_ROUNDS:
            hurried = _hurried_rate(started, rows.deadline, TIMED_ROUNDS)
            if hurried > rate:
                rate = hurried
                booster.reset_parameter({"learning_rate": rate})
        loss = booster.eval_valid(valid_loss)[0][2]
        if stopper.should_stop(loss, ROUNDS_A_LOOK):
            break
    part = _export(booster.model_to_string(num_iteration=stopper.kept_rounds), rows.n_outputs)
    scores = partial(booster.predict, raw_score=True, num_iteration=stopper.kept_rounds)
    return Fitted(part, scores, {"learning_rate_used": rate, ROUNDS: stopper.rounds}, stages=stopper.stages(part))


def _own_loss(objective: Objective | None) -> tuple[Any, Any]:
    """An objective as LightGBM takes it, in training and in validation."""
    if objective is None:
        return None, None
    return lambda scores, _: objective.slopes(scores), lambda scores, _: ("loss", objective.valid_loss(scores), False)


def _hurried_rate(started: float, deadline: float, rounds_done: int) -> float:
    """The rate at which the rounds that there is time for make a whole fit: cut short, a slow one is worse."""
    allowed = max(deadline - started, 1e-6)
    spent = max(time.monotonic() - started, 1e-6)
    affordable = rounds_done * allowed / spent
    return min(WHOLE_FIT / affordable, FASTEST_RATE)


def _read_fields(model: str) -> dict[str, np.ndarray]:
    """From LightGBM's text, each field's numbers for all trees, end to end."""
    pattern = r"\n(num_leaves|split_feature|threshold|decision_type|\w+_child|leaf_value)=(.*)"
    lines: dict[str, list[str]] = {}
    for key, numbers in re.findall(pattern, model):
        lines.setdefault(key, []).append(numbers)
    return {key: np.array(" ".join(texts).split(), dtype=float) for key, texts in lines.items()}


def _export(model: str, n_outputs: int) -> Trees:
    fields = _read_fields(model)
    n_splits = fields["num_leaves"].astype(int) - 1
    sizes = 2 * n_splits + 1
    # Each tree's splits, then its leaves.
    place = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_split = place < np.repeat(n_splits, sizes)

    def over_nodes(values: np.ndarray, where: np.ndarray = is_split) -> np.ndarray:
        full = np.full(len(place), -1, values.dtype)
        full[where] = values
        return full

    def children(side: str) -> np.ndarray:
        # LightGBM numbers a tree's leaves apart from its splits, as `~leaf`.
        child = fields[side].astype(int)
        return over_nodes(np.where(child < 0, ~child + np.repeat(n_splits, n_splits), child))

    flags = fields["decision_type"].astype(int)
    # Where training met no missing value, LightGBM reads one as zero.
    missing_left = np.where(flags >> 2 == MET_MISSING, flags & DEFAULT_LEFT_BIT, fields["threshold"] >= 0)
    nodes = Nodes(
        sizes=sizes,
        left=children("left_child"),
        right=children("right_child"),
        feature=over_nodes(fields["split_feature"]),
        threshold=over_nodes(fields["threshold"]),
        missing_left=over_nodes(missing_left),
        value=over_nodes(fields["leaf_value"], ~is_split)[:, None],
        traffic=-place,
    )
    return pack(nodes, np.arange(len(sizes)) % n_outputs, np.zeros(n_outputs))


FAMILY = Family(
    "lightgbm",
    with_pairs(fit),
    space,
    starts,
    is_default=lambda _: True,
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
FAMILY = FAMILY.also_for(
    "survival", boosting_hazards(fit, "min_data_in_leaf"), hazards_space, hazards_starts, is_monotone=True
)
