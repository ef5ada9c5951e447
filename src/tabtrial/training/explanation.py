"""The SHAP values that a report shows."""

from dataclasses import dataclass

import numpy as np

from tabtrial.data.cohort import Cohort
from tabtrial.predictor.model import Predictor
from tabtrial.tasks.outcomes import Outcomes

FEWEST_EXPLAINED = 5
MOST_EXPLAINED = 200
# What building a row's features costs for each column.
NANOSECONDS_PER_CELL = 10


@dataclass(frozen=True)
class Explanation:
    """Some test rows as `Schema.read` gives them, their outcomes, and their SHAP values."""

    values: np.ndarray
    outcomes: Outcomes
    contributions: np.ndarray


def explain(predictor: Predictor, cohort: Cohort, seconds: float) -> Explanation:
    """As many rows as fit in the time, going by the model's estimated cost, so that no clock takes part."""
    one_prediction = predictor.ensemble.cost() + NANOSECONDS_PER_CELL * cohort.values.shape[1]
    one_explanation = one_prediction * predictor.background.evaluations(1)
    count = int(np.clip(seconds * 1e9 / one_explanation, FEWEST_EXPLAINED, MOST_EXPLAINED))
    rows = np.random.default_rng(0).permutation(len(cohort.values))[:count]
    _, contributions = predictor.contributions(cohort.values[rows], 1)
    return Explanation(cohort.values[rows], cohort.outcomes[rows], contributions)
