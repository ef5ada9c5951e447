"""The parts that hold training rows, and so must be guarded like the data. `parts.Part` says what their methods do."""

from dataclasses import dataclass

import numpy as np

# A row that equals a stored one gets a huge weight, but not an infinite one.
SMALLEST_DISTANCE = 1e-12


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
        nearer = distances < farthest
        tied = distances == farthest
        places_left = self.k - nearer.sum(axis=1, keepdims=True)
        chosen = nearer | (tied & (tied.cumsum(axis=1) <= places_left))
        weights = chosen / np.maximum(distances, SMALLEST_DISTANCE) if self.by_distance else chosen.astype(float)
        return (weights @ self.outcomes).T / weights.sum(axis=1)

    def cost(self) -> float:
        return 0.5 * self.rows.size + 15 * len(self.rows)


def squared_distances(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """From each of `rows` to each row of the block `x`, which is laid out feature by row."""
    x = x.astype(float)
    return np.maximum((rows**2).sum(axis=1)[:, None] - 2 * (rows @ x) + (x**2).sum(axis=0), 0)
