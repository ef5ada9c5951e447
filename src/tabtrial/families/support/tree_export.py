"""Turning libraries' trees into the one `Trees` form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.predictor.parts import Trees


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
    splits, leaves = np.flatnonzero(nodes.left >= 0), np.flatnonzero(nodes.left < 0)
    splits = splits[np.lexsort([-nodes.traffic[splits], tree_of[splits]])]
    number = np.empty(len(tree_of), np.int32)
    number[splits], number[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
    left, right = (number[child[splits] + first[tree_of[splits]]] for child in (nodes.left, nodes.right))
    exact = nodes.threshold[splits]
    rounded = exact.clip(-3e38, 3e38).astype(np.float32)
    return Trees(
        np.column_stack([number[first], np.bincount(tree_of[splits], minlength=len(first)), outputs]).astype(np.int32),
        np.column_stack([nodes.feature[splits], left, right, np.where(nodes.missing_left[splits], left, right)]).astype(
            np.int32
        ),
        np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        np.ascontiguousarray(nodes.value[leaves], np.float32),
        np.asarray(base, float),
    )


def from_sklearn(
    estimators: Sequence[Any], values: Sequence[np.ndarray], outputs: np.ndarray, base: np.ndarray
) -> Trees:
    """`values` holds, for each tree, what each of its nodes adds to the outputs."""

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(estimator.tree_, attribute) for estimator in estimators])

    names = ("children_left", "children_right", "feature", "threshold", "missing_go_to_left")
    left, right, feature, threshold, missing_left = map(joined, names)
    sizes = np.array([estimator.tree_.node_count for estimator in estimators])
    nodes = Nodes(
        sizes, left, right, feature, threshold, missing_left, np.concatenate(values), joined("n_node_samples")
    )
    return pack(nodes, outputs, base)


def mean_of_sklearn(estimators: Sequence[Any]) -> Trees:
    values = [estimator.tree_.value[:, 0] / len(estimators) for estimator in estimators]
    return from_sklearn(estimators, values, np.zeros(len(values)), np.zeros(values[0].shape[1]))
