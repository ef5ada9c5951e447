"""What every task in the table must do. A new one is checked as soon as it has an example here."""

import dataclasses

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error

from tabtrial.evaluation.effects import EFFECTS
from tabtrial.evaluation.predictions import constant_scorer
from tabtrial.metrics import metrics_of
from tabtrial.predictor.columns import Column
from tabtrial.predictor.target import REPLIES, Event, Target
from tabtrial.report.by_task import report_for
from tabtrial.tasks import TASKS, task_of
from tabtrial.tasks.censoring import EVENT, follow_ups
from tabtrial.tasks.outcomes import Outcomes

N_ROWS = 600
HORIZON = 200.0


def brier_of_uncensored(values, outputs, sample_weight):
    return mean_squared_error(values.real <= HORIZON, outputs, sample_weight=sample_weight)


# By task: its classes, some values, and scikit-learn's form of its proper loss.
EXAMPLES = {
    "binary": (["a", "b"], np.arange(N_ROWS) % 4 // 3, log_loss),
    "multiclass": (["a", "b", "c"], np.arange(N_ROWS) % 5 // 2, log_loss),
    "regression": ([], np.arange(N_ROWS) ** 0.5, mean_squared_error),
    "survival": ([], follow_ups(np.arange(N_ROWS), EVENT), brier_of_uncensored),
}
EVENTS = {"survival": Event(Column("died", "category"), 1, [], ["200"], [HORIZON])}


@pytest.fixture(params=TASKS)
def outcomes(request):
    classes, values, _ = EXAMPLES[request.param]
    target = Target("y", request.param, classes, event=EVENTS.get(request.param))
    return Outcomes.of(task_of(target), values, units=np.arange(N_ROWS) // 3)


def test_the_other_tables_by_task_know_it(outcomes):
    task = outcomes.task
    assert task.name in REPLIES
    assert task.predicts in EFFECTS
    assert all(report_for(task).title(metric) for metric in metrics_of(task))
    assert set(task.headline_metrics) <= set(task.metrics)


def test_the_constant_beats_the_constant_of_other_rows(outcomes):
    task = outcomes.task
    lowest = outcomes[np.argsort(outcomes.values)[: N_ROWS * 9 // 10]]
    own, other = (constant_scorer(task.constant(rows), outcomes) for rows in (outcomes, lowest))
    assert outcomes.mean_loss(own.outputs) < outcomes.mean_loss(other.outputs)
    assert own.value(metrics_of(task)[0]) < other.value(metrics_of(task)[0])


def test_the_mean_loss_is_weighted_as_in_scikit_learn(outcomes):
    weighted = dataclasses.replace(outcomes, weights=1.0 + outcomes.values.real)
    outputs = constant_scorer(outcomes.task.constant(outcomes), outcomes).outputs
    reference = EXAMPLES[outcomes.task.name][2]
    expected = reference(outcomes.values, outputs.T, sample_weight=weighted.weights)
    assert weighted.mean_loss(outputs) == pytest.approx(expected)


def test_rows_are_taken_with_all_that_travels_with_them(outcomes):
    taken = dataclasses.replace(outcomes, weights=np.arange(N_ROWS) / 10)[np.array([30, 7])]
    assert taken.values.tolist() == [outcomes.values[30], outcomes.values[7]]
    assert taken.units.tolist() == taken.subjects.tolist() == [10, 2]
    assert taken.weights.tolist() == [3, 0.7]
