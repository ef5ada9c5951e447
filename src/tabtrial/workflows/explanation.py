"""The SHAP values that a report shows."""

import numpy as np

from tabtrial.data.cohort import Cohort
from tabtrial.predictor.model import Predictor

FEWEST_EXPLAINED, MOST_EXPLAINED = 5, 200


def explained_rows(predictor: Predictor, cohort: Cohort, seconds: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As many rows as the model's estimated cost allows, their SHAP values, and their subjects."""
    values = cohort.values
    cost = predictor.ensemble.cost() + 10 * values.shape[1]
    count = int(np.clip(seconds * 1e9 / (cost * predictor.background.evaluations(1)), FEWEST_EXPLAINED, MOST_EXPLAINED))
    rows = np.random.default_rng(0).permutation(len(values))[:count]
    return values[rows], predictor.contributions(values[rows], 1)[1], cohort.subjects[rows]
