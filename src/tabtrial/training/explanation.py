"""The SHAP values that a report shows."""

from dataclasses import dataclass, field

import numpy as np

from tabtrial.data.cohort import Cohort
from tabtrial.predictor.explain import shap_values
from tabtrial.predictor.model import Predictor
from tabtrial.tasks.outcomes import Outcomes

FEWEST_EXPLAINED = 5
MOST_EXPLAINED = 200
# Each class has a figure of its own.
MOST_EXPLAINED_CLASSES = 8
# What building a row's features costs for each column.
NANOSECONDS_PER_CELL = 10


@dataclass(frozen=True)
class Explanation:
    """Some test rows as `Schema.read` gives them, their outcomes, and their SHAP values."""

    values: np.ndarray
    outcomes: Outcomes
    contributions: np.ndarray
    # With several classes, `contributions` are to each row's predicted class, and these are to each class by its code.
    by_class: dict[int, np.ndarray] = field(default_factory=dict)


def explain(predictor: Predictor, cohort: Cohort, seconds: float) -> Explanation:
    """As many rows as fit in the time, going by the model's estimated cost, so that no clock takes part."""
    one_prediction = predictor.ensemble.cost() + NANOSECONDS_PER_CELL * cohort.values.shape[1]
    one_explanation = one_prediction * predictor.background.evaluations(1)
    count = int(np.clip(seconds * 1e9 / one_explanation, FEWEST_EXPLAINED, MOST_EXPLAINED))
    rows = np.random.default_rng(0).permutation(len(cohort.values))[:count]
    values = cohort.values[rows]
    base, of_outputs = shap_values(predictor.outputs, values, predictor.background, 1)
    _, contributions = predictor.of_explained_outputs(values, base, of_outputs)
    by_class = {code: of_outputs[code] for code in _explained_classes(predictor, cohort.outcomes)}
    return Explanation(values, cohort.outcomes[rows], contributions, by_class)


def _explained_classes(predictor: Predictor, outcomes: Outcomes) -> list[int]:
    """The commonest classes, if there are more than two. Of two, one's values mirror the other's."""
    n_classes = len(predictor.target.classes)
    if n_classes <= 2:
        return []
    sizes = np.bincount(outcomes.values, minlength=n_classes)
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_EXPLAINED_CLASSES].tolist())
