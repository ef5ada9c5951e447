"""Predictions that are right by construction, for counting false cautions. Run this file for the rates in the docs."""

import dataclasses

import numpy as np
import pandas as pd
from follow_up import outcomes_of, simulated
from scipy.special import expit, ndtri, softmax

from tabtrial.evaluation.assessment import CONSTANT, Expected, assess
from tabtrial.evaluation.calibration import miscalibration, outcome_shifts
from tabtrial.evaluation.gaps import COMPARED_SCORE, subgroup_gaps, subgroup_misfits
from tabtrial.evaluation.intervals import Estimate
from tabtrial.evaluation.predictions import constant_scorer
from tabtrial.evaluation.subgroups import Subgroup
from tabtrial.metrics import metrics_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.target import Target
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes

BINARY = task_of(Target("outcome", "binary", ["well", "ill"], 1))
NUMERIC = task_of(Target("outcome", "regression", []))


def binary(n, seed, level=-1.0, intercept=0.0, slope=1.0, visits=1):
    """The outcome follows `intercept + slope * log odds`. A subject's visits are all alike."""
    random = np.random.default_rng(seed)
    units = np.arange(n) // visits
    odds = (level + 1.5 * random.normal(size=n))[units]
    is_ill = random.random(n)[units] < expit(intercept + slope * odds)
    return Scorer(Outcomes.of(BINARY, is_ill, units), np.array([expit(-odds), expit(odds)])), None


def case_control(n, seed, **faults):
    """Every case, and one control in twenty."""
    scorer, _ = binary(12 * n, seed, level=-4.3, **faults)
    is_ill = scorer.outcomes.values == 1
    sample = scorer.subset(np.flatnonzero(is_ill | (np.arange(12 * n) % 20 == 0)))
    weights = np.where(sample.outcomes.values, 1.0, 20.0)
    return Scorer(dataclasses.replace(sample.outcomes, weights=weights), sample.outputs), None


def many_classes(n, seed, n_classes=14, boost=0.0):
    """The first class is commoner than predicted, by `boost` in log odds."""
    random = np.random.default_rng(seed)
    scores = 1.5 * random.normal(size=(n_classes, n)) - np.linspace(0, 2, n_classes)[:, None]
    truth = scores + random.gumbel(size=scores.shape)
    truth[0] += boost
    task = task_of(Target("outcome", "multiclass", [f"class {code}" for code in range(n_classes)]))
    return Scorer(Outcomes.of(task, truth.argmax(axis=0)), softmax(scores, axis=0)), None


def numbers(n, seed, bias=0.0, slope=1.0, is_skewed=False):
    random = np.random.default_rng(seed)
    predictions = 2 * random.normal(size=n)
    errors = random.normal(size=n)
    limits = ndtri([[0.05], [0.95]])
    if is_skewed:
        errors, limits = (np.exp(each) - np.exp(0.5) for each in (errors, limits))
    return Scorer(Outcomes.of(NUMERIC, bias + slope * predictions + errors), predictions[None]), predictions + limits


def risks(n, seed, kind="heavy censoring", factor=1.0):
    frame, truth = simulated(kind, n, seed)
    return Scorer(outcomes_of(frame.outcome, frame.status), factor * truth.T), None


def assessed(scorer, bounds, training, columns=None, min_sensitivity=None):
    outcomes = scorer.outcomes
    constant = outcomes.task.constant(training.outcomes)
    baselines = {CONSTANT: constant_scorer(constant, outcomes)}
    found = assess(scorer, metrics_of(outcomes.task)[0], baselines, pd.DataFrame(columns, dtype="category"), bounds)
    return found.expecting(Expected(constant, len(training.outcomes), min_sensitivity))


def unrelated_columns(outcomes, seed):
    """Seventeen subgroups, which divide the subjects at random."""
    random = np.random.default_rng([seed, 1])
    size = outcomes.units.max() + 1
    levels = {"sex": 2, "ward": 3, "site": 12}
    return {name: random.integers(count, size=size)[outcomes.units].astype(str) for name, count in levels.items()}


SOUND = {
    "two classes, 150 rows": lambda seed: binary(150, seed),
    "two classes": lambda seed: binary(600, seed),
    "2% events": lambda seed: binary(600, seed, level=-5),
    "four visits each": lambda seed: binary(600, seed, visits=4),
    "case-control weights": lambda seed: case_control(600, seed),
    "14 classes": lambda seed: many_classes(600, seed),
    "a number": lambda seed: numbers(600, seed),
    "a skewed number": lambda seed: numbers(600, seed, is_skewed=True),
    "3 horizons, heavy censoring": lambda seed: risks(600, seed),
    "competing events": lambda seed: risks(600, seed, "competing events"),
}


def false_alarms(name, seed):
    """Whether each kind of fault is found. Gaps in scores are left out: each would need a bootstrap."""
    scorer, bounds = SOUND[name](seed)
    trained = SOUND[name](seed + 10**6)[0].outcomes
    unscored = dict.fromkeys(COMPARED_SCORE.values(), Estimate(np.nan, np.nan, np.nan))
    subgroups = [
        Subgroup(column, level, np.flatnonzero(levels == level), unscored)
        for column, levels in unrelated_columns(scorer.outcomes, seed).items()
        for level in np.unique(levels)
    ]
    kinds = {
        "calibration": miscalibration(scorer),
        "shift": outcome_shifts(scorer, trained.task.constant(trained), len(trained)),
        "subgroups": subgroup_gaps(scorer, bounds, subgroups) or subgroup_misfits(scorer, subgroups),
    }
    return {kind: bool(found) for kind, found in kinds.items()} | {"any": any(kinds.values())}


if __name__ == "__main__":
    for name in SOUND:
        rates = pd.DataFrame([false_alarms(name, seed) for seed in range(300)]).mean()
        print(name, rates.round(3).to_dict(), flush=True)
