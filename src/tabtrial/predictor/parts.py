"""The generic kinds of fitted model that every family exports to. All are plain arrays.

Each takes a float32 block laid out feature by row, and returns scores laid out output by row.
`cost` estimates the nanoseconds that one row of a large batch takes, without reading a clock.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from . import kernels


class Part(Protocol):
    def scores(self, x: np.ndarray) -> np.ndarray: ...

    def cost(self) -> float: ...


@dataclass
class Preprocessing:
    """A fold's preprocessing. Each output copies a feature, looks its code up, or bends it piecewise linearly."""

    source: np.ndarray
    is_lookup: np.ndarray
    start: np.ndarray
    knots: np.ndarray
    heights: np.ndarray
    missing: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((self.source.size, x.shape[1]), np.float32)
        kernels.apply_curves(x, self.source, self.is_lookup, self.start, self.knots, self.heights, self.missing, out)
        return out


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
        return float(np.sum(0.1 * np.minimum(n_splits, kernels.SWEPT_SPLITS) + 8 * walked + self.leaves.shape[1]))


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
class Pairs:
    """Features made of two inputs each: the ratios, then the products, then `first + slope * second`."""

    first: np.ndarray
    second: np.ndarray
    n_ratios: int
    slopes: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The inputs, then the new features. A division by zero gives a missing value."""
        out, second = np.concatenate([x, x[self.first]]), x[self.second]
        made, n_scaled = out[len(x) :], self.first.size - self.slopes.size
        with np.errstate(all="ignore"):
            made[: self.n_ratios] /= second[: self.n_ratios]
            made[self.n_ratios : n_scaled] *= second[self.n_ratios : n_scaled]
            made[n_scaled:] += self.slopes[:, None] * second[n_scaled:]
        made[np.abs(made) > 1e30] = np.nan
        return out


@dataclass
class Paired:
    """A model that also reads features made of pairs of its inputs."""

    pairs: Pairs
    part: Part

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.part.scores(self.pairs.apply(x))

    def cost(self) -> float:
        return self.part.cost() + self.pairs.first.size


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


@dataclass
class Dense:
    """Linear layers with one activation between them: "relu", "silu" or "cos"."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str = "relu"

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        # float32 sums would depend on the batch's size in their last digits.
        return [(w.astype(float), b.astype(float)[:, None]) for w, b in zip(self.weights, self.biases, strict=True)]

    def scores(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(float)
        for depth, (weights, bias) in enumerate(self._layers):
            if depth and self.activation == "cos":
                np.cos(x, out=x, dtype=np.float32)
            elif depth and self.activation == "silu":
                x *= 0.5
                x += x * np.tanh(x, dtype=np.float32)
            elif depth:
                np.maximum(x, 0, out=x)
            x = weights @ x
            x += bias
        return x

    def cost(self) -> float:
        return sum(0.05 * w.size + (1 if self.activation == "relu" else 3) * len(w) for w in self.weights)


@dataclass
class Convolution:
    """Filters slid along the features, then ReLU, max pooling over pairs, and dense layers."""

    filters: np.ndarray
    bias: np.ndarray
    head: Dense

    def scores(self, x: np.ndarray) -> np.ndarray:
        width = self.filters.shape[1]
        padded = np.pad(x.astype(float), ((width // 2, width // 2), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=0)
        maps = np.maximum(np.tensordot(self.filters, windows, (1, 2)) + self.bias[:, None, None], 0)
        pooled = np.maximum.reduceat(maps, np.arange(0, len(x), 2), axis=1)
        return self.head.scores(pooled.reshape(-1, x.shape[1]))

    def cost(self) -> float:
        return self.head.cost() + 8 * self.head.weights[0].shape[1]


@dataclass
class KernelMachine:
    """A weighted sum of kernels around stored training rows: RBF, or polynomial if it has a degree."""

    rows: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    gamma: float
    degree: int = 0

    def scores(self, x: np.ndarray) -> np.ndarray:
        if self.degree:
            kernel = (self.gamma * (self.rows @ x.astype(float)) + 1) ** self.degree
        else:
            kernel = np.exp(-self.gamma * squared_distances(self.rows, x))
        return self.weights @ kernel + self.bias[:, None]

    def cost(self) -> float:
        return 0.05 * self.rows.size + 12 * len(self.rows)


@dataclass
class Neighbours:
    """The mean outcome of the nearest stored training rows. Of equally near rows, the first stored count."""

    rows: np.ndarray
    outcomes: np.ndarray
    k: int
    by_distance: bool

    def scores(self, x: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        # cdist sums each pair alone, so ties fall the same way in a batch of any size.
        distances = cdist(x.T, self.rows)
        farthest = np.partition(distances, self.k - 1, axis=1)[:, self.k - 1, None]
        nearer, tied = distances < farthest, distances == farthest
        chosen = nearer | (tied & (tied.cumsum(axis=1) <= self.k - nearer.sum(axis=1, keepdims=True)))
        weights = chosen / np.maximum(distances, 1e-12) if self.by_distance else chosen.astype(float)
        return (weights @ self.outcomes).T / weights.sum(axis=1)

    def cost(self) -> float:
        return 0.5 * self.rows.size + 15 * len(self.rows)


@dataclass
class UserEstimator:
    """A user's own scikit-learn estimator, as skops bytes."""

    saved: np.ndarray
    method: str
    trusted_types: list[str] = field(default_factory=list)

    @cached_property
    def _estimator(self) -> Any:
        import skops.io

        return skops.io.loads(self.saved.tobytes(), trusted=self.trusted_types)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.atleast_2d(getattr(self._estimator, self.method)(x.T.astype(float)).T).astype(float)

    def cost(self) -> float:
        return 2000.0


def squared_distances(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    x = x.astype(float)
    return np.maximum((rows**2).sum(axis=1)[:, None] - 2 * (rows @ x) + (x**2).sum(axis=0), 0)
