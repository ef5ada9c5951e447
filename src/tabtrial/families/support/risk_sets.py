"""A fold's follow-up as the families of times to an event learn it: Cox's partial likelihood, in periods.

Follow-up is cut into a few periods, in each of which a row has a hazard ratio of its own. With one period, hazards
are proportional. Scores are the logarithms of those ratios, laid out period by row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabtrial.families.base import Fitted, Rows
from tabtrial.predictor.ensemble import BLOCK_ROWS
from tabtrial.predictor.hazards import LARGEST_LOG_HAZARD, Hazards, bounded_exp
from tabtrial.predictor.parts import Part
from tabtrial.tasks.censoring import COMPETING, EVENT, Censoring, endings_of, share, sums_from, times_of

# A period with fewer events says nothing of its own.
FEWEST_PERIOD_EVENTS = 8
# An effect's curvature over time may be this large beside its trend.
CURVATURE = 0.5


@dataclass(frozen=True)
class Followed:
    """Rows with a single kind of event."""

    times: np.ndarray
    has_event: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None, seed: int) -> Self:
        """A row that a competing event ended stays at risk until a censoring time that is drawn for it.

        This is Ruan and Gray's imputation. Any model of the result is one of the cumulative incidence, as Fine and
        Gray's is. Each fold draws its own times, and the folds' models are averaged.
        """
        weights = np.ones(len(values)) if weights is None else weights
        times = times_of(values).copy()
        is_competing = endings_of(values) == COMPETING
        if is_competing.any():
            censoring = Censoring(values, weights)
            draws = np.random.default_rng(seed).random(is_competing.sum())
            chances = draws * censoring.observed_until(times[is_competing])
            # The first row after which the chance of being observed has fallen that low, or else the last.
            places = np.searchsorted(-censoring.observed[1:], -chances).clip(max=len(times) - 1)
            times[is_competing] = censoring.ordered_times[places]
        return cls(times, endings_of(values) == EVENT, weights)


class RiskSets:
    """Who is at risk at each event. `cuts` are the times at which all periods but the last end."""

    def __init__(self, followed: Followed, cuts: np.ndarray, seed: int) -> None:
        self.followed = followed
        self.cuts = cuts
        # Tied events are taken in a random order, which on average is Efron's correction.
        chance = np.random.default_rng(seed).random(len(followed.times))
        self._order = np.lexsort([chance, ~followed.has_event, followed.times])
        self._places = np.argsort(self._order)
        periods = np.searchsorted(cuts, followed.times)
        numbers = np.arange(len(cuts) + 1)[:, None]
        # Both are laid out period by row.
        self.is_at_risk = periods >= numbers
        self.events = (followed.has_event & (periods == numbers)).astype(float)
        self._weights = followed.weights[self._order]
        self._event_weights = self.events[:, self._order] * self._weights
        # A fold without events has no loss, and nothing to divide it by.
        self.n_events = float(self._event_weights.sum()) or 1.0

    @classmethod
    def of_training(cls, rows: Rows, n_periods: int) -> Self:
        """Up to so many periods with equal shares of the events up to the last horizon. Later events join the last."""
        followed = Followed.of(rows.y, rows.weights, rows.seed)
        event_times = followed.times[followed.has_event & (followed.times <= rows.horizons[-1])]
        n_periods = min(n_periods, len(event_times) // FEWEST_PERIOD_EVENTS)
        cuts = np.empty(0)
        if n_periods > 1:
            cuts = np.unique(np.quantile(event_times, np.arange(1, n_periods) / n_periods, method="lower"))
            cuts = cuts[cuts < event_times.max()]
        return cls(followed, cuts, rows.seed)

    def of_validation(self, rows: Rows, most: int | None = None) -> "RiskSets":
        """The first `most` validation rows, in the same periods."""
        weights = None if rows.valid_weights is None else rows.valid_weights[:most]
        return RiskSets(Followed.of(rows.y_valid[:most], weights, rows.seed), self.cuts, rows.seed)

    @property
    def n_periods(self) -> int:
        """How many scores each row has."""
        return len(self.events)

    def _at_risk(self, scores: np.ndarray) -> np.ndarray:
        """For each row in order of time, the summed ratios of those still at risk."""
        return sums_from(bounded_exp(scores).take(self._order, axis=1) * self._weights)

    def _exposures(self, at_risk: np.ndarray) -> np.ndarray:
        return share(self._event_weights, at_risk).cumsum(axis=1).take(self._places, axis=1)

    def exposures(self, scores: np.ndarray) -> np.ndarray:
        """The baseline hazard (Breslow's) that each row met in each period. Times its ratio, its expected events."""
        return self._exposures(self._at_risk(scores))

    def loss_and_slopes(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the logarithm of the partial likelihood, and its slope in each score."""
        scores = scores.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD)
        at_risk = self._at_risk(scores)
        has_event = self._event_weights > 0
        own = np.vdot(self.events * self.followed.weights, scores)
        loss = self._event_weights[has_event] @ np.log(at_risk[has_event]) - own
        slopes = (self._exposures(at_risk) * np.exp(scores) - self.events) * self.followed.weights
        return float(loss), slopes

    @cached_property
    def _loss_of_nothing(self) -> float:
        return self.loss_and_slopes(np.zeros(self.events.shape))[0]

    def relative_loss(self, scores: np.ndarray) -> float:
        """A loss to stop a fit by: 1 for equal scores, and above 0."""
        return float(np.exp((self.loss_and_slopes(scores)[0] - self._loss_of_nothing) / self.n_events))

    def baseline(self, scores: np.ndarray, horizons: tuple[float, ...]) -> np.ndarray:
        """The baseline hazard that each period adds by each horizon, laid out horizon by period."""
        is_before = self.followed.times[self._order] <= np.array(horizons)[:, None]
        return np.asarray(is_before @ share(self._event_weights, self._at_risk(scores)).T)

    def fitted(self, ratios: Fitted, rows: Rows) -> Fitted:
        """From a model of the scores to one of the cumulative hazards, with a baseline for each of its stages."""

        def with_baseline(part: Part) -> Hazards:
            return Hazards(part, self.baseline(scores_of(part, rows.x), rows.horizons))

        part = with_baseline(ratios.part)
        stages: list[Part] = [with_baseline(stage) for stage in ratios.stages]
        return Fitted(part, _hazards(ratios.library_scores, part.baseline), ratios.details, stages=stages)


def _hazards(scores: Callable[[np.ndarray], np.ndarray], baseline: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: bounded_exp(np.reshape(scores(x), (len(x), -1)).astype(float)) @ baseline.T


def scores_of(part: Part, x: np.ndarray) -> np.ndarray:
    """A part's scores for inputs that are laid out row by input."""
    starts = range(0, len(x), BLOCK_ROWS)
    return np.concatenate([part.scores(np.array(x[start : start + BLOCK_ROWS].T, order="C")) for start in starts], 1)


def shapes_over_time(n_periods: int, drift: float) -> np.ndarray:
    """The ways in which an effect may run over the periods, laid out period by way: level, rising and curved.

    Under one penalty on all three, a small `drift` holds the hazards near proportional.
    """
    time = np.linspace(-1, 1, n_periods)
    shapes = [np.ones(n_periods), drift * time, drift * CURVATURE * (2 * time**2 - 1)]
    return np.array(shapes[:n_periods]).T
