"""The rule that turns probabilities into decisions, tuned on out-of-fold predictions."""

import numpy as np

from tabtrial.metrics import for_tuning
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.target import decide
from tabtrial.tasks.outcomes import Outcomes


def fit_class_weights(
    outcomes: Outcomes, outputs: np.ndarray, metric: Metric, min_sensitivity: float | None
) -> np.ndarray | None:
    """Weights on the probabilities that make the decisions suit the metric; None to predict the likeliest class."""
    if (chosen := outcomes.task.rule_for_threshold()) is not None:
        return chosen
    if min_sensitivity is not None:
        return outcomes.task.rule_for_sensitivity(outcomes, outputs, min_sensitivity)
    if not metric.wants_threshold:
        return None
    rules = outcomes.task.decision_rules(outcomes)
    scores = np.array([Scorer(outcomes, outputs, decide(outputs, rule)).value(for_tuning(metric)) for rule in rules])
    best = rules[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
    return np.asarray(best / best.sum())
