"""Bagged CART: bootstrapped trees that may split on every feature."""

from functools import partial

from tabtrial.families.base import ORDERED_TASKS, Family, Range, Shape, Space, Start
from tabtrial.families.support.forests import fit_forest, forest_space, tree_count


def space(shape: Shape) -> Space:
    """A forest's space, with every feature open to every split."""
    return {**forest_space(shape), "max_features": [1.0], "min_samples_leaf": Range(1, 30, log=True)}


def starts(shape: Shape) -> list[Start]:
    """Fully grown trees, as Breiman's bagging has them."""
    return [Start(14, {"view": "tree", "n_estimators": tree_count(shape), "max_features": 1.0, "min_samples_leaf": 1})]


FAMILY = Family(
    "bagged_cart",
    partial(fit_forest, "RandomForest"),
    space,
    starts,
    link="identity",
    monotone_tasks=ORDERED_TASKS,
    watches_clock=True,
)
