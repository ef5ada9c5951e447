"""Everything that is said about a model's performance on rows that it never saw."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabtrial.data.cohort import Cohort
from tabtrial.evaluation.curves import FEWEST_BIN_ROWS
from tabtrial.evaluation.intervals import Bootstrap, Estimate, Gain, wilson
from tabtrial.evaluation.metrics import Scorer, judged_by, metric_names
from tabtrial.predictor.model import Target

CONSTANT, LINEAR = "constant prediction", "plain linear model"
# Below this many rows of the rarer outcome, intervals are too wide to tell a good model from a fair one.
FEWEST_EVENTS = 30
# Levels of a column with more than this many could be identifiers, so they are numbered instead.
MOST_SUBGROUPS, MOST_NAMED_LEVELS = 12, 30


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
    units = cohort.units
    bootstrap = Bootstrap(units, scorer.target.size)
    samples = bootstrap.metric_samples(scorer)
    result = Assessment(scorer, metric, bootstrap.n_units, bootstrap.n_samples, bootstrap.estimates(scorer, samples))
    headline = headline_metrics(scorer.target, metric)
    for name, baseline in baselines.items():
        theirs = bootstrap.metric_samples(baseline, headline)
        result.baselines[name] = baseline.all()
        result.gains[name] = {key: bootstrap.gain(key, samples[key], theirs[key]) for key in headline}
    if not scorer.target.classes:
        covered = np.abs(scorer.y - scorer.outputs[0]) <= interval_radius
        shares = bootstrap.samples(scorer, lambda sample: {"coverage": sample.mean(covered)})["coverage"]
        result.coverage = bootstrap.estimate(shares).covering(*wilson(covered.sum(), len(covered)))
    for column, values in cohort.frame.items():
        for level, rows in _levels(values).items():
            estimates = {}
            if len(rows) >= 2 * FEWEST_BIN_ROWS:
                part, within = subset(scorer, rows), Bootstrap(units[rows], scorer.target.size)
                estimates = within.estimates(part, within.metric_samples(part, headline))
            result.subgroups.append((str(column), level, len(rows), estimates))
    return result


def subset(scorer: Scorer, rows: np.ndarray) -> Scorer:
    decisions = None if scorer.decisions is None else scorer.decisions[rows]
    return Scorer(scorer.target, scorer.y[rows], scorer.outputs[:, rows], decisions)


def paired_gain(metric: str, ours: Scorer, theirs: Scorer, units: np.ndarray) -> Gain:
    bootstrap = Bootstrap(units, ours.target.size)
    return bootstrap.gain(metric, *(bootstrap.metric_samples(scorer, (metric,))[metric] for scorer in (ours, theirs)))


def _levels(values: pd.Series) -> dict[str, np.ndarray]:
    """A measurement is cut into thirds. Levels too rare to name are pooled."""
    if values.dtype.kind == "f" and values.nunique() > MOST_SUBGROUPS:
        low, high = (float(f"{cut:.4g}") for cut in values.quantile([1 / 3, 2 / 3]))
        bands = np.array([f"up to {low:g}", f"over {low:g} to {high:g}", f"over {high:g}"], dtype=object)
        labels = pd.Series(bands[np.searchsorted([low, high], values.fillna(low))], values.index)
    else:
        labels = values.map("{:g}".format) if values.dtype.kind == "f" else values.astype(object)
    if labels.nunique() > MOST_NAMED_LEVELS:
        labels = pd.Series(pd.factorize(labels)[0] + 1, values.index).map("level {}".format)
    labels = labels.mask(values.isna(), "(missing)")
    counts = labels.value_counts()
    named = counts[counts >= FEWEST_BIN_ROWS].index[:MOST_SUBGROUPS]
    labels = labels.where(labels.isin(named), "(other levels)").to_numpy()
    order = values.groupby(labels).mean().sort_values().index if values.dtype.kind == "f" else sorted(set(labels))
    return {level: np.flatnonzero(labels == level) for level in order}
