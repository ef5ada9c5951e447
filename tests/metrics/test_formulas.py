"""The built-in metrics against scikit-learn's, with rows that are weighted and rows that are drawn several times."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tabtrial.metrics import METRICS, choose_metric, metrics_of
from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.target import Target
from tabtrial.tasks import TASKS, task_of
from tabtrial.tasks.outcomes import Outcomes

N_ROWS = 40


def weighted_scorer(target, y, outputs, random):
    """The scorer of one bootstrap sample of weighted rows, and the `sample_weight` that it amounts to."""
    weights = random.uniform(0.2, 3, N_ROWS)
    draws = random.integers(1, 4, N_ROWS).astype(float)
    outcomes = dataclasses.replace(Outcomes.of(task_of(target), y), weights=weights)
    return Scorer(outcomes, outputs, resamples=draws[None]), weights * draws


@given(st.integers(0, 1000), st.integers(2, 4))
def test_class_metrics_equal_scikit_learn(seed, n_classes):
    random = np.random.default_rng(seed)
    y = np.arange(N_ROWS) % n_classes
    p = random.integers(1, 6, (N_ROWS, n_classes))
    p = p / p.sum(axis=1, keepdims=True)
    called = p.argmax(axis=1)
    if n_classes == 2:
        task, score, truth, average, scored = "binary", p[:, 1], y, "binary", [1]
    else:
        task, score, truth, average, scored = "multiclass", p, np.eye(n_classes)[y], "macro", range(n_classes)
    scorer, weights = weighted_scorer(Target("y", task, list(range(n_classes))), y, p.T, random)
    weighted = {"sample_weight": weights}
    averaged = weighted | {"average": average, "zero_division": 0}
    expected = {
        "log_loss": metrics.log_loss(y, p, **weighted),
        "roc_auc": metrics.roc_auc_score(truth, score, **weighted),
        "brier": metrics.brier_score_loss(y, score, **weighted),
        "average_precision": metrics.average_precision_score(truth, score, **weighted),
        "accuracy": metrics.accuracy_score(y, called, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called, **weighted),
        "precision": metrics.precision_score(y, called, **averaged),
        "recall": metrics.recall_score(y, called, **averaged),
        "specificity": np.mean([metrics.recall_score(y != code, called != code, **weighted) for code in scored]),
        "f1": metrics.f1_score(y, called, **averaged),
        "mcc": metrics.matthews_corrcoef(y, called, **weighted),
    }
    assert scorer.values(metrics_of(scorer.outcomes.task)) == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_regression_metrics_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    y, predicted = random.normal(1e6, 3, (2, N_ROWS))
    scorer, weights = weighted_scorer(Target("y", "regression", []), y, predicted[None], random)
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {name: function(y, predicted, sample_weight=weights) for name, function in functions.items()}
    assert scorer.values(metrics_of(scorer.outcomes.task)) == pytest.approx(expected)


def test_a_users_scorer_is_given_the_weights():
    random = np.random.default_rng(0)
    y, predicted = random.normal(size=(2, N_ROWS))
    scorer, weights = weighted_scorer(Target("y", "regression", []), y, predicted[None], random)
    metric = choose_metric(metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9), scorer.outcomes)
    expected = metrics.mean_pinball_loss(y, predicted, alpha=0.9, sample_weight=weights)
    assert scorer.value(metric) == pytest.approx(expected)


def test_the_table_holds_the_tasks_metrics_and_no_others():
    assert {name for task in TASKS.values() for name in task.metrics} == METRICS.keys()
