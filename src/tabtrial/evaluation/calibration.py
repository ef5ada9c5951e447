"""Predictions that do not mean what they say, and outcomes that are not as in training.

A fault must be beyond chance, for all classes or horizons together, and also large enough to matter.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from tabtrial.evaluation.forecasts import Forecast, forecasts_of
from tabtrial.evaluation.intervals import CROSS_VALIDATED_VARIANCE, Estimate, degrees_of_freedom
from tabtrial.metrics.scorer import Scorer
from tabtrial.privacy import are_enough
from tabtrial.tasks.curves import calibration_line
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import mean_and_spread

# How often each kind of fault is found in a model that does not have it.
FALSE_ALARM_RATE = 0.01
# In a forecast's unit: odds that are 1.35 times too high, or a bias that adds 4% to the RMSE.
NOTABLE_ERROR = 0.3
# A slope between this and its inverse is as near to 1 as models usually get.
LOWEST_FAIR_SLOPE = 0.75
# Fewer subjects would prove nothing, and the figures would be about individuals.
FEWEST_SUBJECTS = 10
# So few groups cannot show how groups vary. What is said is then about these very groups, and their rows count.
FEWEST_GROUPS = 10


@dataclass(frozen=True)
class Misfit:
    """An output whose mean is off by `intercept`; or else, if there is a `slope`, whose spread is off."""

    index: int
    predicted: float
    observed: float
    intercept: float
    # The error in the forecast's unit, by which faults are ranked.
    size: float
    slope: float | None = None


@dataclass(frozen=True)
class _Rows:
    """What the tests of all outputs share. `units` are those of `independent_units`."""

    weights: np.ndarray
    units: np.ndarray
    freedom: float

    @classmethod
    def of(cls, outcomes: Outcomes) -> "_Rows":
        units = independent_units(outcomes)
        return cls(outcomes.weights, units, degrees_of_freedom(units, outcomes.weights))


def miscalibration(scorer: Scorer) -> list[Misfit]:
    """The outputs that are too high or too low, the worst first. Without any, those too extreme or too timid."""
    rows = _Rows.of(scorer.outcomes)
    forecasts = _judged(scorer)
    level = FALSE_ALARM_RATE / max(len(forecasts), 1)
    found = _worst_first([_wrong_mean(each, rows, level) for each in forecasts])
    extra_variance = 1 if scorer.folds is None else CROSS_VALIDATED_VARIANCE
    return found or _worst_first([_wrong_slope(each, rows, level, extra_variance) for each in forecasts])


def wrong_means(part: Scorer, whole: list[Forecast], level: float, least_error: float) -> list[Misfit]:
    """A subgroup's outputs that are too high or too low by `least_error`, with this chance of any false finding."""
    rows = _Rows.of(part.outcomes)
    of_all = {each.index: each for each in whole}
    forecasts = [each.as_part_of(of_all[each.index]) for each in _judged(part) if each.index in of_all]
    return _worst_first(
        [_wrong_mean(each, rows, level / len(forecasts), least_error=least_error) for each in forecasts]
    )


def outcome_shifts(scorer: Scorer, constant: np.ndarray, n_trained: int) -> list[Misfit]:
    """Where the outcomes differ from training's, whose means are `constant`. That is the misfits' `predicted`."""
    rows = _Rows.of(scorer.outcomes)
    forecasts = _judged(scorer)
    # Training's mean is itself an estimate, from rows that are taken to vary as these do.
    extra_variance = 1 + len(rows.units) / n_trained
    found = []
    for each in forecasts:
        before = np.full(len(rows.units), constant[each.index])
        unchanged = dataclasses.replace(each, predicted=before, weights=each.plain_weights)
        found.append(_wrong_mean(unchanged, rows, FALSE_ALARM_RATE / len(forecasts), extra_variance))
    return _worst_first(found)


def line_estimates(outcomes: Outcomes, is_event: np.ndarray, risk: np.ndarray) -> dict[str, Estimate]:
    """The calibration "intercept" and any "slope", with Wald intervals that allow for weights and groups."""
    rows = _Rows.of(outcomes)
    n_errors = float(stdtrit(rows.freedom, 0.975))
    line = calibration_line(is_event, risk, rows.weights, rows.units)
    return {
        name: Estimate(value, value - n_errors * error, value + n_errors * error)
        for name, (value, error) in line.items()
    }


def independent_units(outcomes: Outcomes) -> np.ndarray:
    """Numbers the groups of rows that are taken to be independent, from 0."""
    for labels in (outcomes.units, outcomes.subjects):
        distinct, codes = np.unique(labels, return_inverse=True)
        if len(distinct) >= FEWEST_GROUPS:
            return codes
    return np.arange(len(outcomes))


def _judged(scorer: Scorer) -> list[Forecast]:
    return forecasts_of(scorer) if are_enough(scorer.outcomes.subjects, FEWEST_SUBJECTS) else []


def _worst_first(misfits: list[Misfit | None]) -> list[Misfit]:
    return sorted(filter(None, misfits), key=lambda misfit: -misfit.size)


def _wrong_mean(
    forecast: Forecast,
    rows: _Rows,
    level: float,
    extra_variance: float = 1.0,
    least_error: float = NOTABLE_ERROR,
) -> Misfit | None:
    if _p_value(forecast, np.ones(len(rows.units)), rows, extra_variance) >= level:
        return None
    intercept, _ = forecast.line()
    predicted = float(np.average(forecast.predicted, weights=rows.weights))
    # Rows that all had the event, or none of them, leave no finite intercept.
    size = abs(intercept) / forecast.unit if np.isfinite(intercept) and forecast.unit else np.inf
    if size < least_error or intercept * (forecast.observed_mean - predicted) < 0:
        return None
    return Misfit(forecast.index, predicted, forecast.observed_mean, intercept, size)


def _wrong_slope(forecast: Forecast, rows: _Rows, level: float, extra_variance: float) -> Misfit | None:
    if not forecast.information.any() or not forecast.unit:
        return None
    centre, spread = mean_and_spread(forecast.scores, forecast.information)
    if not spread or _p_value(forecast, (forecast.scores - centre) / spread, rows, extra_variance) >= level:
        return None
    intercept, slope = forecast.line()
    # The slope of predictions that hardly vary does not matter. Pooled folds make theirs negative.
    size = abs(np.maximum(slope, 0) - 1) * spread / forecast.unit
    if not size >= NOTABLE_ERROR or LOWEST_FAIR_SLOPE < slope < 1 / LOWEST_FAIR_SLOPE:
        return None
    predicted = float(np.average(forecast.predicted, weights=rows.weights))
    return Misfit(forecast.index, predicted, forecast.observed_mean, intercept, size, slope)


def _p_value(forecast: Forecast, factors: np.ndarray, rows: _Rows, extra_variance: float = 1.0) -> float:
    """The score test that the errors, each times its factor, average zero.

    The variance is the groups' own. A sample with none of the rare events would seem too sure of itself, so it is never
    less than right predictions imply for rows that are as alike as these.
    """
    terms = forecast.weights * factors * (forecast.observed - forecast.predicted)
    # In this unit, no square overflows or vanishes.
    unit = np.abs(terms).max()
    if not unit:
        return 1.0
    terms = terms / unit
    totals = np.bincount(rows.units, terms)
    of_groups = len(totals) * totals.var(ddof=1)
    of_rows = len(terms) * terms.var(ddof=1)
    design_effect = max(of_groups / of_rows, 1) if of_rows else 1
    variance = max(of_groups, design_effect * (forecast.least_variances @ factors**2) / unit / unit)
    if not variance:
        return 0.0
    t = abs(totals.sum()) / np.sqrt(extra_variance * variance)
    return float(2 * stdtr(rows.freedom, -t))
