"""Extremely randomised trees."""

from functools import partial

from tabtrial.families.base import (
    FEWEST_LEAF_ROWS,
    ORDERED_TASKS,
    Family,
    Shape,
    Space,
    Start,
    is_expandable,
    starts_from,
)
from tabtrial.families.support.forests import fit_forest, forest_space, tree_count
from tabtrial.families.support.hazard_forests import N_TREES, fit_hazard_forest, hazard_forest_space, usual_leaf_size
from tabtrial.families.support.pairs import pair_counts, with_pairs


def space(shape: Shape) -> Space:
    """A forest's space, and the number of paired features."""
    return {**forest_space(shape), "pairs": pair_counts(shape)}


def starts(shape: Shape) -> list[Start]:
    """A plain forest, one with paired features where there is room for them, and a smoother one."""
    plain = {
        "view": "tree",
        "n_estimators": tree_count(shape),
        "max_features": 0.6,
        "min_samples_leaf": FEWEST_LEAF_ROWS,
        "pairs": 0,
    }
    smooth = {"min_samples_leaf": 6, "max_features": 0.9}
    turn = 12 if shape.is_large else 7.2
    if not is_expandable(shape):
        return starts_from(plain, (turn, {}), (22, smooth))
    paired = {"pairs": pair_counts(shape)[1], "max_features": 0.25}
    return starts_from(plain, (16, {}), (turn, paired), (22, smooth))


def hazards_starts(shape: Shape) -> list[Start]:
    """For a time to an event: fewer trees, with larger leaves."""
    default = {"view": "tree", "n_estimators": N_TREES, "max_features": 0.8, "min_samples_leaf": usual_leaf_size(shape)}
    return starts_from(default, (12 if shape.is_large else 4, {}))


FAMILY = Family(
    "extra_trees",
    with_pairs(partial(fit_forest, "ExtraTrees")),
    space,
    starts,
    link="identity",
    is_default=lambda shape: not shape.is_huge,
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
FAMILY = FAMILY.also_for("survival", partial(fit_hazard_forest, "ExtraTrees"), hazard_forest_space, hazards_starts)
