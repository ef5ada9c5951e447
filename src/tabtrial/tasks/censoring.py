"""Follow-up that may end before the event: how it is held, and the weights that make up for what was not seen.

A row's value is one complex number, so that it travels like any other outcome: the real part is the time, and the
imaginary part is how follow-up ended. Only `follow_ups`, `times_of` and `endings_of` know that.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

CENSORED = 0
EVENT = 1
# An event of another kind, after which the one that is predicted cannot happen.
COMPETING = 2
# Each follows "the rows".
ENDINGS_IN_WORDS = {CENSORED: "that are censored", EVENT: "with the event", COMPETING: "with a competing event"}
# A horizon is judged only if censoring alone would leave so many of the rows under observation until then, or half
# of a smaller sample. With fewer, one or two rows would stand for all the others.
FEWEST_FOLLOWED_ROWS = 5


def follow_ups(times: np.ndarray, endings: np.ndarray) -> np.ndarray:
    """One value a row. It is NaN where either part is."""
    return np.asarray(times + 1j * endings)


def times_of(values: np.ndarray) -> np.ndarray:
    """How long each row was followed."""
    return values.real


def endings_of(values: np.ndarray) -> np.ndarray:
    """How each row's follow-up ended: CENSORED, EVENT or COMPETING."""
    return values.imag.astype(int)


def are_censored(values: np.ndarray) -> np.ndarray:
    """Marks the values, of any task, that are a follow-up which has not ended. A later extract will have it longer."""
    return np.asarray(np.iscomplexobj(values) & (endings_of(values) == CENSORED))


def sums_from(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the sum of each entry and all that follow it."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def share(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


class Status(NamedTuple):
    """The rows at one horizon, as a weighted binary outcome. A row that was censored before it has no weight."""

    has_event: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Censoring:
    """Kaplan and Meier's estimate of staying under observation, made from the very rows that are to be weighted.

    `weights` has an entry for each row along its last axis. Any axis before that holds samples, which each get an
    estimate of their own. At equal times events come first, so a row that is censored at a time was free of the event
    through it: one whose follow-up ends exactly at a horizon has reached it.
    """

    values: np.ndarray
    weights: np.ndarray

    @cached_property
    def times(self) -> np.ndarray:
        """How long each row was followed."""
        return times_of(self.values)

    @cached_property
    def endings(self) -> np.ndarray:
        """How each row's follow-up ended."""
        return endings_of(self.values)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows' positions in order of time. At one time events are first, and censored rows last."""
        return np.lexsort([self.endings, self.endings == CENSORED, self.times])

    @cached_property
    def ordered_times(self) -> np.ndarray:
        """The times, from the shortest."""
        return np.asarray(self.times[self.order])

    @cached_property
    def observed(self) -> np.ndarray:
        """The chance of not having been censored before each row in `order`; and last, after them all."""
        weights = self.weights.take(self.order, axis=-1)
        leaving = share(weights * (self.endings[self.order] == CENSORED), sums_from(weights))
        return np.concatenate([np.ones_like(leaving[..., :1]), 1 - leaving], axis=-1).cumprod(axis=-1)

    def observed_until(self, times: np.ndarray | float) -> np.ndarray:
        """The chance of not having been censored before each of these times."""
        return np.asarray(self.observed.take(np.searchsorted(self.ordered_times, times), axis=-1))

    @cached_property
    def ending_weights(self) -> np.ndarray:
        """Each row's weight over the chance that its ending was seen. A censored row has none."""
        return share(self.weights * (self.endings != CENSORED), self.observed_until(self.times))

    def status(self, horizon: float) -> Status:
        """Who had the event by a horizon. The weights add up to the rows' own, if any row reached the horizon."""
        has_ended = (self.times <= horizon) & (self.endings != CENSORED)
        weights = self.weights * ((self.times >= horizon) & ~has_ended)
        weights *= share(np.ones(1), self.observed_until(horizon)[..., None])
        weights += self.ending_weights * has_ended
        return Status(has_ended & (self.endings == EVENT), weights)

    def incidence(self, times: np.ndarray) -> np.ndarray:
        """The chance of the event by each time: Aalen and Johansen's estimate.

        Where no event competes, that is one minus Kaplan and Meier's.
        """
        steps = (self.ending_weights * (self.endings == EVENT))[..., self.order]
        totals = np.concatenate([np.zeros_like(steps[..., :1]), steps.cumsum(axis=-1)], axis=-1)
        return share(totals[..., np.searchsorted(self.ordered_times, times, "right")], self.weights.sum(-1)[..., None])

    def can_judge(self, horizons: np.ndarray) -> np.ndarray:
        """Marks the horizons to which enough rows were followed."""
        return np.asarray(self.observed_until(horizons) >= min(FEWEST_FOLLOWED_ROWS / len(self.values), 0.5))

    def residuals(self, ending: int) -> np.ndarray:
        """Martingale residuals: whether each row ended so, less the hazard of that which it lived through."""
        has_it = self.endings == ending
        at_risk = sums_from(self.weights[self.order])[np.searchsorted(self.ordered_times, self.ordered_times)]
        hazard = share((self.weights * has_it)[self.order], at_risk).cumsum()
        return np.asarray(has_it - hazard[np.searchsorted(self.ordered_times, self.times, "right") - 1])
