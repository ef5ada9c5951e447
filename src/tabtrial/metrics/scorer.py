"""A model's outputs beside the true outcomes, with the sums that several metrics share.

Everything is written once for weighted rows, so that one call scores many bootstrap samples. Results have one entry
for each sample; without `resamples` there is one sample, the rows as they are.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from tabtrial.metrics.base import Metric
from tabtrial.metrics.horizons import HorizonScores
from tabtrial.predictor.target import decide
from tabtrial.tasks.censoring import Censoring
from tabtrial.tasks.classification import Classification
from tabtrial.tasks.curves import area_under_roc, ranked_counts
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.survival import Survival


class Tallies(NamedTuple):
    """For each sample and class: the weight predicted rightly, the weight of the class, and the weight called it."""

    right: np.ndarray
    actual: np.ndarray
    called: np.ndarray


class Areas(NamedTuple):
    """Areas under curves, for each sample and scored class."""

    roc: np.ndarray
    precision_recall: np.ndarray


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """`top / bottom`, with `otherwise` where there is nothing to divide by."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    return np.divide(top, bottom, out=result, where=bottom > 0)


@dataclass
class Scorer:
    """`outputs` is laid out output by row. Without `class_calls`, the likeliest class is taken as predicted."""

    outcomes: Outcomes
    outputs: np.ndarray
    class_calls: np.ndarray | None = None
    # How often each bootstrap sample draws each row, laid out sample by row.
    resamples: np.ndarray | None = None
    # For a subgroup, all the rows. Its scores must be about the same horizons as theirs, or are not defined.
    whole: Outcomes | None = field(default=None, kw_only=True)
    # Each row's outer fold, if every fold was predicted by a model of its own.
    folds: np.ndarray | None = None

    def measure(self, metric: Metric) -> np.ndarray:
        """The metric for each sample.

        Pairs are compared within folds. Across them, the models' different scales would pull a ranking towards chance.
        """
        # The scores at horizons see to that themselves, since censoring is best estimated from all folds together.
        if self.folds is None or not metric.compares_pairs or metric.name in self.outcomes.task.horizon_metrics:
            return metric.measure(self)
        by_fold = [self.subset(self.folds == fold) for fold in np.unique(self.folds)]
        values = np.array([metric.measure(part) for part in by_fold])
        sizes = np.array([part.weights.sum(axis=1) for part in by_fold]) * np.isfinite(values)
        within = ratio((np.nan_to_num(values) * sizes).sum(axis=0), sizes.sum(axis=0))
        # Where each fold holds one outcome alone, only pairs across folds are left.
        return within if np.isfinite(within).any() else metric.measure(self)

    def value(self, metric: Metric) -> float:
        """The metric on the rows as they are."""
        return float(self.measure(metric)[0])

    def values(self, metrics: Iterable[Metric]) -> dict[str, float]:
        """By name, those of the metrics that these rows define."""
        values = {metric.name: self.value(metric) for metric in metrics}
        return {name: value for name, value in values.items() if np.isfinite(value)}

    def subset(self, rows: np.ndarray) -> "Scorer":
        """The scorer of some of the rows."""
        resamples = None if self.resamples is None else self.resamples[:, rows]
        folds = None if self.folds is None else self.folds[rows]
        return Scorer(self.outcomes[rows], self.outputs[:, rows], self.decisions[rows], resamples, folds)

    def subgroup(self, rows: np.ndarray) -> "Scorer":
        """As `subset`, for scores that will stand beside those of all the rows."""
        return replace(self.subset(rows), whole=self.outcomes)

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each row counts, laid out sample by row."""
        return self.outcomes.weights[None] if self.resamples is None else self.resamples * self.outcomes.weights

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean of one value a row."""
        return np.asarray(self.weights @ values / self.weights.sum(axis=1))

    @cached_property
    def proper_loss(self) -> np.ndarray:
        """The task's own loss."""
        return self.mean(self.outcomes.task.losses(self.outcomes.values, self.outputs))

    @property
    def classification(self) -> Classification:
        """The task, for the metrics that only tasks with classes list."""
        return cast(Classification, self.outcomes.task)

    @cached_property
    def decisions(self) -> np.ndarray:
        """Each row's predicted class."""
        return decide(self.outputs, None) if self.class_calls is None else self.class_calls

    @cached_property
    def tallies(self) -> Tallies:
        """The counts behind every metric of decisions."""
        truth = self.outcomes.values
        n_classes = len(self.outputs)

        def tally(codes: np.ndarray) -> np.ndarray:
            return np.array([np.bincount(codes, weights, n_classes + 1)[:n_classes] for weights in self.weights])

        # Wrong decisions are counted under a code beyond the classes, which is cut off.
        right = tally(np.where(self.decisions == truth, truth, n_classes))
        return Tallies(right, tally(truth), tally(self.decisions))

    def by_class(self, name: str) -> np.ndarray:
        """A metric for each class against the rest, laid out sample by class."""
        right, actual, called = self.tallies
        others = actual.sum(axis=1, keepdims=True) - actual
        fractions = {
            "precision": (right, called),
            "recall": (right, actual),
            "specificity": (np.clip(others - (called - right), 0, others), others),
            "f1": (2 * right, actual + called),
        }
        return ratio(*fractions[name])

    def by_output(self, metrics: Iterable[Metric]) -> dict[str, np.ndarray]:
        """By name, those of the metrics that each class or horizon has a score of, laid out sample by output."""
        found = {}
        for metric in metrics:
            if metric.is_by_class:
                found[metric.name] = self.by_class(metric.name)
            elif metric.name in self.outcomes.task.horizon_metrics:
                found[metric.name] = self.horizon_scores.named(metric.name)
        return found

    def _judged_horizons(self, outcomes: Outcomes) -> np.ndarray:
        task = cast(Survival, outcomes.task)
        return task.censoring(outcomes).can_judge(task.horizons)

    @cached_property
    def horizon_scores(self) -> HorizonScores:
        """The scores at each horizon, for the metrics that only a task with horizons lists."""
        horizons = cast(Survival, self.outcomes.task).horizons
        censoring = Censoring(self.outcomes.values, self.weights)
        folds = np.zeros(len(self.outcomes), int) if self.folds is None else self.folds
        return HorizonScores(censoring, horizons, self.outputs, self._judged_horizons(self.outcomes), folds)

    def over_horizons(self, name: str, only_last: bool = False) -> np.ndarray:
        """A score at the horizons that a summary is about: those to which enough rows were followed."""
        is_judged = self.horizon_scores.is_judged if self.whole is None else self._judged_horizons(self.whole)
        positions = np.flatnonzero(is_judged)
        if not len(positions):
            return np.full((len(self.weights), 1), np.nan)
        return self.horizon_scores.named(name, positions[-1:] if only_last else positions)

    @cached_property
    def areas(self) -> Areas:
        """Both areas at once, since they share a sort."""
        roc = []
        precision_recall = []
        for code in self.classification.scored_classes:
            events, others = ranked_counts(self.outcomes.values == code, self.outputs[code], self.weights)
            gained = np.diff(events, prepend=0)
            roc.append(area_under_roc(events, others))
            precision_sum = (gained * ratio(events, events + others, 0)).sum(axis=1)
            precision_recall.append(ratio(precision_sum, events[:, -1]))
        return Areas(np.transpose(roc), np.transpose(precision_recall))
