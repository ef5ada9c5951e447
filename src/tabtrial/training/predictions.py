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
        """For rows as the model's schema read them."""
        scorer = scorer_of(model.predictor, values, outcomes)
        return cls(scorer, model.baselines.scorers(values, outcomes), model.predictor.bounds(scorer.outputs))

    @classmethod
    def pooled(cls, parts: list[Self], positions: list[np.ndarray], outcomes: Outcomes) -> Self:
        """For `outcomes`, from one part for each fold. Together, their `positions` in ascending order are its rows."""
        order = np.argsort(np.concatenate(positions))
        folds = np.repeat(np.arange(len(parts)), [len(rows) for rows in positions])[order]

        def joined(scorers: list[Scorer]) -> Scorer:
            outputs = np.concatenate([scorer.outputs for scorer in scorers], axis=1)
            decisions = np.concatenate([scorer.decisions for scorer in scorers])
            return Scorer(outcomes, outputs[:, order], decisions[order], folds=folds)

        bounds = [part.bounds for part in parts if part.bounds is not None]
        return cls(
            joined([part.scorer for part in parts]),
            {name: joined([part.baselines[name] for part in parts]) for name in parts[0].baselines},
            np.concatenate(bounds, axis=1)[:, order] if bounds else None,
        )
