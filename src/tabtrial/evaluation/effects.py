"""The classical effect of each column, from statsmodels: odds ratios, coefficients or hazard ratios."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from scipy.special import stdtr

from tabtrial.evaluation.proportions import Z_95
from tabtrial.evaluation.weighted_effects import cox, fit_weighted, multinomial
from tabtrial.tasks.censoring import EVENT, endings_of, times_of
from tabtrial.tasks.classification import Classification
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.survival import Survival

# A standard error this large, for a standardised term, means that the classes are separated.
SEPARATED_ERROR = 25
# A term that adds less than this to those before it is collinear with them.
SMALLEST_PIVOT = 1e-6
# The exponential of more would overflow.
LARGEST_LOG_ODDS = 700


@dataclass(frozen=True)
class Effects(ABC):
    """Regressions of some outcomes on terms, on complete rows, with errors clustered by unit and robust to weights."""

    outcomes: Outcomes

    # Their key in the result of `features`.
    key: ClassVar[str]
    # What one of them is called in a table.
    title: ClassVar[str]

    @abstractmethod
    def _contrasts(self, complete: Outcomes) -> list[str]:
        """What each of a term's effects is an effect on."""

    @abstractmethod
    def _fit(self, design: np.ndarray, complete: Outcomes, clustering: dict[str, Any]) -> np.ndarray:
        """The coefficients and their errors, laid out 2 by term by contrast. The first term is the intercept."""

    def _shown(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients

    def table(self, terms: pd.DataFrame) -> pd.DataFrame:
        """One row for each term and contrast. A term that cannot be estimated has NaN."""
        is_complete = terms.notna().all(axis=1).to_numpy()
        complete = self.outcomes[is_complete]
        contrasts = self._contrasts(complete)
        found = self._estimates(terms.to_numpy(float)[is_complete], complete, len(contrasts))
        lines = []
        for index, term in enumerate(terms.columns):
            for contrast, (value, error) in zip(contrasts, found[:, index].T, strict=True):
                interval = self._shown(value + np.array([0, -Z_95, Z_95]) * error)
                p_value = 2 * stdtr(np.inf, -abs(value / error)) if error else np.nan
                lines.append([term, contrast, len(complete), *interval, p_value])
        return pd.DataFrame(lines, columns=["term", "outcome", "rows", "estimate", "low", "high", "p"])

    def _estimates(self, x: np.ndarray, complete: Outcomes, n_contrasts: int) -> np.ndarray:
        n_rows, n_terms = x.shape
        found = np.full((2, n_terms, n_contrasts), np.nan)
        if not n_contrasts or n_rows <= n_terms + 1:
            return found
        spread = x.std(axis=0)
        design = np.column_stack([np.ones(n_rows), (x - x.mean(axis=0)) / np.where(spread > 0, spread, 1)])
        is_usable = np.abs(np.diag(np.linalg.qr(design, mode="r"))) > SMALLEST_PIVOT
        is_grouped = len(np.unique(complete.units)) < n_rows
        clustering = {"cov_type": "cluster", "cov_kwds": {"groups": complete.units}} if is_grouped else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                estimates = self._fit(design[:, is_usable], complete, clustering)
        except (np.linalg.LinAlgError, ValueError):
            return found  # Separated classes have no finite estimate.
        found[:, is_usable[1:]] = estimates[:, 1:] / spread[is_usable[1:], None]
        return found


class Coefficients(Effects):
    """Least squares, in the target's own units."""

    key = "coefficients"
    title = "Coefficient"

    def _contrasts(self, complete: Outcomes) -> list[str]:
        return [complete.task.target.name]

    def _fit(self, design: np.ndarray, complete: Outcomes, clustering: dict[str, Any]) -> np.ndarray:
        import statsmodels.api as sm

        if complete.is_weighted:
            fit = sm.WLS(complete.values, design, complete.weights).fit(**clustering or {"cov_type": "HC1"})
        else:
            fit = sm.OLS(complete.values, design).fit(**clustering)
        return np.array([fit.params, fit.bse])[:, :, None]


class _Ratios(Effects):
    """Effects that are fitted as logarithms."""

    def _shown(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(coefficients.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)))


class OddsRatios(_Ratios):
    """Multinomial logistic regression: each class against a reference class."""

    key = "odds_ratios"
    title = "Odds ratio"

    @property
    def _reference(self) -> int:
        return cast(Classification, self.outcomes.task).reference_class(self.outcomes)

    def _others(self, complete: Outcomes) -> np.ndarray:
        return np.setdiff1d(complete.values, [self._reference])

    def _contrasts(self, complete: Outcomes) -> list[str]:
        labels = complete.task.target.classes
        return [f"{labels[code]} vs {labels[self._reference]}" for code in self._others(complete)]

    def _fit(self, design: np.ndarray, complete: Outcomes, clustering: dict[str, Any]) -> np.ndarray:
        import statsmodels.api as sm

        # statsmodels takes the class 0 as the reference.
        places = np.searchsorted(self._others(complete), complete.values) + 1
        codes = np.where(complete.values == self._reference, 0, places)
        if complete.is_weighted:
            size = design.shape[1] * int(codes.max())
            estimates = fit_weighted(multinomial(design, codes, complete.weights), size, complete.units)
        else:
            fit = sm.MNLogit(codes, design).fit(disp=False, maxiter=50, **clustering)
            estimates = np.array([fit.params, fit.bse])
        estimates = estimates.reshape(2, design.shape[1], -1)
        estimates[:, ~(estimates[1] < SEPARATED_ERROR)] = np.nan
        return estimates


class HazardRatios(_Ratios):
    """Cox's regression. Where events compete, the ratios are of the event's rate among those still free of any."""

    key = "hazard_ratios"
    title = "Hazard ratio"

    def _contrasts(self, complete: Outcomes) -> list[str]:
        event = cast(Survival, complete.task).event
        kind = " (cause-specific)" if event.competing else ""
        return [f"{event.name} = {event.label}{kind}"]

    def _fit(self, design: np.ndarray, complete: Outcomes, clustering: dict[str, Any]) -> np.ndarray:
        from statsmodels.duration.hazard_regression import PHReg

        has_event = endings_of(complete.values) == EVENT
        # Cox's model has no intercept.
        estimates = np.full((2, design.shape[1], 1), np.nan)
        if not has_event.any() or design.shape[1] == 1:
            return estimates
        # statsmodels' clustered errors are NaN if any row is censored before the first event.
        if complete.is_weighted or clustering:
            likelihood = cox(design[:, 1:], times_of(complete.values), has_event, complete.weights)
            estimates[:, 1:, 0] = fit_weighted(likelihood, design.shape[1] - 1, complete.units)
        else:
            fit = PHReg(times_of(complete.values), design[:, 1:], has_event, ties="efron").fit()
            estimates[:, 1:, 0] = [fit.params, fit.bse]
        estimates[:, ~(estimates[1] < SEPARATED_ERROR)] = np.nan
        return estimates


# By what a task predicts.
EFFECTS: dict[str, type[Effects]] = {"probabilities": OddsRatios, "numbers": Coefficients, "risks": HazardRatios}
