"""A model that a person can read: an intercept, plus one contribution from each of the user's own columns.

The predictor, the report, the SQL and the workbook all read these very fields, which are round decimals. Nothing is
calibrated or averaged on top. A model has one score, or one for each class but the reference: that is the last axis
of every array of contributions.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .digits import as_written
from .links import softmax
from .parts import Part
from .schema import Schema

# Beyond this score a risk is 1 to every digit, and an exponential could overflow.
LARGEST_SCORE = 30.0
# About how many nanoseconds one column of one row takes. See `Part.cost`.
COLUMN_COST = 30.0

ReadableForm = Literal["equation", "points", "curves"]


@dataclass
class Effect(ABC):
    """What one column adds to each score. `missing` is what a blank adds; for a category, any level not listed."""

    column: str
    missing: np.ndarray

    @abstractmethod
    def of_known(self, x: np.ndarray) -> np.ndarray:
        """The contributions of values that are not missing, laid out row by score."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """How many numbers were estimated for each score, beside `missing`."""

    def of(self, x: np.ndarray) -> np.ndarray:
        """The contributions of a column's values, as `Schema.read` gives them, laid out row by score."""
        is_missing = np.isnan(x)
        return np.where(is_missing[:, None], self.missing, self.of_known(np.where(is_missing, 0, x)))


@dataclass
class Line(Effect):
    """`slope * (x - origin)`. `step` is a difference in the column that is worth quoting a ratio for."""

    slope: np.ndarray
    origin: float
    step: float

    def of_known(self, x: np.ndarray) -> np.ndarray:
        return (x[:, None] - self.origin) * self.slope

    @property
    def n_parameters(self) -> int:
        return 1


@dataclass
class Logarithm(Effect):
    """`slope * ln(max(x, lowest) + offset)`."""

    slope: np.ndarray
    lowest: float
    offset: float

    def of_known(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(np.maximum(x, self.lowest) + self.offset)[:, None] * self.slope)

    @property
    def n_parameters(self) -> int:
        return 1


@dataclass
class Curve(Effect):
    """A linear spline: straight between the `heights` at its `knots`, and level beyond the first and the last."""

    knots: np.ndarray
    heights: np.ndarray

    def of_known(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(x, self.knots, line) for line in self.heights.T])

    @property
    def n_parameters(self) -> int:
        return len(self.knots) - 1


@dataclass
class Ranges(Effect):
    """One of the `heights` below the first of the `cuts`, and the next from each cut on."""

    cuts: np.ndarray
    heights: np.ndarray

    def of_known(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.heights[np.searchsorted(self.cuts, x, "right")])

    @property
    def n_parameters(self) -> int:
        return len(self.cuts)


@dataclass
class Levels(Effect):
    """One of the `heights` for each of a category's `codes`."""

    codes: list[int]
    heights: np.ndarray

    def of_known(self, x: np.ndarray) -> np.ndarray:
        table = np.tile(self.missing, (max(self.codes) + 2, 1))
        table[self.codes] = self.heights
        return np.asarray(table[np.minimum(x.astype(int), len(table) - 1)])

    @property
    def n_parameters(self) -> int:
        return max(len(np.unique(self.heights, axis=0)) - 1, 1)


class Response(ABC):
    """How scores become outputs."""

    @abstractmethod
    def of(self, scores: np.ndarray) -> np.ndarray:
        """From scores laid out score by row, the outputs laid out output by row."""


@dataclass
class LogOdds(Response):
    """Each score is the log odds of one class against the `reference`, in the classes' order."""

    reference: int

    def of(self, scores: np.ndarray) -> np.ndarray:
        return softmax(np.insert(scores, self.reference, 0, axis=0))


@dataclass
class Identity(Response):
    """The score is the predicted number, or `lowest` if the target is never below that and the score is."""

    lowest: float | None = None

    def of(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.lowest is None else np.maximum(scores, self.lowest)


@dataclass
class Exponential(Response):
    """The score, held to `highest` so that a wild row cannot overflow, is the predicted number's logarithm."""

    highest: float

    def of(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(np.minimum(scores, self.highest)))


@dataclass
class ProportionalHazards(Response):
    """The risk by each horizon is `1 - survival ** exp(score)`, with that horizon's baseline `survival`."""

    survival: np.ndarray

    def of(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(-np.expm1(np.log(self.survival)[:, None] * np.exp(np.minimum(scores, LARGEST_SCORE))))


@dataclass
class Additive:
    """A score is `intercept + scale * total`, where the total is the sum of the effects. Only points have a scale."""

    form: ReadableForm
    effects: list[Effect]
    intercept: np.ndarray
    response: Response
    scale: float = 1.0

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads."""
        return [effect.column for effect in self.effects]

    @property
    def names(self) -> list[str]:
        """What it is made of, as for an ensemble."""
        return [self.form]

    @property
    def parts(self) -> list[Part]:
        """The fitted parts that it is made of, as for an ensemble: none."""
        return []

    def totals(self, schema: Schema, values: np.ndarray) -> np.ndarray:
        """The sums of the effects, laid out row by score, for what `Schema.read` gives."""
        totals = np.zeros((len(values), len(self.intercept)))
        for effect in self.effects:
            index = schema.names.index(effect.column)
            x = values[:, index]
            if schema.columns[index].single_precision:
                x = as_written(x)
            totals += effect.of(x)
        return totals

    def scores_of(self, totals: np.ndarray) -> np.ndarray:
        """The scores of some totals, laid out score by row."""
        return np.asarray((self.intercept + self.scale * totals).T)

    def outputs_for(self, schema: Schema, values: np.ndarray) -> np.ndarray:
        """Outputs laid out output by row, for what `Schema.read` gives."""
        return self.response.of(self.scores_of(self.totals(schema, values)))

    def cost(self) -> float:
        """About how many nanoseconds a row takes. See `Part.cost`."""
        return COLUMN_COST * (len(self.effects) + 1) * len(self.intercept)
