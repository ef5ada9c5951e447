"""A model's predictions for rows that it never saw, beside its baselines'."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.training.fitting import Model


@dataclass(frozen=True)
class Predictions:
    """All that a test needs. `bounds` are the lower and the upper ends of the prediction intervals, if any."""

    scorer: Scorer
    baselines: dict[str, Scorer]
    bounds: np.ndarray | None

    @classmethod
    def of(cls, model: Model, values: np.ndarray, outcomes: Outcomes) -> Self:
        """For rows as the schema of the model's search read them."""
        baselines = model.wide_baselines or model.baselines
        needed = baselines.linear.schema.narrowed(model.predictor.schema.names)[1]
        scorer = scorer_of(model.predictor, values[:, needed], outcomes)
        return cls(scorer, baselines.scorers(values, outcomes), model.predictor.bounds(scorer.outputs))

    @classmethod
    def pooled(cls, parts: list[Self], positions: list[np.ndarray], outcomes: Outcomes) -> Self:
        """For `outcomes`, from one part for each fold. See `pooled_scorer`."""
        baselines = {name: [part.baselines[name] for part in parts] for name in parts[0].baselines}
        bounds = [part.bounds for part in parts if part.bounds is not None]
        return cls(
            pooled_scorer([part.scorer for part in parts], positions, outcomes),
            {name: pooled_scorer(scorers, positions, outcomes) for name, scorers in baselines.items()},
            np.concatenate(bounds, axis=1)[:, np.argsort(np.concatenate(positions))] if bounds else None,
        )


def pooled_scorer(scorers: list[Scorer], positions: list[np.ndarray], outcomes: Outcomes) -> Scorer:
    """For `outcomes`, from one scorer for each fold. Together, their `positions` in ascending order are its rows."""
    order = np.argsort(np.concatenate(positions))
    folds = np.repeat(np.arange(len(scorers)), [len(rows) for rows in positions])[order]
    outputs = np.concatenate([scorer.outputs for scorer in scorers], axis=1)
    decisions = np.concatenate([scorer.decisions for scorer in scorers])
    return Scorer(outcomes, outputs[:, order], decisions[order], folds=folds)
