"""The parts that are made of decision trees. `parts.Part` says what their methods do."""

from dataclasses import dataclass

import numpy as np

from . import kernels
from .stored_rows import squared_distances


@dataclass
class Trees:
    """A sum of trees. A child below zero is the leaf `~child`; a value up to the threshold goes left."""

    trees: np.ndarray  # root, number of splits, first output
    splits: np.ndarray  # feature, left child, right child, child if missing; parents come first
    thresholds: np.ndarray
    leaves: np.ndarray
    base: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        out = self.base[:, None].repeat(x.shape[1], axis=1)
        kernels.add_trees(x, self.trees, self.splits, self.thresholds, self.leaves, out)
        return out

    def cost(self) -> float:
        n_splits = self.trees[:, 1]
        walked = np.log2(np.maximum(n_splits / kernels.SWEPT_SPLITS, 1))
        swept = np.minimum(n_splits, kernels.SWEPT_SPLITS)
        return float(np.sum(0.1 * swept + 8 * walked + self.leaves.shape[1]))


@dataclass
class SymmetricTrees:
    """A sum of trees that ask one question at each level. A missing value counts as low."""

    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray  # tree, output, leaf
    base: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        out = self.base[:, None].repeat(x.shape[1], axis=1)
        kernels.add_symmetric_trees(x, self.features, self.thresholds, self.leaves, out)
        return out

    def cost(self) -> float:
        return 0.1 * self.features.size + 0.6 * self.leaves.shape[0] * self.leaves.shape[1]


@dataclass
class MedianOfTrees:
    """The weighted median of trees that each have an output of their own."""

    trees: Trees
    weights: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        each = self.trees.scores(x)
        order = each.argsort(axis=0)
        weight_below = self.weights[order].cumsum(axis=0)
        middle = (weight_below >= 0.5 * weight_below[-1]).argmax(axis=0)
        rows = np.arange(x.shape[1])
        return each[order[middle, rows], rows][None]

    def cost(self) -> float:
        return self.trees.cost() + 30 * self.weights.size


@dataclass
class ClusteredTrees:
    """Trees with one output for each cluster. A row takes that of its nearest centre."""

    trees: Trees
    centres: np.ndarray
    spread: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        nearest = squared_distances(self.centres, x / self.spread[:, None]).argmin(axis=0)
        return self.trees.scores(x)[nearest, np.arange(x.shape[1])][None]

    def cost(self) -> float:
        return self.trees.cost() + self.centres.size
