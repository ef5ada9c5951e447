"""The fewest rows from which a model of so many parameters should be developed, by the criteria of Riley et al.

The criteria are those of the pmsampsize package, and for several classes those of Pate et al. Each needs the model's
expected fit, which is taken from its honest predictions.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri

from tabtrial.readable.losses import PartialLikelihood
from tabtrial.tasks.censoring import EVENT, endings_of
from tabtrial.tasks.outcomes import Outcomes

# The least shrinkage factor, the most optimism in the explained share, and the margin of an overall risk.
SHRINKAGE = 0.9
OPTIMISM = 0.05
MARGIN = 0.05
# Beyond the parameters, so many rows estimate a number's residual spread to within 10%.
ROWS_FOR_SPREAD = 234
# A model that explains less would need an endless sample.
LEAST_R2 = 1e-3
SMALLEST_CHANCE = 1e-12


def _for_shrinkage(n_parameters: int, r2: float, shrinkage: float) -> float:
    return n_parameters / ((shrinkage - 1) * math.log(1 - r2 / shrinkage))


def _for_overall_risk(risk: float, n_risks: int = 1) -> float:
    return float(chdtri(1, 0.05 / n_risks) * risk * (1 - risk) / MARGIN**2)


def rows_for_risks(n_parameters: int, r2: float, largest_r2: float, risk: float) -> int | None:
    """For a binary outcome or a time to an event, from Cox and Snell's R² and the largest that it could be."""
    if r2 < LEAST_R2:
        return None
    r2 = min(r2, SHRINKAGE * largest_r2)
    shrinkage = max(SHRINKAGE, r2 / (r2 + OPTIMISM * largest_r2))
    return math.ceil(max(_for_shrinkage(n_parameters, r2, shrinkage), _for_overall_risk(risk)))


def rows_for_numbers(n_parameters: int, r2: float) -> int | None:
    """For a continuous outcome. The criterion on the intercept's precision depends on its unit, and is left out."""
    if r2 < LEAST_R2:
        return None
    r2 = min(r2, 1 - LEAST_R2)

    def shortfall(n_rows: float) -> float:
        apparent = (r2 * (n_rows - n_parameters - 1) + n_parameters) / (n_rows - 1)
        return 1 + (n_parameters - 2) / (n_rows * math.log(1 - apparent)) - SHRINKAGE

    fewest = max(ROWS_FOR_SPREAD + n_parameters, 1 + n_parameters * (1 - r2) / OPTIMISM)
    return math.ceil(fewest if shortfall(fewest) >= 0 else brentq(shortfall, fewest, 1e12))


def _cox_snell(outcomes: Outcomes, chances: np.ndarray) -> tuple[float, float]:
    """The R² of each row's chance of its own class, and the largest possible."""
    shares = np.bincount(outcomes.values, outcomes.weights) / outcomes.weights.sum()
    of_nothing = np.average(np.log(shares[outcomes.values]), weights=outcomes.weights)
    of_model = np.average(np.log(np.maximum(chances, SMALLEST_CHANCE)), weights=outcomes.weights)
    return 1 - math.exp(2 * (of_nothing - of_model)), 1 - math.exp(2 * of_nothing)


def _of_two_classes(n_parameters: int, outcomes: Outcomes, outputs: np.ndarray) -> int | None:
    r2, largest = _cox_snell(outcomes, outputs[outcomes.values, np.arange(len(outcomes))])
    return rows_for_risks(n_parameters, r2, largest, float(np.average(outcomes.values, weights=outcomes.weights)))


def _of_several_classes(n_parameters: int, outcomes: Outcomes, outputs: np.ndarray) -> int | None:
    own = outputs[outcomes.values, np.arange(len(outcomes))]
    classes = np.unique(outcomes.values)
    needed = [_for_overall_risk(np.mean(outcomes.values == code), len(classes)) for code in classes]
    for pair in itertools.combinations(classes.tolist(), 2):
        rows = np.isin(outcomes.values, pair)
        r2, _ = _cox_snell(outcomes[rows], own[rows] / (outputs[list(pair)][:, rows].sum(axis=0) + SMALLEST_CHANCE))
        if r2 < LEAST_R2:
            return None
        needed.append(_for_shrinkage(n_parameters, r2, SHRINKAGE) / rows.mean())
    r2, largest = _cox_snell(outcomes, own)
    if r2 >= LEAST_R2:
        shrinkage = r2 / (r2 + OPTIMISM * largest)
        needed.append(_for_shrinkage((len(classes) - 1) * n_parameters, r2, shrinkage))
    return math.ceil(max(needed))


def _of_numbers(n_parameters: int, outcomes: Outcomes, outputs: np.ndarray) -> int | None:
    mean = np.average(outcomes.values, weights=outcomes.weights)
    return rows_for_numbers(n_parameters, 1 - outcomes.mean_loss(outputs) / outcomes.mean_loss(np.array([[mean]])))


def _of_times(n_parameters: int, outcomes: Outcomes, outputs: np.ndarray) -> int | None:
    loss = PartialLikelihood(outcomes, outcomes.weights / outcomes.weights.mean())
    scores = np.log(-np.log1p(-outputs[-1:].clip(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)))
    r2 = 1 - math.exp(min(2 * (loss.value(scores) - loss.value(0 * scores)) / len(outcomes), 0))
    events = max(np.average(endings_of(outcomes.values) == EVENT, weights=outcomes.weights), SMALLEST_CHANCE)
    largest = 1 - math.exp(2 * (events * math.log(events) - events))
    return rows_for_risks(n_parameters, r2, largest, float(outcomes.task.constant(outcomes)[-1]))


CRITERIA: dict[str, Callable[[int, Outcomes, np.ndarray], int | None]] = {
    "binary": _of_two_classes,
    "multiclass": _of_several_classes,
    "regression": _of_numbers,
    "survival": _of_times,
}


def fewest_rows(n_parameters: int, outcomes: Outcomes, outputs: np.ndarray) -> int | None:
    """From honest `outputs` for some rows. None if those explain too little for any sample to be enough."""
    return CRITERIA[outcomes.task.name](n_parameters, outcomes, outputs) if outcomes.vary else None
