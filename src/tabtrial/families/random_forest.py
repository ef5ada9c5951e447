"""Random forest."""

from functools import partial

from tabtrial.families.base import FEWEST_LEAF_ROWS, ORDERED_TASKS, Family, Shape, Start, starts_from, tree_views
from tabtrial.families.support.forests import fit_forest, forest_space, tree_count
from tabtrial.families.support.hazard_forests import N_TREES, fit_hazard_forest, hazard_forest_space, usual_leaf_size


def starts(shape: Shape) -> list[Start]:
    """A third of the features at each split, as Breiman advised for regression."""
    default = {"view": tree_views(shape)[-1], "n_estimators": tree_count(shape), "max_features": 0.33}
    return starts_from(default, (17, {"min_samples_leaf": FEWEST_LEAF_ROWS}))


def hazards_starts(shape: Shape) -> list[Start]:
    """For a time to an event: fewer trees, with larger leaves."""
    changes = {"n_estimators": N_TREES, "min_samples_leaf": usual_leaf_size(shape)}
    return starts_from(starts(shape)[0].params, (15 if shape.is_large else 9, changes))


FAMILY = Family(
    "random_forest",
    partial(fit_forest, "RandomForest"),
    forest_space,
    starts,
    link="identity",
    is_default=lambda shape: not shape.is_huge,
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
FAMILY = FAMILY.also_for("survival", partial(fit_hazard_forest, "RandomForest"), hazard_forest_space, hazards_starts)
