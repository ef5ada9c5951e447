"""The parts that predict a time to an event. Their scores are cumulative hazards, one line for each horizon.

Where other events compete, that is the hazard of the subdistribution, so that `1 - exp(-hazard)` is always the
cumulative incidence. No part holds a time other than the horizons.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from .parts import Part

# A hazard beyond the exponential of this is a certain event, and a larger one could overflow.
LARGEST_LOG_HAZARD = 30.0
# About what one exponential or logarithm costs, in nanoseconds. See `Part.cost`.
FUNCTION_COST = 5.0

Distribution = Literal["log_logistic", "weibull"]


def bounded_exp(scores: np.ndarray) -> np.ndarray:
    """The exponential, which stays finite for a wild row."""
    return np.exp(np.minimum(scores, LARGEST_LOG_HAZARD))


@dataclass
class HazardModel(ABC):
    """A `part`, and the formula that makes cumulative hazards of its scores."""

    part: Part

    # The field in which the formulas of one trial's folds differ.
    own_array: ClassVar[str]

    @abstractmethod
    def hazards(self, scores: np.ndarray) -> np.ndarray:
        """From the part's scores. After `joined`, both have a first axis of folds."""

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.hazards(self.part.scores(x))


def joined(parts: list[Part]) -> "JoinedFolds | None":
    """The fold models with one formula for all, or None if they are not alike. On one row, that saves most calls."""
    models = [part for part in parts if isinstance(part, HazardModel)]
    if len(models) < len(parts):
        return None
    name = models[0].own_array
    arrays = [getattr(model, name) for model in models]
    if len({array.shape for array in arrays}) > 1:
        return None
    stacked: dict[str, Any] = {name: np.array(arrays)}
    return JoinedFolds([model.part for model in models], replace(models[0], **stacked))


@dataclass
class JoinedFolds:
    """See `joined`."""

    parts: list[Part]
    formula: HazardModel

    def scores(self, views: list[np.ndarray]) -> np.ndarray:
        """Each fold's scores for its own view of a block."""
        return self.formula.hazards(np.array([part.scores(x) for part, x in zip(self.parts, views, strict=True)]))


@dataclass
class Hazards(HazardModel):
    """Cox's form. `part` gives the logarithm of a row's hazard ratio in each of a few periods of follow-up."""

    # The hazard that a ratio of 1 gathers in each period by each horizon, laid out horizon by period.
    baseline: np.ndarray

    own_array = "baseline"

    def hazards(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(self.baseline @ bounded_exp(scores))

    def cost(self) -> float:
        return self.part.cost() + FUNCTION_COST * self.baseline.shape[1]


@dataclass
class ByPeriod:
    """A model of one score whose last input is the period's number. It is asked about each period."""

    part: Part
    n_periods: int

    def scores(self, x: np.ndarray) -> np.ndarray:
        n_inputs, n_rows = x.shape
        stacked = np.empty((n_inputs + 1, self.n_periods, n_rows), np.float32)
        stacked[:-1] = x[:, None]
        stacked[-1] = np.arange(self.n_periods)[:, None]
        return self.part.scores(stacked.reshape(n_inputs + 1, -1)).reshape(self.n_periods, n_rows)

    def cost(self) -> float:
        return self.n_periods * self.part.cost()


@dataclass
class ObservedOverExpected(HazardModel):
    """As `Hazards`, for a `part` that gives similar rows' events in each period, and then their expected events."""

    baseline: np.ndarray

    own_array = "baseline"

    def hazards(self, scores: np.ndarray) -> np.ndarray:
        n_periods = self.baseline.shape[-1]
        return np.asarray(self.baseline @ (scores[..., :n_periods, :] / scores[..., n_periods:, :]))

    def cost(self) -> float:
        return self.part.cost() + self.baseline.size


@dataclass
class AcceleratedTime(HazardModel):
    """A distribution of the time's logarithm. `part` gives its centre, and the logarithm of one over its spread."""

    distribution: Distribution
    log_horizons: np.ndarray

    own_array = "log_horizons"

    def hazards(self, scores: np.ndarray) -> np.ndarray:
        centre = scores[..., :1, :]
        sharpness = bounded_exp(scores[..., 1:, :])
        return CUMULATIVE_HAZARDS[self.distribution]((self.log_horizons[..., None] - centre) * sharpness)

    def cost(self) -> float:
        return self.part.cost() + FUNCTION_COST * self.log_horizons.size


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp(0, z))


# From the standardised logarithm of a time.
CUMULATIVE_HAZARDS = {"log_logistic": _softplus, "weibull": bounded_exp}
