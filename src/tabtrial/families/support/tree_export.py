"""Turning libraries' trees into the one `Trees` form."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.predictor.trees import Trees

# Thresholds are kept within float32's range.
LARGEST_THRESHOLD = 3e38


@dataclass
class Nodes:
    """All nodes of many trees, end to end. Children are numbered within their tree, and below 0 at a leaf."""

    sizes: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    # A value up to and including the threshold goes left.
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    # The training rows or weight that reach a node. It must not grow from parent to child.
    traffic: np.ndarray


def pack(nodes: Nodes, outputs: np.ndarray, base: np.ndarray) -> Trees:
    """`outputs` gives each tree's first output. Splits are ordered busiest first, as the kernel prefers."""
    tree_of = np.repeat(np.arange(len(nodes.sizes)), nodes.sizes)
    first = np.cumsum(nodes.sizes) - nodes.sizes
    splits = np.flatnonzero(nodes.left >= 0)
    leaves = np.flatnonzero(nodes.left < 0)
    splits = splits[np.lexsort([-nodes.traffic[splits], tree_of[splits]])]
    number = np.empty(len(tree_of), np.int32)
    number[splits] = np.arange(len(splits))
    number[leaves] = ~np.arange(len(leaves))
    root_of = first[tree_of[splits]]
    left = number[nodes.left[splits] + root_of]
    right = number[nodes.right[splits] + root_of]
    if_missing = np.where(nodes.missing_left[splits], left, right)
    n_splits = np.bincount(tree_of[splits], minlength=len(first))
    return Trees(
        trees=np.column_stack([number[first], n_splits, outputs]).astype(np.int32),
        splits=np.column_stack([nodes.feature[splits], left, right, if_missing]).astype(np.int32),
        thresholds=_rounded_down(nodes.threshold[splits]),
        leaves=np.ascontiguousarray(nodes.value[leaves], np.float32),
        base=np.asarray(base, float),
    )


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """As float32. Rounded down, each sends every float32 value the way that the exact threshold does."""
    rounded = thresholds.clip(-LARGEST_THRESHOLD, LARGEST_THRESHOLD).astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def with_starting_score(trees: Trees, library_scores: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> Trees:
    """Add the score that a booster starts from. Libraries keep it private, but it is what the trees leave over."""
    row = x[:1]
    left_over = np.ravel(library_scores(row)) - trees.scores(np.array(row.T, order="C")).ravel()
    return dataclasses.replace(trees, base=left_over)


def node_values(estimator: Any) -> np.ndarray:
    """What a scikit-learn tree predicts at each node, laid out node by output."""
    return np.asarray(estimator.tree_.value[:, 0])


def from_sklearn(
    estimators: Sequence[Any], values: Sequence[np.ndarray], outputs: np.ndarray, base: np.ndarray
) -> Trees:
    """`values` holds, for each tree, what each of its nodes adds to the outputs."""

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(estimator.tree_, attribute) for estimator in estimators])

    nodes = Nodes(
        sizes=np.array([estimator.tree_.node_count for estimator in estimators]),
        left=joined("children_left"),
        right=joined("children_right"),
        feature=joined("feature"),
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left"),
        value=np.concatenate(values),
        traffic=joined("n_node_samples"),
    )
    return pack(nodes, outputs, base)


def mean_of_sklearn(estimators: Sequence[Any]) -> Trees:
    """The plain mean of scikit-learn trees, as a forest predicts it."""
    values = [node_values(estimator) / len(estimators) for estimator in estimators]
    return from_sklearn(estimators, values, np.zeros(len(values)), np.zeros(values[0].shape[1]))
