"""A booster of Cox's partial likelihood. With several periods, a row is repeated for each that it reached."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabtrial.families.base import Fitted, Params, Rows
from tabtrial.families.support.risk_sets import RiskSets
from tabtrial.predictor.hazards import ByPeriod, bounded_exp
from tabtrial.predictor.parts import Part

# The choices for "periods": proportional hazards, or effects that may differ early, midway and late.
PERIODS = [1, 3]


@dataclass(frozen=True)
class _PartialLikelihood:
    """An `Objective` whose scores are those of the rows at risk, period after period."""

    train: RiskSets
    valid: RiskSets

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sets = self.train
        by_period = _by_period(sets, scores)
        expected = sets.exposures(by_period) * bounded_exp(by_period)
        weights = sets.followed.weights
        return ((expected - sets.events) * weights)[sets.is_at_risk], (expected * weights)[sets.is_at_risk]

    def valid_loss(self, scores: np.ndarray) -> float:
        return self.valid.relative_loss(_by_period(self.valid, scores))


def _by_period(sets: RiskSets, scores: np.ndarray) -> np.ndarray:
    by_period = np.zeros(sets.is_at_risk.shape)
    by_period[sets.is_at_risk] = np.ravel(scores)
    return by_period


def _stacked(x: np.ndarray, is_at_risk: np.ndarray) -> np.ndarray:
    """The marked rows, period after period, with the period's number as a last input."""
    if len(is_at_risk) == 1:
        return x
    periods, rows = np.nonzero(is_at_risk)
    return np.column_stack([x[rows], periods.astype(np.float32)])


def boosting_hazards(fit: Callable[[Params, Rows], Fitted], leaf_size: str = "") -> Callable[[Params, Rows], Fitted]:
    """A booster's fit for times to an event. It also takes "periods". `leaf_size` names its floor on a leaf."""

    def fit_hazards(params: Params, rows: Rows) -> Fitted:
        train = RiskSets.of_training(rows, params.pop("periods"))
        valid = train.of_validation(rows)
        n_periods = train.n_periods
        if leaf_size:
            # One subject is now several rows.
            params[leaf_size] *= n_periods
        stacked = dataclasses.replace(
            rows.with_inputs(_stacked(rows.x, train.is_at_risk), _stacked(rows.x_valid, valid.is_at_risk)),
            y=train.events[train.is_at_risk],
            y_valid=valid.events[valid.is_at_risk],
            # The objective has them.
            weights=None,
            valid_weights=None,
            objective=_PartialLikelihood(train, valid),
        )
        booster = fit(params, stacked)

        def for_each_period(part: Part) -> Part:
            return ByPeriod(part, n_periods) if n_periods > 1 else part

        def library_scores(x: np.ndarray) -> np.ndarray:
            return booster.library_scores(_stacked(x, np.ones((n_periods, len(x)), bool))).reshape(n_periods, -1).T

        stages = [for_each_period(stage) for stage in booster.stages]
        return train.fitted(Fitted(for_each_period(booster.part), library_scores, booster.details, stages=stages), rows)

    return fit_hazards
