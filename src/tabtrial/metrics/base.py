"""What a metric is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from tabtrial.metrics.scorer import Scorer


@dataclass(frozen=True)
class Metric:
    """A way to score outputs, with its direction and its needs."""

    name: str
    title: str
    # Gives one value for each of the scorer's samples of the rows, NaN where the metric is not defined.
    measure: Callable[["Scorer"], np.ndarray]
    needs: Literal["probabilities", "decisions", "numbers", "risks"]
    lower_is_better: bool = False
    # Its name in medicine, where that differs and there is one positive class.
    clinical_title: str | None = None
    # The lowest value that it can take, for the metrics whose intervals are cut there.
    lowest: float = 0.0
    # Whether each class has a score of its own, which `Scorer.by_class` gives.
    is_by_class: bool = False
    # Whether it only asks which of two rows is ranked higher. Rows that different models predicted are not compared.
    compares_pairs: bool = False
    # Whether it is best served by another rule than "the likeliest class", which is then tuned for it.
    wants_threshold: bool = False
    # The metric to tune that rule for, where this one alone is best when one class is always predicted.
    tuned_as: str | None = None
    # The metric for verdicts, where this one can be won without skill, by calling one class more often.
    judged_as: str | None = None
    # What the user gave, for a metric that is not built in.
    users_scorer: Callable[..., float] | None = None

    def failure(self, predictions: str) -> str:
        """What to say where a user's scorer gave no value for some `predictions`."""
        return (
            f"The metric {self.name!r} failed, or gave no finite value, on {predictions}. A logarithm of a negative "
            "prediction, or a division by a count of zero, can cause that."
        )

    def as_loss(self, value: float) -> float:
        """The value, turned so that lower is better."""
        return value if self.lower_is_better else -value
