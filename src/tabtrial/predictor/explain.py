"""SHAP values of any function of the user's columns, by antithetic permutation sampling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Bounds the memory of the rows that are mixed from real values and centroids.
MOST_CELLS_AT_ONCE = 4_000_000


@dataclass
class Background:
    """Centroids of the training rows, and the columns explained one by one. The rest act as one player."""

    centroids: np.ndarray
    weights: np.ndarray
    players: list[int]
    # The training rows' average outputs. Older models lack them, and start from their centroids' mean.
    average: np.ndarray | None = None

    @property
    def n_players(self) -> int:
        """How many contributions an explanation has."""
        has_other_columns = len(self.players) < self.centroids.shape[1]
        return len(self.players) + has_other_columns

    def evaluations(self, n_orders: int) -> int:
        """How many predictions one row's explanation takes."""
        return 2 * n_orders * (self.n_players - 1) * len(self.centroids) + 1


def shap_values(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, background: Background, n_orders: int
) -> tuple[np.ndarray, np.ndarray]:
    """The base outputs, and contributions (output, row, player) that add up from them to each row's outputs."""
    centroids = background.centroids
    n_players = background.n_players
    player_of = np.full(values.shape[1], n_players - 1)
    player_of[background.players] = np.arange(len(background.players))
    base = function(centroids) @ background.weights
    # Every walk ends at the row itself.
    own = function(values)
    contributions = np.zeros((len(base), len(values), n_players))
    # Every row gets the same orders, so its explanation does not depend on the batch.
    random = np.random.default_rng(0)
    step = max(1, MOST_CELLS_AT_ONCE // (n_players * centroids.size))
    for order in [random.permutation(n_players) for _ in range(n_orders)]:
        # Each order is also walked backwards, which cancels much of the sampling error.
        for turn in (order, n_players - 1 - order):
            # Step by step, one more player's columns take the row's own values in place of the centroids'.
            revealed = turn[player_of] <= np.arange(n_players - 1)[:, None]
            for start in range(0, len(values), step):
                rows = values[start : start + step]
                mixed = np.where(revealed[None, :, None], rows[:, None, None], centroids)
                outputs = function(mixed.reshape(-1, values.shape[1]))
                path = outputs.reshape(len(base), len(rows), n_players - 1, len(centroids)) @ background.weights
                path = np.concatenate([path, own[:, start : start + step, None]], axis=2)
                gains = np.diff(path - base[:, None, None], axis=2, prepend=0)
                contributions[:, start : start + step] += gains[:, :, turn]
    contributions /= 2 * n_orders
    if background.average is None:
        return base, contributions
    return background.average, _with_remainder(contributions, base - background.average)


def _with_remainder(contributions: np.ndarray, remainder: np.ndarray) -> np.ndarray:
    """Shares out what the centroids miss of the average, by each contribution's size: an unused column gets none."""
    sizes = np.abs(contributions)
    sizes[sizes.sum(axis=2) == 0] = 1
    return np.asarray(contributions + remainder[:, None, None] * (sizes / sizes.sum(axis=2, keepdims=True)))
