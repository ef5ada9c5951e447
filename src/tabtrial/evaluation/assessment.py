"""Everything that is said about a model's performance on rows that it never saw."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabtrial.data.cohort import Cohort
from tabtrial.data.privacy import are_enough
from tabtrial.evaluation.intervals import Bootstrap, Estimate, Gain
from tabtrial.evaluation.metrics import Scorer, judged_by, metric_names
from tabtrial.evaluation.proportions import Share
from tabtrial.evaluation.subgroups import subgroup_rows
from tabtrial.predictor.model import Target

CONSTANT, LINEAR = "constant prediction", "plain linear model"
# Below this many rows of the rarer outcome, intervals are too wide to tell a good model from a fair one.
FEWEST_EVENTS = 30
# Fewer rows or groups than this cannot show that a model beats a baseline, whatever their scores.
FEWEST_TEST_UNITS = 5
# A smaller subgroup's scores would say nothing.
FEWEST_SUBGROUP_ROWS = 10


@dataclass
class Assessment:
    scorer: Scorer
    metric: str
    n_units: int
    n_samples: int
    estimates: dict[str, Estimate]
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    gains: dict[str, dict[str, Gain]] = field(default_factory=dict)
    # (column, level, rows, estimates); no estimates where the level has too few rows.
    subgroups: list[tuple[str, str, int, dict[str, Estimate]]] = field(default_factory=list)
    coverage: Estimate | None = None

    @property
    def target(self) -> Target:
        return self.scorer.target

    @property
    def scores(self) -> dict[str, float]:
        values = {name: self.estimates[name].value for name in metric_names(self.target)}
        return {name: value for name, value in values.items() if np.isfinite(value)}

    @property
    def n_events(self) -> int:
        """The rows of the rarest class, or all rows for regression."""
        y = self.scorer.y
        return int(np.bincount(y, minlength=self.target.size).min()) if self.target.classes else len(y)

    @property
    def resampled(self) -> str:
        """What the intervals resample, in words."""
        if self.n_units == 1:
            return "rows within the only group, so they hold for that group alone"
        return "rows" if self.n_units == len(self.scorer.y) else f"{self.n_units:,} groups"

    @property
    def can_tell_models_apart(self) -> bool:
        """Whether the rows are many and varied enough for a gain over a baseline to mean anything."""
        return self.n_units >= FEWEST_TEST_UNITS and bool((self.scorer.y != self.scorer.y[0]).any())

    @property
    def is_too_small(self) -> bool:
        return min(self.n_events, self.n_units) < FEWEST_EVENTS


def headline_metrics(target: Target, metric: str) -> tuple[str, ...]:
    usual = {
        "binary": ("roc_auc", "recall", "specificity", "log_loss"),
        "multiclass": ("roc_auc", "accuracy", "balanced_accuracy", "log_loss"),
        "regression": ("rmse", "mae", "r2"),
    }[target.task]
    return (*(name for name in dict.fromkeys([metric, judged_by(metric)]) if name not in usual), *usual)


def assess(
    scorer: Scorer,
    metric: str,
    cohort: Cohort,
    baselines: dict[str, Scorer],
    interval_radius: float | np.ndarray,
) -> Assessment:
    """Scores with intervals, paired gains over the `baselines`, and the same within each of the cohort's subgroups."""
    units = cohort.units
    scorer = replace(scorer, subjects=cohort.subjects)
    bootstrap = Bootstrap(_resampled(units, cohort.subjects), scorer.target.size)
    samples = bootstrap.metric_samples(scorer)
    result = Assessment(
        scorer, metric, len(np.unique(units)), bootstrap.n_samples, bootstrap.estimates(scorer, samples)
    )
    headline = headline_metrics(scorer.target, metric)
    for name, baseline in baselines.items():
        theirs = bootstrap.metric_samples(baseline, headline)
        result.baselines[name] = baseline.all()
        result.gains[name] = {key: bootstrap.gain(key, samples[key], theirs[key]) for key in headline}
    if not scorer.target.classes:
        covered = np.abs(scorer.y - scorer.outputs[0]) <= interval_radius
        share = Share.of(covered, np.ones(len(covered), bool), bootstrap.groups)
        result.coverage = Estimate(share.value, *share.limits)
    for column, values in cohort.frame.items():
        for level, rows in subgroup_rows(str(column), values, units, cohort.subjects).items():
            estimates = {}
            if len(rows) >= FEWEST_SUBGROUP_ROWS and are_enough(cohort.subjects[rows]):
                part = subset(scorer, rows)
                within = Bootstrap(_resampled(units[rows], cohort.subjects[rows]), scorer.target.size)
                estimates = within.estimates(part, within.metric_samples(part, headline))
            result.subgroups.append((str(column), level, len(rows), estimates))
    return result


def _resampled(units: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """What the bootstrap draws. A single group would give intervals of no width, so it is resampled within."""
    return next((each for each in (units, subjects) if (each != each[0]).any()), np.arange(len(units)))


def subset(scorer: Scorer, rows: np.ndarray) -> Scorer:
    decisions = None if scorer.decisions is None else scorer.decisions[rows]
    return Scorer(scorer.target, scorer.y[rows], scorer.outputs[:, rows], decisions)


def paired_gain(metric: str, ours: Scorer, theirs: Scorer, units: np.ndarray) -> Gain:
    bootstrap = Bootstrap(units, ours.target.size)
    return bootstrap.gain(metric, *(bootstrap.metric_samples(scorer, (metric,))[metric] for scorer in (ours, theirs)))
