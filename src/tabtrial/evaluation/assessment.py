"""Everything that is said about a model's performance on rows that it never saw."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabtrial.evaluation.baseline import BaselineComparison, compare_with_score
from tabtrial.evaluation.benefit import NetBenefit, net_benefits
from tabtrial.evaluation.calibration import Misfit, miscalibration, outcome_shifts
from tabtrial.evaluation.gaps import Gap, subgroup_gaps, subgroup_misfits
from tabtrial.evaluation.intervals import Bootstrap, Estimate, Gain, share_estimate
from tabtrial.evaluation.proportions import Share
from tabtrial.evaluation.subgroups import Subgroup, subgroup_rows
from tabtrial.metrics import METRICS, for_verdicts, metrics_of
from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.privacy import are_enough
from tabtrial.tasks.base import Task
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import effective_units

# The baselines that every model is compared with.
CONSTANT = "constant prediction"
LINEAR = "plain linear model"
# Below this many rows of the rarer outcome, intervals are too wide to tell a good model from a fair one.
FEWEST_EVENTS = 30
# Fewer rows or groups than this cannot show that a model beats a baseline, whatever their scores.
FEWEST_TEST_UNITS = 5
# A smaller subgroup's scores would say nothing.
FEWEST_SUBGROUP_ROWS = 10


@dataclass(frozen=True)
class Expected:
    """What training leads one to expect: its mean outcomes, over so many rows, and any --min-sensitivity."""

    constant: np.ndarray
    n_trained: int
    min_sensitivity: float | None


@dataclass(frozen=True)
class Assessment:
    """Scores with intervals, by the metrics' names. `metric` is the one that the model was tuned for."""

    scorer: Scorer
    metric: Metric
    n_samples: int
    estimates: dict[str, Estimate]
    # For each baseline: its own scores, and the model's paired gains over it.
    baselines: dict[str, dict[str, float]]
    gains: dict[str, dict[str, Gain]]
    subgroups: list[Subgroup]
    # How often prediction intervals held the truth, for a task that has them.
    coverage: Estimate | None
    # At the threshold that the user chose, if any.
    net_benefits: list[NetBenefit]
    # The lower and the upper ends of those intervals.
    bounds: np.ndarray | None = None
    # With --baseline. `with_baseline` adds it.
    against_baseline: BaselineComparison | None = None
    # The risk from which the served model calls the event, if it makes such a call.
    threshold: float | None = None
    # Another tool's model has none. `expecting` adds it.
    expected: Expected | None = None

    @property
    def outcomes(self) -> Outcomes:
        """The outcomes of the rows that were scored."""
        return self.scorer.outcomes

    @property
    def task(self) -> Task:
        """What the model predicts."""
        return self.outcomes.task

    def baseline_name(self, key: str) -> str:
        """What the task calls CONSTANT or LINEAR."""
        return {CONSTANT: self.task.constant_name, LINEAR: self.task.plain_name}[key]

    @property
    def metrics(self) -> list[Metric]:
        """Every metric that was estimated."""
        return metrics_of(self.task, self.metric)

    @property
    def headline(self) -> list[Metric]:
        """The metrics for a summary."""
        return headline_metrics(self.task, self.metric)

    @property
    def scores(self) -> dict[str, float]:
        """The value of every metric that these rows define."""
        values = {metric.name: self.estimates[metric.name].value for metric in self.metrics}
        return {name: value for name, value in values.items() if np.isfinite(value)}

    @property
    def n_units(self) -> int:
        """How many independent rows or groups were scored."""
        return len(np.unique(self.outcomes.units))

    @property
    def n_effective(self) -> float:
        """How many of equal weight would score the model as well."""
        return effective_units(self.outcomes.units, self.outcomes.weights)

    @property
    def n_events(self) -> int:
        """The rows on which the scores' precision mostly depends, such as those of the rarest class."""
        return self.task.n_events(self.outcomes)

    @property
    def resampled(self) -> str:
        """What the intervals resample, in words."""
        if self.n_units == 1:
            return "rows within the only group, so they hold for that group alone"
        return "rows" if self.n_units == len(self.outcomes) else f"{self.n_units:,} groups"

    @property
    def can_tell_models_apart(self) -> bool:
        """Whether the rows are many and varied enough for a gain over a baseline to mean anything."""
        return self.n_effective >= FEWEST_TEST_UNITS and self.outcomes.vary

    @property
    def is_too_small(self) -> bool:
        """Whether the intervals are too wide to tell a good model from a fair one."""
        return min(self.n_events, self.n_effective) < FEWEST_EVENTS

    @cached_property
    def misfits(self) -> list[Misfit]:
        """The outputs that are clearly miscalibrated."""
        return miscalibration(self.scorer)

    @cached_property
    def outcome_shifts(self) -> list[Misfit]:
        """The classes, horizons or mean in which these rows' outcomes clearly differ from training's."""
        if self.expected is None:
            return []
        return outcome_shifts(self.scorer, self.expected.constant, self.expected.n_trained)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Where a subgroup clearly fares worse than the other rows."""
        return subgroup_gaps(self.scorer, self.bounds, self.subgroups)

    @cached_property
    def subgroup_misfits(self) -> list[tuple[Subgroup, Misfit]]:
        """The subgroups that are clearly miscalibrated, unless all the rows together are."""
        return [] if self.misfits else subgroup_misfits(self.scorer, self.subgroups)

    def expecting(self, expected: Expected) -> "Assessment":
        """The same, to be held against what training led one to expect."""
        return dataclasses.replace(self, expected=expected)

    def with_baseline(self, score: pd.Series | None, class_weights: np.ndarray | None) -> "Assessment":
        """The same, compared with an existing score if there is one. `class_weights` is the model's decision rule."""
        if score is None:
            return self
        comparison = compare_with_score(self.scorer, self.headline, score, class_weights)
        return dataclasses.replace(self, against_baseline=comparison)


def headline_metrics(task: Task, chosen: Metric) -> list[Metric]:
    """The task's usual few, after the chosen metric and the one for verdicts if those are not among them."""
    usual = [METRICS[name] for name in task.headline_metrics]
    return [metric for metric in dict.fromkeys([chosen, for_verdicts(chosen)]) if metric not in usual] + usual


def assess(
    scorer: Scorer,
    metric: Metric,
    baselines: dict[str, Scorer],
    subgroup_columns: pd.DataFrame,
    bounds: np.ndarray | None,
    threshold: float | None = None,
) -> Assessment:
    """Scores with intervals, paired gains over the `baselines`, and scores within each level of some columns."""
    outcomes = scorer.outcomes
    metrics = metrics_of(outcomes.task, metric)
    headline = headline_metrics(outcomes.task, metric)
    bootstrap = Bootstrap.of(scorer)
    samples = bootstrap.samples(scorer, metrics, by_class=True)
    gains = {}
    for name, baseline in baselines.items():
        theirs = bootstrap.samples(baseline, headline)
        gains[name] = {each.name: bootstrap.gain(each, samples[each.name], theirs[each.name]) for each in headline}
    covered = None if bounds is None else outcomes.are_within(bounds)
    return Assessment(
        scorer=scorer,
        metric=metric,
        n_samples=bootstrap.n_samples,
        estimates=bootstrap.estimates(scorer, samples),
        baselines={name: baseline.values(metrics) for name, baseline in baselines.items()},
        gains=gains,
        subgroups=_subgroups(scorer, headline, subgroup_columns),
        coverage=None if covered is None else share_of(covered, np.ones(len(covered), bool), outcomes.weights, scorer),
        net_benefits=net_benefits(scorer, bootstrap),
        bounds=bounds,
        threshold=threshold,
    )


def paired_gain(
    metric: Metric, ours: Scorer, theirs: Scorer, units: np.ndarray, is_cross_validated: bool = False
) -> Gain:
    """How much better one model scores than another on the same rows, of which whole `units` are resampled.

    Say `is_cross_validated` if either's predictions come from models that were trained on others of these rows.
    """
    bootstrap = Bootstrap(units, len(ours.outputs), is_cross_validated, ours.outcomes.weights)
    our_samples = bootstrap.samples(ours, [metric])[metric.name]
    their_samples = bootstrap.samples(theirs, [metric])[metric.name]
    return bootstrap.gain(metric, our_samples, their_samples)


def share_of(hits: np.ndarray, counted: np.ndarray, weights: np.ndarray, scorer: Scorer) -> Estimate:
    """The share of `hits` among those of the scorer's rows that are `counted`."""
    share = Share.of(hits, counted, Bootstrap.of(scorer).groups, weights)
    return share_estimate(share, is_cross_validated=scorer.folds is not None)


def _subgroups(scorer: Scorer, metrics: list[Metric], columns: pd.DataFrame) -> list[Subgroup]:
    found = []
    for column, values in columns.items():
        for level, rows in subgroup_rows(str(column), values, scorer.outcomes).items():
            part = scorer.subgroup(rows)
            estimates = {}
            if len(rows) >= FEWEST_SUBGROUP_ROWS and are_enough(part.outcomes.subjects):
                bootstrap = Bootstrap.of(part)
                estimates = bootstrap.estimates(part, bootstrap.samples(part, metrics))
            found.append(Subgroup(str(column), level, rows, estimates))
    return found
