"""Extremely randomised trees."""

from functools import partial

from tabtrial.families.base import Family, Shape, Start, starts_from
from tabtrial.families.forests import fit_forest, forest_space, tree_count


def starts(shape: Shape) -> list[Start]:
    default = {"view": "tree", "n_estimators": tree_count(shape), "max_features": 0.6, "min_samples_leaf": 1}
    return starts_from(
        default, (6 if shape.n_rows < 10_000 else 12, {}), (20, {"min_samples_leaf": 4, "max_features": 0.9})
    )


FAMILY = Family(
    "extra_trees",
    partial(fit_forest, "ExtraTrees"),
    forest_space,
    starts,
    link="identity",
    is_default=lambda shape: shape.n_rows < 100_000,
    watches_clock=True,
)
