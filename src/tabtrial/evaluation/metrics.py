"""Metrics, written once for weighted rows so that one call scores many bootstrap samples.

`outputs` is laid out output by row, and `weights` sample by row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabtrial.predictor.errors import unknown
from tabtrial.predictor.model import Target, decide

PROBABILITY_METRICS = ("log_loss", "roc_auc", "brier", "average_precision")
DECISION_METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "f1", "mcc")
REGRESSION_METRICS = ("rmse", "mse", "mae", "r2")
LOWER_IS_BETTER = {"log_loss", "brier", "rmse", "mse", "mae"}


def metric_names(target: Target) -> tuple[str, ...]:
    return PROBABILITY_METRICS + DECISION_METRICS if target.classes else REGRESSION_METRICS


def choose_metric(name: str | None, target: Target) -> str:
    known = metric_names(target)
    if name is not None and name not in known:
        raise unknown(f"{target.task} metric", name, known)
    return name or known[0]


def judged_by(metric: str) -> str:
    """The metric for verdicts. Those that look at one class can be won by calling it more often, or less."""
    return "balanced_accuracy" if metric in ("precision", "recall", "specificity", "f1") else metric


def as_loss(metric: str, value: float) -> float:
    return value if metric in LOWER_IS_BETTER else -value


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise, float), where=bottom > 0)


def _mean_where(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return _ratio(np.where(counted, values, 0).sum(axis=-1), counted.sum(axis=-1))


def ranked_counts(is_event: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the events and of the others at or above each distinct score, from the highest down."""
    order = np.argsort(-score)
    ends = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)
    ordered = weights[:, order]
    events = (ordered * is_event[order]).cumsum(axis=1)[:, ends]
    return events, ordered.cumsum(axis=1)[:, ends] - events


@dataclass
class Scorer:
    """Binary metrics are the positive class's. Multiclass ones are means over the classes that occur."""

    target: Target
    y: np.ndarray
    outputs: np.ndarray
    decisions: np.ndarray | None = None
    given_weights: np.ndarray | None = None
    # See `Table.subjects`. They decide what may be drawn, and change no score.
    subjects: np.ndarray | None = None

    @property
    def row_subjects(self) -> np.ndarray:
        """Each row's subject. Where none were given, each row is one."""
        return np.arange(len(self.y)) if self.subjects is None else self.subjects

    def value(self, metric: str) -> float:
        return float(getattr(self, metric)[0])

    def all(self) -> dict[str, float]:
        """Every metric that these rows define."""
        values = {metric: self.value(metric) for metric in metric_names(self.target)}
        return {metric: value for metric, value in values.items() if np.isfinite(value)}

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones((1, len(self.y))) if self.given_weights is None else self.given_weights

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.weights @ values / self.weights.sum(axis=1))

    @property
    def mse(self) -> np.ndarray:
        return self.mean((self.outputs[0] - self.y) ** 2)

    @property
    def rmse(self) -> np.ndarray:
        return np.sqrt(self.mse)

    @property
    def mae(self) -> np.ndarray:
        return self.mean(np.abs(self.outputs[0] - self.y))

    @property
    def r2(self) -> np.ndarray:
        centred = self.y - self.y.mean()
        variance = self.mean(centred**2) - self.mean(centred) ** 2
        return 1 - _ratio(self.mse, np.where(variance > 1e-12 * centred.var(), variance, 0))

    @cached_property
    def _given_to_truth(self) -> np.ndarray:
        return self.outputs[self.y, np.arange(len(self.y))]

    @property
    def log_loss(self) -> np.ndarray:
        return self.mean(-np.log(np.maximum(self._given_to_truth, 1e-15)))

    @property
    def brier(self) -> np.ndarray:
        squares = (self.outputs**2).sum(axis=0) - 2 * self._given_to_truth + 1
        return self.mean(squares / 2 if self.target.task == "binary" else squares)

    @property
    def scored_classes(self) -> list[int]:
        return [self.target.positive] if self.target.task == "binary" else list(range(self.target.size))

    @cached_property
    def _areas(self) -> np.ndarray:
        areas = []
        for label in self.scored_classes:
            events, others = ranked_counts(self.y == label, self.outputs[label], self.weights)
            gained = np.diff(events, prepend=0)
            pairs_won = (np.diff(others, prepend=0) * (events - gained / 2)).sum(axis=1)
            precision_sum = (gained * _ratio(events, events + others, 0)).sum(axis=1)
            areas.append([_ratio(pairs_won, events[:, -1] * others[:, -1]), _ratio(precision_sum, events[:, -1])])
        by_class = np.moveaxis(np.array(areas), 0, -1)
        return _mean_where(by_class, np.isfinite(by_class))

    @property
    def roc_auc(self) -> np.ndarray:
        return self._areas[0]

    @property
    def average_precision(self) -> np.ndarray:
        return self._areas[1]

    @cached_property
    def tallies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each sample and class: the weight predicted rightly, the weight of it, and the weight predicted as it."""
        decisions = decide(self.outputs, None) if self.decisions is None else self.decisions
        size = self.target.size
        hit = np.where(decisions == self.y, self.y, size)
        right, actual, called = (
            np.array([np.bincount(codes, weights, size + 1)[:size] for weights in self.weights])
            for codes in (hit, self.y, decisions)
        )
        return right, actual, called

    def fractions(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Each class's numerator and denominator."""
        right, actual, called = self.tallies
        others = actual.sum(axis=1, keepdims=True) - actual
        return {
            "precision": (right, called),
            "recall": (right, actual),
            "specificity": (others - (called - right), others),
            "f1": (2 * right, actual + called),
        }[metric]

    def by_class(self, metric: str) -> np.ndarray:
        return _ratio(*self.fractions(metric))

    def _summarised(self, metric: str) -> np.ndarray:
        _, actual, called = self.tallies
        if self.target.task == "binary":
            # No positive calls score 0, as in scikit-learn; no positive rows score nothing.
            return _ratio(*self.fractions(metric), 0 if metric == "precision" else np.nan)[:, self.target.positive]
        return _mean_where(np.nan_to_num(self.by_class(metric)), actual + called > 0)

    @property
    def precision(self) -> np.ndarray:
        return self._summarised("precision")

    @property
    def recall(self) -> np.ndarray:
        return self._summarised("recall")

    @property
    def specificity(self) -> np.ndarray:
        return self._summarised("specificity")

    @property
    def f1(self) -> np.ndarray:
        return self._summarised("f1")

    @property
    def accuracy(self) -> np.ndarray:
        return _ratio(self.tallies[0].sum(axis=1), self.tallies[1].sum(axis=1))

    @property
    def balanced_accuracy(self) -> np.ndarray:
        return _mean_where(self.by_class("recall"), self.tallies[1] > 0)

    @property
    def mcc(self) -> np.ndarray:
        right, actual, called = self.tallies
        total = actual.sum(axis=1)
        spreads = (total**2 - (called**2).sum(axis=1)) * (total**2 - (actual**2).sum(axis=1))
        return _ratio(right.sum(axis=1) * total - (actual * called).sum(axis=1), np.sqrt(spreads), 0)


def proper_loss(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each row's log loss or squared error."""
    if len(outputs) == 1:
        return np.asarray((outputs[0] - y) ** 2)
    return np.asarray(-np.log(np.maximum(outputs[y, np.arange(len(y))], 1e-15)))
