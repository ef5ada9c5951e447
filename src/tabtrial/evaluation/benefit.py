"""The net benefit of acting at the threshold that the user chose (Vickers and Elkin, 2006).

It is the share of the population that are events acted on, less the share that are false alarms times the
threshold's odds. Acting on nobody has a net benefit of zero.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tabtrial.evaluation.intervals import Bootstrap, Estimate
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer, ratio
from tabtrial.tasks.censoring import Status


@dataclass(frozen=True)
class NetBenefit:
    """Of acting on the model's call, and on everybody; and the paired difference. Classes have no `horizon`."""

    threshold: float
    horizon: str | None
    model: Estimate
    treat_all: Estimate
    gain_over_all: Estimate


def net_benefits(scorer: Scorer, bootstrap: Bootstrap) -> list[NetBenefit]:
    """One for a binary target, and one for each horizon that the rows can judge. None without a chosen threshold."""
    target = scorer.outcomes.task.target
    if target.threshold is None:
        return []
    found = []
    horizons: list[str | None] = [*target.horizons] or [None]
    for index, horizon in enumerate(horizons):
        policies = [
            Metric(name, name, partial(_net_benefit, target.threshold, index, name == "all"), "decisions")
            for name in ("model", "all")
        ]
        samples = bootstrap.samples(scorer, policies)
        if np.isfinite(samples["model"][0]):
            series = (samples["model"], samples["all"], samples["model"] - samples["all"])
            found.append(NetBenefit(target.threshold, horizon, *map(bootstrap.estimate, series)))
    return found


def _net_benefit(threshold: float, index: int, acts_on_all: bool, scorer: Scorer) -> np.ndarray:
    (has_event, weights), is_called = _CALLS[scorer.outcomes.task.predicts](scorer, index, threshold)
    worth = np.where(has_event, 1, -threshold / (1 - threshold)) * (is_called | acts_on_all)
    return ratio(weights @ worth, weights.sum(axis=1))


def _calls_of_classes(scorer: Scorer, index: int, threshold: float) -> tuple[Status, np.ndarray]:
    positive = scorer.outcomes.task.target.positive
    return Status(scorer.outcomes.values == positive, scorer.weights), scorer.decisions == positive


def _calls_of_risks(scorer: Scorer, index: int, threshold: float) -> tuple[Status, np.ndarray]:
    scores = scorer.horizon_scores
    horizon = scores.horizons[index]
    has_event, weights = scores.censoring.status(horizon)
    # A sample in which nobody reached the horizon gets no weight, and so no value.
    is_defined = scores.is_judged[index] & (scores.censoring.observed_until(horizon) > 0)
    return Status(has_event, weights * is_defined[:, None]), scorer.outputs[index] >= threshold


# Who had the event, with weights laid out sample by row; and on whom the model would act.
_CALLS = {"probabilities": _calls_of_classes, "risks": _calls_of_risks}
