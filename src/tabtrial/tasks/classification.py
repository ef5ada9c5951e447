"""What the tasks that predict a class share."""

import itertools
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from tabtrial.predictor.ensemble import Calibration, Output
from tabtrial.predictor.links import Link, softmax
from tabtrial.tasks import curves
from tabtrial.tasks.base import FoldTargets, Task
from tabtrial.tasks.log_linear import class_shares, fit_log_linear
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import relative

# A class of so few rows is never split: the model would lose half of what it knows of it.
UNTESTABLE_CLASS_ROWS = 2
# Priors, in units of summed log loss, that hold a small table's calibration near "no change".
POWER_PENALTY = 2.0
BIAS_PENALTY = 1.0
# Just enough to keep the fit of an existing score finite where it separates the classes.
SCORE_PENALTY = 0.01
# Keeps the logarithm finite where rounding leaves a blend no probability for the truth.
SMALLEST_TERM = 1e-9
# The share of a constant prediction's errors that one column must remove to count as a leak.
# Real markers stay below: TSH removes about 0.75 of them for hypothyroidism.
LEAK_IN_LEVELS = 0.90
LEAK_IN_MEASUREMENTS = 0.95
# With fewer rows outside the commonest class, some column would separate them by chance.
FEWEST_ERRORS = 5
# A trial has one figure, and there are no more colours.
MOST_TRIAL_CURVES = 10


class Classification(Task):
    """Values are codes into `target.classes`, and outputs are calibrated probabilities."""

    predicts = "probabilities"
    value_type = int
    output_type = np.float32
    can_rebalance = True
    metrics = (
        *("log_loss", "roc_auc", "brier", "average_precision"),
        *("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "f1", "mcc"),
    )

    @property
    @abstractmethod
    def scored_classes(self) -> list[int]:
        """The classes that metrics such as recall and the AUC are about."""

    @abstractmethod
    def over_classes(self, values: np.ndarray, occurs: np.ndarray, if_undefined: float) -> np.ndarray:
        """One score from each class's, which run along the last axis. `occurs` marks the classes held or predicted."""

    @abstractmethod
    def one_class_limits(self, limits: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        """Of intervals under keys such as "recall/1", those that are also the whole metric's, under its name."""

    @abstractmethod
    def ranked_pairs(self, sizes: np.ndarray) -> tuple[float, float]:
        """From the classes' sizes, the numbers of events and of others that the AUC compares."""

    @abstractmethod
    def reference_class(self, outcomes: Outcomes) -> int:
        """The class against which odds ratios are taken."""

    def drawn_classes(self, outcomes: Outcomes, most: int) -> list[int]:
        """The classes that get a curve: the commonest of those with enough subjects inside and outside them."""
        sizes = self.class_sizes(outcomes)
        commonest = sorted(self.scored_classes, key=lambda code: -sizes[code])
        possible = (code for code in commonest if curves.can_be_drawn(outcomes.values == code, outcomes.subjects))
        return sorted(itertools.islice(possible, most))

    def class_sizes(self, outcomes: Outcomes) -> np.ndarray:
        """The rows of each class."""
        return np.bincount(outcomes.values, minlength=self.target.size)

    def as_column(self, outcomes: Outcomes) -> tuple[str, pd.Series]:
        return "category", pd.Series(pd.Categorical.from_codes(outcomes.values, self.target.classes))

    def strata(self, outcomes: Outcomes) -> np.ndarray:
        # From the rarest class up.
        return np.bincount(outcomes.values).argsort(kind="stable").argsort()[outcomes.values]

    def class_codes(self, outcomes: Outcomes) -> np.ndarray:
        return outcomes.values

    def too_rare_to_test(self, outcomes: Outcomes) -> np.ndarray:
        return np.asarray(self.class_sizes(outcomes)[outcomes.values] <= UNTESTABLE_CLASS_ROWS)

    def can_be_scored(self, outcomes: Outcomes) -> bool:
        return outcomes.vary

    def n_events(self, outcomes: Outcomes) -> int:
        return int(self.class_sizes(outcomes).min())

    def output(self, outcomes: Outcomes, link: Link, log_target: bool) -> Output:
        return Output(link, self.target.size, form=self.predicts)

    def fold_targets(self, train: np.ndarray, valid: np.ndarray, output: Output) -> FoldTargets:
        present, codes = np.unique(train, return_inverse=True)
        is_known = np.isin(valid, present)
        return FoldTargets(
            task="multiclass" if len(present) > 2 else "binary",
            n_classes=len(present),
            train=codes,
            valid=np.searchsorted(present, valid[is_known]),
            is_known=is_known,
            classes=present.tolist() if len(present) < self.target.size else None,
        )

    @staticmethod
    def ideal_outputs(values: np.ndarray, n_classes: int, dtype: type) -> np.ndarray:
        return np.eye(n_classes, dtype=dtype)[values]

    def contrasts(self, outcomes: Outcomes, most: int) -> np.ndarray:
        commonest = np.argsort(-np.bincount(outcomes.values), kind="stable")
        # The second of two indicators only mirrors the first.
        count = most if len(commonest) > 2 else 1
        return np.asarray(outcomes.values == commonest[:count, None], float)

    @staticmethod
    def losses(values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        given_to_truth = outputs[values, np.arange(len(values))]
        return np.asarray(-np.log(np.maximum(given_to_truth, 1e-15)))

    def constant(self, outcomes: Outcomes) -> np.ndarray:
        return class_shares(outcomes, self.target.size)

    def loss_terms(self, outcomes: Outcomes, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs[:, outcomes.values, np.arange(len(outcomes))])

    def loss_of_terms(self, outcomes: Outcomes, terms: np.ndarray) -> np.ndarray:
        losses = -np.log(np.maximum(terms, SMALLEST_TERM))
        losses *= relative(outcomes.weights).astype(losses.dtype)
        return np.asarray(losses.mean(axis=-1))

    def stack(self, outcomes: Outcomes, outputs: np.ndarray, penalty: float) -> tuple[np.ndarray, Calibration]:
        equal = np.full(len(outputs), 1 / len(outputs))
        weights, bias = fit_log_linear(np.log(outputs), outcomes, equal, penalty, BIAS_PENALTY)
        return weights, Calibration(bias, form=self.predicts)

    def calibration(self, outcomes: Outcomes, outputs: np.ndarray, floor: float) -> Calibration:
        # A temperature and class biases. The biases also undo the shift in prevalence that resampling causes.
        log_outputs = np.log(outputs + floor)[None]
        power, bias = fit_log_linear(log_outputs, outcomes, np.ones(1), POWER_PENALTY, BIAS_PENALTY)
        return Calibration(bias, float(power[0]), floor, form=self.predicts)

    def decision_rules(self, outcomes: Outcomes) -> list[np.ndarray]:
        # One knob, from the likeliest class (0) past equal priors (1): many thresholds would overfit rare classes.
        strengths = sorted(np.linspace(0, 1.5, 13), key=lambda strength: abs(strength - 0.75))
        shares = self.constant(outcomes)
        return [shares**-strength for strength in strengths]

    def trial_curve(self, outcomes: Outcomes, outputs: np.ndarray) -> dict[str, Any]:
        by_class = {}
        for code in self.drawn_classes(outcomes, MOST_TRIAL_CURVES):
            curve = curves.roc_and_precision(outcomes.values == code, outputs[code], outcomes.weights)
            label = str(self.target.classes[code])
            about = {"label": f"Class {label}", "one_of": len(self.scored_classes)}
            by_class[label] = {key: curve[key] for key in ("auc", "fpr", "tpr")} | about
        return {"roc": by_class}

    def fit_score(self, outcomes: Outcomes, score: np.ndarray) -> np.ndarray:
        # Weights cannot be negative, so each class gets the score once with either sign.
        for_each_class = np.eye(self.target.size)[:, :, None] * score
        inputs = np.concatenate([for_each_class, -for_each_class]) + np.log(self.constant(outcomes))[:, None]
        weights, bias = fit_log_linear(inputs, outcomes, np.zeros(len(inputs)), SCORE_PENALTY, SCORE_PENALTY)
        return softmax(np.tensordot(weights, inputs, 1) + bias[:, None])

    def bands(self, outcomes: Outcomes) -> tuple[np.ndarray, list[str]]:
        return outcomes.values, [f"the rows of class {label!r}" for label in self.target.classes]

    def guessable(self, outcomes: Outcomes) -> np.ndarray | None:
        if len(outcomes) - self.class_sizes(outcomes).max() < FEWEST_ERRORS:
            return None
        return np.eye(outcomes.values.max() + 1, dtype=np.float32)[outcomes.values]

    def errors_removed(self, truth: np.ndarray, guesses: np.ndarray) -> float:
        n_errors = np.count_nonzero(guesses.argmax(axis=1) != truth.argmax(axis=1))
        return float(1 - n_errors / (len(truth) - truth.sum(axis=0).max()))

    def errors_removed_by_rule(self, truth: np.ndarray, measurements: np.ndarray) -> float:
        from sklearn.tree import DecisionTreeClassifier

        ranks = pd.Series(measurements).rank(method="dense").fillna(0).to_numpy()[:, None]
        tree = DecisionTreeClassifier(max_leaf_nodes=truth.shape[1], random_state=0).fit(ranks, truth.argmax(axis=1))
        return self.errors_removed(truth, np.eye(truth.shape[1])[tree.predict(ranks)])

    def leak_share(self, has_few_levels: bool) -> float:
        return LEAK_IN_LEVELS if has_few_levels else LEAK_IN_MEASUREMENTS
