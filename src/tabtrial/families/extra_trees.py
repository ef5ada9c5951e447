"""Extremely randomised trees."""

from functools import partial

from tabtrial.families.base import FEWEST_LEAF_ROWS, Family, Shape, Space, Start, is_expandable, starts_from
from tabtrial.families.support.forests import fit_forest, forest_space, tree_count
from tabtrial.families.support.pairs import pair_counts, with_pairs


def space(shape: Shape) -> Space:
    return {**forest_space(shape), "pairs": pair_counts(shape)}


def starts(shape: Shape) -> list[Start]:
    plain = {
        "view": "tree",
        "n_estimators": tree_count(shape),
        "max_features": 0.6,
        "min_samples_leaf": FEWEST_LEAF_ROWS,
        "pairs": 0,
    }
    turn, smooth = 6 if shape.n_rows < 10_000 else 12, {"min_samples_leaf": 6, "max_features": 0.9}
    if not is_expandable(shape):
        return starts_from(plain, (turn, {}), (22, smooth))
    return starts_from(plain, (16, {}), (turn, {"pairs": pair_counts(shape)[1], "max_features": 0.25}), (22, smooth))


FAMILY = Family(
    "extra_trees",
    with_pairs(partial(fit_forest, "ExtraTrees")),
    space,
    starts,
    link="identity",
    is_default=lambda shape: shape.n_rows < 100_000,
    watches_clock=True,
)
