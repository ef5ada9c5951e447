"""The generic kinds of fitted model that every family exports to. All are plain arrays.

Trees are in `trees.py`, and the models that hold training rows in `stored_rows.py`. The fields of all are the saved
format: see `storage.KINDS`.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from . import kernels
from .framing import NamedColumn, frame_of

# A made feature beyond this size came from dividing by almost nothing, and counts as missing.
LARGEST_MADE_VALUE = 1e30
# The least that a user's estimator is taken to cost: about as much as a forest. Older models did not measure theirs.
LEAST_USER_COST = 2000.0


class Part(Protocol):
    """One fold's fitted model."""

    def scores(self, x: np.ndarray) -> np.ndarray:
        """From a float32 block laid out feature by row, the scores laid out output by row."""

    def cost(self) -> float:
        """About how many nanoseconds one row of a large batch takes.

        It is counted from the model's size, with rough times for each operation. A clock would make the blend, which
        weighs costs, differ from run to run, so only a user's estimator is timed, and that coarsely.
        """


@dataclass
class Preprocessing:
    """A fold's preprocessing. Each output copies a feature, looks its code up, or bends it piecewise linearly."""

    # The feature that each output reads.
    source: np.ndarray
    is_lookup: np.ndarray
    # Where each output's knots and heights begin. One that has none is a copy.
    start: np.ndarray
    knots: np.ndarray
    heights: np.ndarray
    # Each output's value where its feature is missing.
    missing: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """From a block of features to a model's inputs, both laid out with one line for each."""
        out = np.empty((self.source.size, x.shape[1]), np.float32)
        kernels.apply_curves(x, self.source, self.is_lookup, self.start, self.knots, self.heights, self.missing, out)
        return out


@dataclass
class Pairs:
    """Features made of two inputs each: the ratios, then the products, then `first + slope * second`."""

    first: np.ndarray
    second: np.ndarray
    n_ratios: int
    slopes: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The inputs, then the new features. A division by zero gives a missing value."""
        out = np.concatenate([x, x[self.first]])
        second = x[self.second]
        made = out[len(x) :]
        n_scaled = self.first.size - self.slopes.size
        with np.errstate(all="ignore"):
            made[: self.n_ratios] /= second[: self.n_ratios]
            made[self.n_ratios : n_scaled] *= second[self.n_ratios : n_scaled]
            made[n_scaled:] += self.slopes[:, None] * second[n_scaled:]
        made[np.abs(made) > LARGEST_MADE_VALUE] = np.nan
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


def _relu(x: np.ndarray) -> None:
    np.maximum(x, 0, out=x)


def _silu(x: np.ndarray) -> None:
    x *= 0.5
    x += x * np.tanh(x, dtype=np.float32)


def _cos(x: np.ndarray) -> None:
    np.cos(x, out=x, dtype=np.float32)


# Each works in place. tanh and cos are taken in float32, where they are much quicker.
ACTIVATIONS = {"relu": _relu, "silu": _silu, "cos": _cos}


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
        activate = ACTIVATIONS[self.activation]
        x = x.astype(float)
        for depth, (weights, bias) in enumerate(self._layers):
            if depth:
                activate(x)
            x = weights @ x
            x += bias
        return x

    def cost(self) -> float:
        unit_cost = 1 if self.activation == "relu" else 3
        return sum(0.05 * layer.size + unit_cost * len(layer) for layer in self.weights)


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
class UserEstimator:
    """A user's own scikit-learn estimator, as skops bytes."""

    saved: np.ndarray
    method: str
    trusted_types: list[str] = field(default_factory=list)
    # If there are any, it takes a frame of these in place of an array.
    columns: list[NamedColumn] = field(default_factory=list)
    nanoseconds: float = LEAST_USER_COST

    @cached_property
    def _estimator(self) -> Any:
        import skops.io

        return skops.io.loads(self.saved.tobytes(), trusted=self.trusted_types)

    def load(self) -> Any:
        """The estimator itself. It is read from its bytes once."""
        return self._estimator

    def scores(self, x: np.ndarray) -> np.ndarray:
        predict = getattr(self.load(), self.method)
        return np.atleast_2d(predict(users_inputs(self.columns, x)).T).astype(float)

    def cost(self) -> float:
        return self.nanoseconds


def users_inputs(columns: list[NamedColumn], x: np.ndarray) -> Any:
    """A block that is laid out feature by row, as a user's estimator takes it."""
    return frame_of(columns, x) if columns else x.T.astype(float)
