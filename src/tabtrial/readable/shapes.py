"""The ways in which a column may enter a model: a line, a logarithm, a curve or levels.

A shape turns the column's values into inputs, says which coefficients are plausible for them, and turns fitted
coefficients into the `Effect` that is printed. Every input of a number rises with it, so a direction is only a sign.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabtrial.predictor.additive import Curve, Effect, Levels, Line, Logarithm
from tabtrial.predictor.digits import significant
from tabtrial.readable.rounding import round_step, roundest, spread_of, to_decimals

SLOPE_DIGITS = 4
# A column that lies so many of its spreads from zero, such as a year, is measured from a round number in its range.
FARTHEST_FROM_ZERO = 50
# Keeps a prior invertible.
LEAST_ROUGHNESS = 1e-4


@dataclass(frozen=True)
class Texture:
    """A kind of curve: how its variance is shared among a trend, smooth bends and jumps."""

    trend: float
    bends: float
    jumps: float
    # How far a bend reaches, in standard deviations of the column's normal scores.
    reach: float = 1.0


class Shape(ABC):
    """One way for one column to enter. `cost` is the log evidence that it must earn beyond a plain line's."""

    cost: float

    @abstractmethod
    def inputs(self, x: np.ndarray) -> np.ndarray:
        """Laid out input by row, for values that are not missing."""

    @abstractmethod
    def priors(self) -> list[np.ndarray]:
        """Covariances of the coefficients, each of which makes contributions with a spread of about 1."""

    @abstractmethod
    def effect(self, column: str, coefficients: np.ndarray, decimals: int) -> tuple[Effect, np.ndarray]:
        """The effect of coefficients laid out input by score, and how far it lies above their weighted inputs.

        Its contributions have so many decimals, and that of a missing value is still to be set.
        """


@dataclass(frozen=True)
class Straight(Shape):
    """A line. `low` and `high` are the column's end knots."""

    spread: float
    low: float
    high: float
    is_whole: bool
    cost: float = 0.0

    @property
    def _origin(self) -> float:
        is_far = abs(self.low) > FARTHEST_FROM_ZERO * self.spread
        return roundest(self.low, self.high) if is_far else 0.0

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return (x[None] - self._origin) / self.spread

    def priors(self) -> list[np.ndarray]:
        return [np.eye(1)]

    def effect(self, column: str, coefficients: np.ndarray, decimals: int) -> tuple[Effect, np.ndarray]:
        slope = significant(coefficients[0] / self.spread, SLOPE_DIGITS)
        step = max(round_step(self.spread), float(self.is_whole))
        nothing = np.zeros_like(slope)
        return Line(column, nothing, slope, self._origin, step), nothing


@dataclass(frozen=True)
class Logarithmic(Shape):
    """A line in the logarithm, whose `spread` is given."""

    spread: float
    lowest: float
    offset: float
    cost: float

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(np.maximum(x[None], self.lowest) + self.offset) / self.spread)

    def priors(self) -> list[np.ndarray]:
        return [np.eye(1)]

    def effect(self, column: str, coefficients: np.ndarray, decimals: int) -> tuple[Effect, np.ndarray]:
        slope = significant(coefficients[0] / self.spread, SLOPE_DIGITS)
        nothing = np.zeros_like(slope)
        return Logarithm(column, nothing, slope, self.lowest, self.offset), nothing


@dataclass(frozen=True)
class Bent(Shape):
    """A linear spline. Each coefficient is its rise from one knot to the next. `ordered` are the column's values."""

    knots: np.ndarray
    ordered: np.ndarray
    textures: tuple[Texture, ...]
    cost: float = 0.0

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(((x - self.knots[:-1, None]) / np.diff(self.knots)[:, None]).clip(0, 1))

    @property
    def _shares(self) -> np.ndarray:
        """Of the subjects, the share below each knot, and half of those on it."""
        below = np.searchsorted(self.ordered, self.knots) + np.searchsorted(self.ordered, self.knots, "right")
        return np.asarray((below + 1) / (2 * len(self.ordered) + 2))

    def priors(self) -> list[np.ndarray]:
        # A trend may be straight in the values or in their ranks, which tames a long tail. Bends follow the ranks.
        places = ndtri(self._shares)
        by_rank = np.diff(places)
        by_value = np.diff(self.knots) / spread_of(self.ordered.clip(self.knots[0], self.knots[-1]))
        trend = (np.outer(by_rank, by_rank) + np.outer(by_value, by_value)) / 2
        jumps = np.diag(by_rank + LEAST_ROUGHNESS)
        priors = []
        for texture in self.textures:
            nearness = np.exp(-(((places[:, None] - places) / texture.reach) ** 2) / 2)
            bends = np.diff(np.diff(nearness, axis=0), axis=1)
            priors.append(texture.trend * trend + texture.bends * bends + (texture.jumps + LEAST_ROUGHNESS) * jumps)
        return priors

    def effect(self, column: str, coefficients: np.ndarray, decimals: int) -> tuple[Effect, np.ndarray]:
        heights = np.concatenate([np.zeros_like(coefficients[:1]), coefficients.cumsum(axis=0)])
        # The knot nearest the median is the reference.
        lift = -heights[np.abs(self._shares - 0.5).argmin()]
        return Curve(column, np.zeros_like(lift), self.knots, to_decimals(heights + lift, decimals)), lift


@dataclass(frozen=True)
class Grouped(Shape):
    """A coefficient for each of these levels, the commonest first. They are drawn towards that of any other level."""

    codes: list[int]
    cost: float = 0.0

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return (x == np.array(self.codes)[:, None]).astype(float)

    def priors(self) -> list[np.ndarray]:
        return [np.eye(len(self.codes))]

    def effect(self, column: str, coefficients: np.ndarray, decimals: int) -> tuple[Effect, np.ndarray]:
        # The commonest level is the reference, unless it is the only one.
        lift = -coefficients[0] * (len(self.codes) > 1)
        return Levels(column, np.zeros_like(lift), self.codes, to_decimals(coefficients + lift, decimals)), lift
