"""Two classes, of which one is the event."""

import math
from typing import Any

import numpy as np

from tabtrial.predictor.errors import InputError
from tabtrial.tasks.classification import Classification
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import conformal_shares, effective_size

# Allows for rounding in one minus a sensitivity.
SLACK = 1e-9


class Binary(Classification):
    """Metrics are the positive class's, and a decision rule is a threshold on its probability."""

    name = "binary"
    headline_metrics = ("roc_auc", "recall", "specificity", "log_loss")

    def __str__(self) -> str:
        return f"binary, positive class {self.positive_label!r}"

    @property
    def positive_label(self) -> Any:
        return self.target.classes[self.target.positive]

    @property
    def orientation(self) -> int:
        return 1 if self.target.positive == 1 else -1

    @property
    def scored_classes(self) -> list[int]:
        return [self.target.positive]

    def over_classes(self, values: np.ndarray, occurs: np.ndarray, if_undefined: float) -> np.ndarray:
        return np.nan_to_num(values[..., self.target.positive], nan=if_undefined)

    def one_class_limits(self, limits: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        suffix = f"/{self.target.positive}"
        return {key.removesuffix(suffix): pair for key, pair in limits.items() if key.endswith(suffix)}

    def ranked_pairs(self, sizes: np.ndarray) -> tuple[float, float]:
        return sizes[self.target.positive], sizes[1 - self.target.positive]

    def reference_class(self, outcomes: Outcomes) -> int:
        return 1 - self.target.positive

    def decision_rules(self, outcomes: Outcomes) -> list[np.ndarray]:
        thresholds = sorted(np.linspace(0.02, 0.98, 25), key=lambda threshold: abs(threshold - 0.5))
        return super().decision_rules(outcomes) + [self._rule_at(threshold) for threshold in thresholds]

    def check_sensitivity(self, outcomes: Outcomes, sensitivity: float) -> None:
        n_events = effective_size(outcomes.weights[outcomes.values == self.target.positive])
        if (1 - sensitivity) * (n_events + 1) + SLACK < 1:
            n_needed = math.ceil(sensitivity / (1 - sensitivity) - SLACK)
            in_effect = " in effect, given their weights" if outcomes.is_weighted else ""
            raise InputError(
                f"--min-sensitivity {sensitivity} needs at least {n_needed} positive rows to validate on, but there "
                f"are {math.floor(n_events + SLACK)}{in_effect}. Ask for less."
            )

    def rule_for_sensitivity(self, outcomes: Outcomes, outputs: np.ndarray, sensitivity: float) -> np.ndarray:
        risks = outputs[self.target.positive]
        events = np.flatnonzero(outcomes.values == self.target.positive)
        events = events[np.argsort(risks[events])]
        # The conformal rank: a further event scores at least this high with the probability asked for.
        rank = int(np.count_nonzero(conformal_shares(outcomes.weights[events]) <= 1 - sensitivity + SLACK))
        lowest_caught = risks[events[max(rank, 1) - 1]] if len(events) else 0.5
        # Just below it, so that this risk itself is caught.
        return self._rule_at(lowest_caught * (1 - 1e-6))

    def check_threshold(self) -> None:
        return None

    def rule_for_threshold(self) -> np.ndarray | None:
        return None if self.target.threshold is None else self._rule_at(self.target.threshold)

    def outputs_of_score(self, score: np.ndarray) -> np.ndarray | None:
        if score.min() < 0 or score.max() > 1:
            return None
        return np.where(np.arange(2)[:, None] == self.target.positive, score, 1 - score)

    def _rule_at(self, threshold: float) -> np.ndarray:
        return np.where(np.arange(2) == self.target.positive, 1 - threshold, threshold)
