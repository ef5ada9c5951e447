"""--baseline: a model against a score that is already in use."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score, root_mean_squared_error
from tables import QUICK, patients, prepare

import tabtrial
from tabtrial.evaluation.baseline import compare_with_score
from tabtrial.evaluation.predictions import constant_scorer
from tabtrial.metrics import metrics_of


def compared(frame, score):
    outcomes = prepare(frame).dataset.outcomes
    ours = constant_scorer(outcomes.task.constant(outcomes), outcomes)
    return compare_with_score(ours, metrics_of(outcomes.task), score.rename("old"), None)


def test_a_probability_is_scored_as_given():
    frame = patients()
    risk = 1 / (1 + np.exp((65 - frame.age) / 20))
    found = compared(frame, risk)
    assert not found.is_rescaled
    assert found.theirs["log_loss"].value == pytest.approx(log_loss(frame.outcome == "ill", risk))
    assert found.gains["roc_auc"].estimate.value == pytest.approx(0.5 - roc_auc_score(frame.outcome == "ill", risk))


@pytest.mark.parametrize("sign", [1, -1])
def test_points_in_either_direction_keep_their_ranking_and_get_a_fair_loss(sign):
    frame = patients()
    is_ill = frame.outcome == "ill"
    found = compared(frame, sign * frame.age.astype(float))
    reference = LogisticRegression(C=1e6).fit(frame[["age"]], is_ill).predict_proba(frame[["age"]])
    assert found.is_rescaled
    assert found.theirs["roc_auc"].value == pytest.approx(roc_auc_score(is_ill, frame.age))
    assert found.theirs["log_loss"].value == pytest.approx(log_loss(is_ill, reference), abs=0.01)
    assert found.theirs["log_loss"].value <= log_loss(is_ill, reference) + 1e-4


@pytest.mark.parametrize("as_column", [lambda call: call.astype(float), lambda call: call.astype("category")])
def test_a_call_is_its_own_decision(as_column):
    frame = patients()
    call = frame.age > 40
    assert compared(frame, as_column(call)).theirs["recall"].value == recall_score(frame.outcome == "ill", call)


def test_a_number_in_another_unit_is_rescaled():
    frame = patients(task="regression")
    guess = 50 + (frame.age - 55) / 3
    assert compared(frame, guess).theirs["rmse"].value == pytest.approx(root_mean_squared_error(frame.outcome, guess))
    line = LinearRegression().fit(frame[["age"]], frame.outcome).predict(frame[["age"]])
    assert compared(frame, 1000 * guess).theirs["rmse"].value <= root_mean_squared_error(frame.outcome, line) + 1e-9


def test_a_score_that_cannot_be_compared_with_is_refused():
    frame = patients()
    with pytest.raises(tabtrial.InputError, match="only 4 of the 300 rows"):
        compared(frame, frame.dose.where(frame.index < 4, np.nan).fillna({0: 1, 1: 1, 2: 1, 3: 1}))
    with pytest.raises(tabtrial.InputError, match="at most 12 levels"):
        compared(frame, pd.Series(frame.age, dtype="category"))


def test_a_run_compares_on_the_rows_that_have_the_score_and_does_not_learn_from_it(folder):
    frame = patients(task="multiclass").assign(index=lambda rows: rows.age // 10 + rows.dose * 0)
    result = tabtrial.run(frame, "outcome", baseline="index", **QUICK)
    assert "index" not in result.features
    assert result.baseline["rows"] == frame["index"].count()
    assert result.baseline["intervals"]["log_loss"][0] > 0
    assert "clearly better than 'index'" in result.summary[-1]
