"""`metric=` with a scikit-learn scorer gives the value that scikit-learn gives."""

from pathlib import Path

import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer
from tables import QUICK, QUICK_FLAGS, cli_json, patients

import tabtrial

F2 = make_scorer(metrics.fbeta_score, beta=2, pos_label="ill")
LOG_LOSS = make_scorer(metrics.log_loss, greater_is_better=False, response_method="predict_proba")
PRECISION_AREA = make_scorer(metrics.average_precision_score, response_method="predict_proba", pos_label="ill")
MEDIAN_ERROR = make_scorer(metrics.median_absolute_error, greater_is_better=False)


def written_tables(task):
    """Writes training and test files, and returns the test rows and their outcomes."""
    patients(200, task).to_csv("train.csv", index=False)
    rows = patients(80, task, seed=1)
    rows.to_csv("test.csv", index=False)
    return rows.drop(columns="outcome"), rows.outcome


@pytest.mark.parametrize(
    ("task", "metric", "name"),
    [
        ("binary", F2, "fbeta_score"),
        ("binary", PRECISION_AREA, "average_precision_score"),
        ("multiclass", LOG_LOSS, "own_log_loss"),
        ("multiclass", "f1_weighted", "f1_weighted"),
        ("regression", MEDIAN_ERROR, "median_absolute_error"),
    ],
)
def test_a_run_reports_scikit_learns_value_and_so_does_the_next(folder, task, metric, name):
    rows, truth = written_tables(task)
    for version in (1, 2):
        result = tabtrial.run("train.csv", "outcome", test="test.csv", metric=metric, **QUICK)
        expected = get_scorer(metric)(tabtrial.load(result.model_uri).as_estimator(), rows, truth)
        low, high = result.intervals[name]
        assert result.test[name] == pytest.approx(expected)
        assert low < expected < high
        # The same model again is no better than the champion.
        assert (result.version, result.promoted) == (version, version == 1)
        assert tabtrial.versions("train")["versions"][-1]["test"] == pytest.approx(expected)
    assert tabtrial.leaderboard("train")[0]["metric"] == name


def test_the_command_line_takes_a_scorer_from_a_module(folder):
    rows, truth = written_tables("binary")
    Path("ours.py").write_text(
        "from sklearn.metrics import fbeta_score, make_scorer\nf2 = make_scorer(fbeta_score, beta=2, pos_label='ill')"
    )
    flags = ["--target", "outcome", "--test", "test.csv", "--metric", "ours:f2", *QUICK_FLAGS]
    result = cli_json("run", "train.csv", *flags)
    assert result["test"]["f2"] == pytest.approx(F2(tabtrial.load("models:/train/1").as_estimator(), rows, truth))


def test_a_scorer_without_a_label_is_about_the_positive_class(folder):
    result = tabtrial.run(patients(), "outcome", metric=make_scorer(metrics.f1_score), positive="ill", **QUICK)
    assert result.test["f1_score"] == pytest.approx(result.test["f1"])


@pytest.mark.parametrize(("greater_is_better", "winner"), [(False, "logistic"), (True, "decision_tree")])
def test_the_search_follows_the_scorers_direction(greater_is_better, winner):
    rows = patients(task="regression")
    scorer = make_scorer(metrics.mean_absolute_error, greater_is_better=greater_is_better)
    estimator = tabtrial.AutoRegressor(metric=scorer, models="logistic,decision_tree", trials=1, ensembles="none")
    assert estimator.fit(rows.drop(columns="outcome"), rows.outcome).leaderboard_[0]["study"] == winner


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (metrics.f1_score, "must be a scorer"),
        (MEDIAN_ERROR, "cannot score a multiclass target"),
        ("neg_mean_absolute_error", "cannot score a multiclass target"),
        ("no_such_module:f2", "Cannot load the scorer"),
        ("roc_acu", "Did you mean 'roc_auc'"),
    ],
)
def test_a_bad_scorer_is_refused_before_anything_is_stored(folder, metric, message):
    with pytest.raises(tabtrial.InputError, match=message):
        tabtrial.run(patients(task="multiclass"), "outcome", metric=metric, **QUICK)
    assert not Path("mlflow.db").exists()
