"""Each class's probability, each horizon's risk or a predicted number, beside what happened."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.links import log_odds, logistic
from tabtrial.tasks.curves import calibration_line
from tabtrial.tasks.survival import Survival
from tabtrial.tasks.weighting import mean_and_spread, relative, typical_weight


@dataclass(frozen=True)
class Forecast(ABC):
    """One of a model's outputs, by its `index`. Each array has one entry a row."""

    index: int
    observed: np.ndarray
    predicted: np.ndarray
    # The first give the report's observed means. The second also allow for censoring that goes with the prediction.
    plain_weights: np.ndarray
    weights: np.ndarray

    @property
    def observed_mean(self) -> float:
        """What happened, on average."""
        return float(np.average(self.observed, weights=self.plain_weights))

    def as_part_of(self, whole: "Forecast") -> "Forecast":
        """The same, for a subgroup of the rows of `whole`."""
        return self

    @property
    @abstractmethod
    def scores(self) -> np.ndarray:
        """The predictions, on the scale on which a calibration line is straight."""

    @property
    @abstractmethod
    def unit(self) -> float:
        """The step on that scale by which an error is called large or small."""

    @property
    @abstractmethod
    def information(self) -> np.ndarray:
        """How much each row would count in the fit of that line."""

    @property
    @abstractmethod
    def least_variances(self) -> np.ndarray:
        """What each row's weighted error must vary by if the predictions are right, whatever happened this time."""

    @abstractmethod
    def line(self) -> tuple[float, float]:
        """The calibration intercept with the slope held at 1, and the slope. NaN where the rows do not define one."""


class RiskForecast(Forecast):
    """Of an event. Errors are measured in log odds."""

    @property
    def scores(self) -> np.ndarray:
        return log_odds(self.predicted)

    @property
    def unit(self) -> float:
        return 1.0

    @property
    def information(self) -> np.ndarray:
        return np.asarray(self.weights * self.predicted * (1 - self.predicted))

    @property
    def least_variances(self) -> np.ndarray:
        # In a case-control sample an event weighs far less than a control does, and so does its error.
        has_event = self.observed > 0
        of_events, of_others = (
            typical_weight(self.weights[rows] if self.weights[rows].any() else self.weights)
            for rows in (has_event, ~has_event)
        )
        return np.asarray(self.information * ((1 - self.predicted) * of_events + self.predicted * of_others))

    def line(self) -> tuple[float, float]:
        is_known = self.weights > 0
        has_event = self.observed[is_known] > 0
        if has_event.all() or not has_event.any():
            return np.nan, np.nan
        # Through the log odds and back, a risk of 0 or 1 becomes one that has them.
        line = calibration_line(has_event, logistic(self.scores[is_known]), relative(self.weights[is_known]))
        return line["intercept"][0], line.get("slope", [np.nan])[0]


@dataclass(frozen=True)
class NumberForecast(Forecast):
    """Of a number. Errors are measured against their own spread, or `least_spread` if that is more."""

    least_spread: float = 0.0

    def as_part_of(self, whole: Forecast) -> Forecast:
        # A small subgroup often has none of the few large errors, and then seems both biased and sure of it.
        return replace(self, least_spread=whole.unit)

    @property
    def scores(self) -> np.ndarray:
        return self.predicted

    @property
    def unit(self) -> float:
        return max(mean_and_spread(self.observed - self.predicted, self.weights)[1], self.least_spread)

    @property
    def information(self) -> np.ndarray:
        return self.weights

    @property
    def least_variances(self) -> np.ndarray:
        return (self.weights * self.least_spread) ** 2

    def line(self) -> tuple[float, float]:
        centre, spread = mean_and_spread(self.predicted, self.weights)
        intercept = self.observed_mean - centre
        if not spread:
            return intercept, np.nan
        products = (self.predicted - centre) / spread * (self.observed - self.observed_mean)
        return intercept, float(np.average(products, weights=self.weights)) / spread


def forecasts_of(scorer: Scorer) -> list[Forecast]:
    """One for each output that these rows can judge."""
    return _FORECASTS[scorer.outcomes.task.predicts](scorer)


def _of_classes(scorer: Scorer) -> list[Forecast]:
    values = scorer.outcomes.values
    weights = scorer.outcomes.weights
    return [
        RiskForecast(code, values == code, scorer.outputs[code].astype(float), weights, weights)
        for code in scorer.classification.scored_classes
    ]


def _of_horizons(scorer: Scorer) -> list[Forecast]:
    task = cast(Survival, scorer.outcomes.task)
    plain = task.statuses(scorer.outcomes)
    return [
        RiskForecast(index, has_event, scorer.outputs[index].astype(float), plain[index].weights, weights)
        for index, (has_event, weights) in task.statuses_by_risk(scorer.outcomes, scorer.outputs).items()
    ]


def _of_number(scorer: Scorer) -> list[Forecast]:
    outcomes = scorer.outcomes
    return [NumberForecast(0, outcomes.values, scorer.outputs[0], outcomes.weights, outcomes.weights)]


# By what a task predicts.
_FORECASTS: dict[str, Callable[[Scorer], list[Forecast]]] = {
    "probabilities": _of_classes,
    "risks": _of_horizons,
    "numbers": _of_number,
}
