"""A number."""

from typing import Any

import numpy as np
import pandas as pd

from tabtrial.predictor.ensemble import Calibration, Output
from tabtrial.predictor.intervals import Interval
from tabtrial.predictor.links import Link
from tabtrial.tasks import curves
from tabtrial.tasks.base import SQUARED_ERROR, FoldTargets, Task
from tabtrial.tasks.conformal import fit_interval
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import mean_and_spread, relative
from tabtrial.tasks.wild_numbers import are_wild

# Both are a deviation as a share of the mean. Below the first, float32 would blur the target's ratios to its mean.
# From the second, zero is near enough to shape the errors, and effects mostly multiply.
LEAST_SPREAD_FOR_RATIOS = 0.01
SPREAD_NEAR_ZERO = 0.3
# Whole numbers whose variance is more times their mean than this are amounts, such as prices, rather than counts.
MOST_DISPERSION_OF_COUNTS = 20
# Splits are balanced over these quantiles' five bands.
STRATA_QUANTILES = (0.2, 0.4, 0.6, 0.8)
# A blank cell may give away that the outcome is in a tail of this size.
TAIL_SHARE = 0.1
# The share of the variance that one column must explain to count as a leak.
LEAK_SHARE = 0.98


class Regression(Task):
    """Values and outputs are in the target's own units."""

    name = "regression"
    predicts = "numbers"
    value_type = float
    # A target may be too large for float32, or too far from zero.
    output_type = float
    can_rebalance = False
    metrics = ("rmse", "mse", "mae", "r2")
    headline_metrics = ("rmse", "mae", "r2")

    def __str__(self) -> str:
        return "regression"

    def as_column(self, outcomes: Outcomes) -> tuple[str, pd.Series]:
        return "number", pd.Series(outcomes.values)

    def strata(self, outcomes: Outcomes) -> np.ndarray:
        return np.searchsorted(np.quantile(outcomes.values, STRATA_QUANTILES), outcomes.values)

    def class_codes(self, outcomes: Outcomes) -> np.ndarray:
        return np.zeros(len(outcomes), int)

    def too_rare_to_test(self, outcomes: Outcomes) -> np.ndarray:
        return np.zeros(len(outcomes), bool)

    def can_be_scored(self, outcomes: Outcomes) -> bool:
        return True

    def n_events(self, outcomes: Outcomes) -> int:
        return len(outcomes)

    def wild_rows(self, outcomes: Outcomes) -> np.ndarray:
        return are_wild(outcomes.values)

    def has_long_tail(self, outcomes: Outcomes) -> bool:
        values = outcomes.values
        return bool(values.min() > 0 and _skew(values) > max(1, 2 * abs(_skew(np.log(values)))))

    def suited_loss(self, outcomes: Outcomes) -> str | None:
        values = outcomes.values
        if values.min() < 0 or values.std() <= LEAST_SPREAD_FOR_RATIOS * values.mean():
            return None
        if values.std() < SPREAD_NEAR_ZERO * values.mean():
            return SQUARED_ERROR
        are_counts = (values % 1 == 0).all() and values.var() <= MOST_DISPERSION_OF_COUNTS * values.mean()
        return "poisson" if are_counts else "tweedie"

    def output(self, outcomes: Outcomes, link: Link, log_target: bool) -> Output:
        if link == "unscaled":
            return Output("identity", 1, form=self.predicts)
        learned = np.log(outcomes.values) if log_target else outcomes.values
        if link != "log_mean":
            link = "exp" if log_target else "identity"
        centre, spread = mean_and_spread(learned, outcomes.weights)
        return Output(link, 1, centre, spread or 1.0, form=self.predicts)

    def factors_to_mean(self, outcomes: Outcomes, output: Output, outputs: np.ndarray) -> np.ndarray:
        if output.link != "exp":
            return super().factors_to_mean(outcomes, output, outputs)
        return np.asarray((outcomes.weights @ outcomes.values) / (outputs[:, 0] @ outcomes.weights))

    def fold_targets(self, train: np.ndarray, valid: np.ndarray, output: Output) -> FoldTargets:
        def standardised(values: np.ndarray) -> np.ndarray:
            if output.link == "log_mean":
                return values / output.centre
            learned = np.log(values) if output.link == "exp" else values
            return np.asarray((learned - output.centre) / output.scale)

        return FoldTargets(self.name, 0, standardised(train), standardised(valid), np.ones(len(valid), bool))

    @staticmethod
    def ideal_outputs(values: np.ndarray, n_classes: int, dtype: type) -> np.ndarray:
        return values[:, None].astype(dtype)

    def contrasts(self, outcomes: Outcomes, most: int) -> np.ndarray:
        return outcomes.values[None]

    @staticmethod
    def losses(values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.asarray((outputs[0] - values) ** 2)

    def constant(self, outcomes: Outcomes) -> np.ndarray:
        return np.array([np.average(outcomes.values, weights=outcomes.weights)])

    def loss_terms(self, outcomes: Outcomes, outputs: np.ndarray) -> np.ndarray:
        # Errors in standard units, whose squares fit float32.
        errors = (outputs[:, 0] - outcomes.values) / (outcomes.values.std() or 1)
        return np.asarray(errors * np.sqrt(relative(outcomes.weights)))

    def loss_of_terms(self, outcomes: Outcomes, terms: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt((terms**2).mean(axis=-1)))

    def stack(self, outcomes: Outcomes, outputs: np.ndarray, penalty: float) -> tuple[np.ndarray, Calibration]:
        from scipy.optimize import nnls

        y = outcomes.values
        x = outputs[:, 0].T
        n_members = len(outputs)
        # The penalty enters as further rows, each of which asks for one coefficient of a plain mean.
        counts = outcomes.fitting_weights()
        roots = np.sqrt(counts)
        pull = np.sqrt(penalty) * mean_and_spread(y - x.mean(axis=1), counts)[1]
        design = np.vstack([(x - np.average(x, axis=0, weights=counts)) * roots[:, None], pull * np.eye(n_members)])
        wanted = np.append((y - np.average(y, weights=counts)) * roots, pull * np.full(n_members, 1 / n_members))
        weights = nnls(design, wanted)[0]
        bias = np.array([np.average(y - x @ weights, weights=counts)])
        return weights, Calibration(bias, form=self.predicts, lowest=_lowest(outcomes))

    def calibration(self, outcomes: Outcomes, outputs: np.ndarray, floor: float) -> Calibration:
        return Calibration(np.zeros(1), form=self.predicts, lowest=_lowest(outcomes))

    def interval(self, outcomes: Outcomes, outputs: np.ndarray, must_rise: bool) -> Interval:
        return fit_interval(outcomes, outputs[0], _lowest(outcomes), must_rise)

    def trial_curve(self, outcomes: Outcomes, outputs: np.ndarray) -> dict[str, Any]:
        return {"residuals": curves.residual_bands(outcomes, outputs[0])}

    def outputs_of_score(self, score: np.ndarray) -> np.ndarray:
        return score[None]

    def fit_score(self, outcomes: Outcomes, score: np.ndarray) -> np.ndarray:
        design = np.column_stack([np.ones(len(score)), score])
        roots = np.sqrt(outcomes.weights)
        return np.asarray(design @ np.linalg.lstsq(design * roots[:, None], outcomes.values * roots)[0])[None]

    def bands(self, outcomes: Outcomes) -> tuple[np.ndarray, list[str]]:
        low, high = np.quantile(outcomes.values, [TAIL_SHARE, 1 - TAIL_SHARE])
        codes = (outcomes.values >= low).astype(int) + (outcomes.values > high)
        return codes, [f"the rows with {which} outcomes" for which in ("the lowest", "middling", "the highest")]

    def guessable(self, outcomes: Outcomes) -> np.ndarray | None:
        values = outcomes.values
        # In standard units, no target is too large or too far from zero for sums of squares.
        return ((values - values.mean()) / values.std())[:, None] if outcomes.vary else None

    def errors_removed(self, truth: np.ndarray, guesses: np.ndarray) -> float:
        return float(1 - np.mean((guesses - truth) ** 2) / truth.var())

    def errors_removed_by_rule(self, truth: np.ndarray, measurements: np.ndarray) -> float:
        pairs = pd.DataFrame({"column": measurements, "outcome": truth[:, 0]}).dropna()
        if len(pairs) <= 2:
            return 0.0
        explained = max(pairs.corr(method).iloc[0, 1] ** 2 for method in ("pearson", "spearman"))
        return float(explained * len(pairs) / len(truth))

    def leak_share(self, has_few_levels: bool) -> float:
        return LEAK_SHARE


def _lowest(outcomes: Outcomes) -> float | None:
    """A target that was never negative is taken never to be."""
    return 0.0 if outcomes.values.min() >= 0 else None


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
