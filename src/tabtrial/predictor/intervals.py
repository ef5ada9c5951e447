"""A number's prediction interval, whose width follows the prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass
class Interval:
    """How far the interval reaches `below` and `above` a prediction at each of the `knots`.

    Between them the reach is interpolated, and beyond them it stays as it is.
    """

    knots: np.ndarray
    below: np.ndarray
    above: np.ndarray
    # What the target never falls below, if there is such a value.
    lowest: float | None = None

    @classmethod
    def constant(cls, radius: float, lowest: float | None = None) -> Self:
        """The same reach to either side of every prediction."""
        return cls(np.zeros(1), np.array([radius], float), np.array([radius], float), lowest)

    def bounds(self, predictions: np.ndarray) -> np.ndarray:
        """Two lines with an entry for each prediction: the lower ends, and the upper ones."""
        lower = predictions - np.interp(predictions, self.knots, self.below)
        upper = predictions + np.interp(predictions, self.knots, self.above)
        if self.lowest is not None:
            # A refit on further rows may have learned lower values. The interval still holds its prediction.
            lower = np.minimum(np.maximum(lower, self.lowest), predictions)
        return np.array([lower, upper])
