"""The parts that predict a time to an event. Their scores are cumulative hazards, one line for each horizon.

Where other events compete, that is the hazard of the subdistribution, so that `1 - exp(-hazard)` is always the
cumulative incidence. No part holds a time other than the horizons.
"""

from dataclasses import dataclass
from typing import Literal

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
class Hazards:
    """Cox's form. `part` gives the logarithm of a row's hazard ratio in each of a few periods of follow-up."""

    part: Part
    # The hazard that a ratio of 1 gathers in each period by each horizon, laid out horizon by period.
    baseline: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.baseline @ bounded_exp(self.part.scores(x)))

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
class ObservedOverExpected:
    """As `Hazards`, for a `part` that gives similar rows' events in each period, and then their expected events."""

    part: Part
    baseline: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        counts = self.part.scores(x)
        n_periods = self.baseline.shape[1]
        return np.asarray(self.baseline @ (counts[:n_periods] / counts[n_periods:]))

    def cost(self) -> float:
        return self.part.cost() + self.baseline.size


@dataclass
class AcceleratedTime:
    """A distribution of the time's logarithm. `part` gives its centre, and the logarithm of one over its spread."""

    part: Part
    distribution: Distribution
    log_horizons: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        centre, sharpness = self.part.scores(x)
        return CUMULATIVE_HAZARDS[self.distribution]((self.log_horizons[:, None] - centre) * bounded_exp(sharpness))

    def cost(self) -> float:
        return self.part.cost() + FUNCTION_COST * self.log_horizons.size


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp(0, z))


# From the standardised logarithm of a time.
CUMULATIVE_HAZARDS = {"log_logistic": _softplus, "weibull": bounded_exp}
