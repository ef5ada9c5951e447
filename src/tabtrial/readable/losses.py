"""What each task minimises, and how its scores become outputs. Scores are laid out score by row."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from tabtrial.families.support.linear import tweedie_loss
from tabtrial.predictor.additive import LARGEST_SCORE, Exponential, Identity, LogOdds, ProportionalHazards, Response
from tabtrial.predictor.digits import significant
from tabtrial.predictor.links import MOST_DEVIATIONS, MOST_LOG_DEVIATIONS, logistic, softmax
from tabtrial.tasks.censoring import COMPETING, EVENT, Censoring, share, sums_from
from tabtrial.tasks.outcomes import Outcomes

# Of a number in the response, such as a baseline survival.
RESPONSE_DIGITS = 6
# The share of a number's variance that is always taken as noise, so that an exact fit stays finite.
LEAST_NOISE = 1e-6
# A horizon by which no row had the event, or every row, still gets a risk between 0 and 1.
LEAST_RISK = 1e-5
# The bounds of the baseline's cumulative hazard at the last horizon.
BASELINE_HAZARDS = (0.01, 3.0)


class Loss(ABC):
    """Minus the logarithm of the likelihood of some weighted rows."""

    n_scores = 1
    # The size of one unit of a score, in the units in which it is printed.
    unit = 1.0

    def __init__(self, outcomes: Outcomes, weights: np.ndarray) -> None:
        self.outcomes = outcomes
        self.weights = weights

    @abstractmethod
    def start(self) -> np.ndarray:
        """The scores of a model that ignores the columns."""

    @abstractmethod
    def value(self, scores: np.ndarray) -> float:
        """The loss, summed over the rows."""

    @abstractmethod
    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's first and second derivatives in each score."""

    @abstractmethod
    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        """For the printed form of these fitted scores: the response, and what must be added to the intercept."""

    def printed(self, contributions: np.ndarray) -> np.ndarray:
        """From contributions to the fitted scores, along the last axis, to those to the printed ones."""
        return contributions * self.unit

    def hessian(self, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
        """If a row's scores bear on each other's slopes: how the slopes change with a small change in the scores."""
        return None

    def learn_noise(self, scores: np.ndarray, n_parameters: float) -> None:
        """Estimate the noise from a fit with so many effective parameters, where the likelihood has such a term."""
        return None


class TwoClasses(Loss):
    """The one score is the log odds of the positive class."""

    def __init__(self, outcomes: Outcomes, weights: np.ndarray) -> None:
        super().__init__(outcomes, weights)
        self._positive = outcomes.task.target.positive
        self._y = (outcomes.values == self._positive).astype(float)

    def start(self) -> np.ndarray:
        return np.log([(self.weights @ self._y + 0.5) / (self.weights @ (1 - self._y) + 0.5)])

    def value(self, scores: np.ndarray) -> float:
        score = scores[0]
        return float(self.weights @ (np.log1p(np.exp(-np.abs(score))) + np.maximum(score, 0) - self._y * score))

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risks = logistic(scores)
        return self.weights * (risks - self._y), self.weights * risks * (1 - risks)

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        return LogOdds(1 - self._positive), np.zeros(1)


class SeveralClasses(Loss):
    """Each class is fitted with a score, so that the penalty favours none. They are printed against the commonest."""

    def __init__(self, outcomes: Outcomes, weights: np.ndarray) -> None:
        super().__init__(outcomes, weights)
        self.n_scores = outcomes.task.target.size
        self._y = (outcomes.values == np.arange(self.n_scores)[:, None]).astype(float)
        self._reference = int((self._y @ weights).argmax())

    def start(self) -> np.ndarray:
        logarithms = np.log(self._y @ self.weights + 0.5)
        return np.asarray(logarithms - logarithms.mean())

    def value(self, scores: np.ndarray) -> float:
        below = scores - scores.max(axis=0)
        return float(self.weights @ (np.log(np.exp(below).sum(axis=0)) - (self._y * below).sum(axis=0)))

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = softmax(scores)
        return self.weights * (chances - self._y), self.weights * chances * (1 - chances)

    def hessian(self, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        chances = softmax(scores)
        return lambda change: self.weights * chances * (change - (chances * change).sum(axis=0))

    def printed(self, contributions: np.ndarray) -> np.ndarray:
        return np.delete(contributions - contributions[..., [self._reference]], self._reference, axis=-1)

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        return LogOdds(self._reference), np.zeros(self.n_scores - 1)


class Squares(Loss):
    """Normal errors. The score is the target in standard units."""

    def __init__(self, outcomes: Outcomes, weights: np.ndarray) -> None:
        super().__init__(outcomes, weights)
        learned = self._learned()
        self._centre = float(np.average(learned, weights=weights))
        self.unit = float(learned.std() or 1)
        self._y = (learned - self._centre) / self.unit
        self._noise = 1.0

    def _learned(self) -> np.ndarray:
        return self.outcomes.values

    def start(self) -> np.ndarray:
        return np.zeros(1)

    def value(self, scores: np.ndarray) -> float:
        return float(self.weights @ (scores[0] - self._y) ** 2 / (2 * self._noise))

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.weights * (scores - self._y) / self._noise, self.weights[None] / self._noise

    def learn_noise(self, scores: np.ndarray, n_parameters: float) -> None:
        squares = self.weights @ (scores[0] - self._y) ** 2
        self._noise = float(np.clip(squares / max(self.weights.sum() - n_parameters, 1), LEAST_NOISE, 1))

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        # The task's own calibration knows whether a prediction has a floor.
        lowest = self.outcomes.task.calibration(self.outcomes, scores, 0).lowest
        return Identity(lowest), np.array([self._centre])


class LogSquares(Squares):
    """The same, for the logarithm of a target with a long tail."""

    def _learned(self) -> np.ndarray:
        return np.asarray(np.log(self.outcomes.values))

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        highest = significant(np.array(self._centre + MOST_LOG_DEVIATIONS * self.unit), RESPONSE_DIGITS)
        # The exponential of a mean logarithm is below the mean, so the intercept makes up the difference.
        shift = np.log(self.weights @ self.outcomes.values / (self.weights @ np.exp(scores[0])))
        return Exponential(float(highest)), np.array([shift])


class Multiplied(Loss):
    """The quasi-likelihood of a count or an amount, whose variance grows with a `power` of its mean from 1 to 2.

    The score is the logarithm of the mean, as a share of the overall one.
    """

    def __init__(self, outcomes: Outcomes, weights: np.ndarray, power: float) -> None:
        super().__init__(outcomes, weights)
        self._power = power
        self._mean = float(np.average(outcomes.values, weights=weights))
        self._y = outcomes.values / self._mean
        self._whole_noise = float(np.average((self._y - 1) ** 2, weights=weights)) or 1.0
        self._noise = self._whole_noise
        # Those of a perfect fit. Without them, the value would jump whenever the noise is learned anew.
        self._least_losses, _ = tweedie_loss(power)(np.log(self._y.clip(min=np.exp(-LARGEST_SCORE))), self._y)

    def start(self) -> np.ndarray:
        return np.zeros(1)

    def _means(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(scores[0].clip(-LARGEST_SCORE, LARGEST_SCORE)))

    def value(self, scores: np.ndarray) -> float:
        losses, _ = tweedie_loss(self._power)(scores[0], self._y)
        return float(self.weights @ (losses - self._least_losses) / self._noise)

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = self._means(scores)
        scale = self.weights * means ** (1 - self._power) / self._noise
        curvature = (2 - self._power) * means + (self._power - 1) * self._y
        return (scale * (means - self._y))[None], (scale * curvature)[None]

    def learn_noise(self, scores: np.ndarray, n_parameters: float) -> None:
        means = self._means(scores)
        squares = self.weights @ ((self._y - means) ** 2 / means**self._power)
        noise = squares / max(self.weights.sum() - n_parameters, 1)
        self._noise = float(np.clip(noise, LEAST_NOISE * self._whole_noise, self._whole_noise))

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        highest = significant(np.log(self._mean * (1 + MOST_DEVIATIONS * np.sqrt(self._whole_noise))), RESPONSE_DIGITS)
        shift = np.log(self._mean / np.average(self._means(scores), weights=self.weights))
        return Exponential(float(highest)), np.array([shift])


class PartialLikelihood(Loss):
    """Cox's, with Breslow's handling of ties. Where events compete it is Fine and Gray's.

    A row that a competing event ended then stays at risk, weighted by the chance that it would still be observed.
    The curvature is that of the Poisson model with the same slopes, which makes Newton's steps a little cautious.
    """

    def __init__(self, outcomes: Outcomes, weights: np.ndarray) -> None:
        super().__init__(outcomes, weights)
        censoring = Censoring(outcomes.values, weights)
        times, self._places = np.unique(censoring.times, return_inverse=True)
        self._has_event = censoring.endings == EVENT
        # For each distinct time: its weighted events, and the chance of being observed until then.
        self._events = np.bincount(self._places, weights * self._has_event)
        self._observed = censoring.observed_until(times)
        self._lingering = share(censoring.endings == COMPETING, self._observed[self._places])

    def start(self) -> np.ndarray:
        return np.zeros(1)

    def _ratios_and_sums(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted hazard ratio, and at each distinct time their sum over the rows at risk."""
        ratios = self.weights * np.exp(scores[0].clip(-LARGEST_SCORE, LARGEST_SCORE))
        lingering = np.bincount(self._places, ratios * self._lingering)
        return ratios, sums_from(np.bincount(self._places, ratios)) + self._observed * (lingering.cumsum() - lingering)

    def value(self, scores: np.ndarray) -> float:
        at_risk = self._ratios_and_sums(scores)[1]
        own = (self.weights * self._has_event) @ scores[0].clip(-LARGEST_SCORE, LARGEST_SCORE)
        return float(self._events @ np.log(np.where(self._events > 0, at_risk, 1)) - own)

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ratios, at_risk = self._ratios_and_sums(scores)
        hazards = share(self._events, at_risk)
        later = sums_from(hazards * self._observed) - hazards * self._observed
        expected = ratios * (hazards.cumsum()[self._places] + self._lingering * later[self._places])
        return (expected - self.weights * self._has_event)[None], expected[None]

    def response(self, scores: np.ndarray) -> tuple[Response, np.ndarray]:
        from scipy.optimize import brentq

        # The baseline is that of an average score. It makes the mean risk by each horizon the observed one.
        centre = np.average(scores[0], weights=self.weights)
        ratios = np.exp((scores[0] - centre).clip(-LARGEST_SCORE, LARGEST_SCORE))

        def excess(log_hazard: float, risk: float) -> float:
            return float(np.average(-np.expm1(-np.exp(log_hazard) * ratios), weights=self.weights) - risk)

        risks = self.outcomes.task.constant(self.outcomes).clip(LEAST_RISK, 1 - LEAST_RISK)
        hazards = np.exp([brentq(excess, -2 * LARGEST_SCORE, 2 * LARGEST_SCORE, (risk,)) for risk in risks])
        # Where the columns all but decide the outcome, that baseline would be 0 or 1 to every printed digit.
        moved = np.log(hazards[-1] / hazards[-1].clip(*BASELINE_HAZARDS))
        survival = significant(np.exp(-hazards / np.exp(moved)), RESPONSE_DIGITS)
        return ProportionalHazards(survival), np.array([moved - centre])


# By task, and whether the target's logarithm is learned.
LOSSES: dict[tuple[str, bool], type[Loss]] = {
    ("binary", False): TwoClasses,
    ("multiclass", False): SeveralClasses,
    ("regression", False): Squares,
    ("regression", True): LogSquares,
    ("survival", False): PartialLikelihood,
}


def loss_of(outcomes: Outcomes, weights: np.ndarray, log_target: bool = False, power: float | None = None) -> Loss:
    """The loss of these rows' task, or with a variance's `power` that of counts. Either way, only if the rows allow."""
    if power and outcomes.values.min() >= 0 and outcomes.vary:
        return Multiplied(outcomes, weights, power)
    return LOSSES[outcomes.task.name, log_target and bool(outcomes.values.min() > 0)](outcomes, weights)
