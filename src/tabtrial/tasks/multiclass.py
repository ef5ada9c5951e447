"""Three or more classes, none of which stands out."""

import numpy as np

from tabtrial.tasks.classification import Classification
from tabtrial.tasks.outcomes import Outcomes


class Multiclass(Classification):
    """Metrics are unweighted means over the classes that occur."""

    name = "multiclass"
    headline_metrics = ("roc_auc", "accuracy", "balanced_accuracy", "log_loss")

    def __str__(self) -> str:
        return f"multiclass, {self.target.size} classes"

    @staticmethod
    def n_scores(n_classes: int) -> int:
        return n_classes

    @property
    def orientation(self) -> int:
        return 0

    @property
    def scored_classes(self) -> list[int]:
        return list(range(self.target.size))

    def over_classes(self, values: np.ndarray, occurs: np.ndarray, if_undefined: float) -> np.ndarray:
        # A class that occurs and has no score counts as 0, as in scikit-learn.
        return np.asarray(np.where(occurs, np.nan_to_num(values), 0).sum(axis=-1) / occurs.sum(axis=-1))

    def one_class_limits(self, limits: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        return {}

    def ranked_pairs(self, sizes: np.ndarray) -> tuple[float, float]:
        # Over the classes, every row is an event once.
        return sizes.sum(), sizes.sum()

    def reference_class(self, outcomes: Outcomes) -> int:
        return int(self.class_sizes(outcomes).argmax())
