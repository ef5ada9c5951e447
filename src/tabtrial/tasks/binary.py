"""Two classes, of which one is the event."""

import math
from typing import Any

import numpy as np

from tabtrial.predictor.errors import InputError
from tabtrial.tasks.classification import Classification
from tabtrial.tasks.outcomes import Outcomes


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

    def drawn_classes(self, outcomes: Outcomes) -> list[int]:
        return self.scored_classes if outcomes.vary else []

    def decision_rules(self, outcomes: Outcomes) -> list[np.ndarray]:
        thresholds = sorted(np.linspace(0.02, 0.98, 25), key=lambda threshold: abs(threshold - 0.5))
        return super().decision_rules(outcomes) + [self._rule_at(threshold) for threshold in thresholds]

    def check_sensitivity(self, outcomes: Outcomes, sensitivity: float) -> None:
        n_events = int(self.class_sizes(outcomes)[self.target.positive])
        if _rank_of_lowest_caught(n_events, sensitivity) < 1:
            n_needed = math.ceil(sensitivity / (1 - sensitivity) - 1e-9)
            raise InputError(
                f"--min-sensitivity {sensitivity} needs at least {n_needed} positive rows to validate on, but there "
                f"are {n_events}. Ask for less."
            )

    def rule_for_sensitivity(self, outcomes: Outcomes, outputs: np.ndarray, sensitivity: float) -> np.ndarray:
        event_risks = np.sort(outputs[self.target.positive, outcomes.values == self.target.positive])
        rank = max(_rank_of_lowest_caught(len(event_risks), sensitivity), 1)
        lowest_caught = event_risks[rank - 1] if len(event_risks) else 0.5
        # Just below it, so that this risk itself is caught.
        return self._rule_at(lowest_caught * (1 - 1e-6))

    def outputs_of_score(self, score: np.ndarray) -> np.ndarray | None:
        if score.min() < 0 or score.max() > 1:
            return None
        return np.where(np.arange(2)[:, None] == self.target.positive, score, 1 - score)

    def _rule_at(self, threshold: float) -> np.ndarray:
        return np.where(np.arange(2) == self.target.positive, 1 - threshold, threshold)


def _rank_of_lowest_caught(n_events: int, sensitivity: float) -> int:
    """The conformal rank: a further event scores at least this high with the probability asked for."""
    return math.floor((1 - sensitivity) * (n_events + 1) + 1e-9)
