"""`metric=` with a scikit-learn scorer gives the value that scikit-learn gives."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer
from tables import QUICK, QUICK_FLAGS, cli_json, fit, patients, prepare

import tabtrial
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.metrics import choose_metric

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


def metric_on(frame, metric, **options):
    """The metric's value for a model's own training rows, and that model's replies."""
    predictor = fit(frame, **options).predictor
    outcomes = prepare(frame, **options).dataset.outcomes
    scorer = scorer_of(predictor, predictor.read(frame), outcomes)
    return scorer.value(choose_metric(metric, outcomes)), predictor.predict(frame)


@pytest.mark.parametrize(("ill", "well"), [(2, 1), (1, 2), (0, 1), ("ill", "well"), ("yes", "no")])
def test_scikit_learns_metrics_are_about_the_positive_class_whatever_its_label(ill, well):
    frame = patients()
    is_ill = frame.outcome == "ill"
    frame["outcome"] = [ill if each else well for each in is_ill]
    found, replies = metric_on(frame, make_scorer(metrics.fbeta_score, beta=2), positive=ill)
    called = replies.prediction == ill
    assert found == pytest.approx(metrics.fbeta_score(is_ill, called, beta=2))
    found, _ = metric_on(frame, "positive_likelihood_ratio", positive=ill)
    assert found == pytest.approx(metrics.class_likelihood_ratios(is_ill, called)[0])
    found, _ = metric_on(frame, make_scorer(metrics.recall_score, pos_label=well), positive=ill)
    assert found == pytest.approx(metrics.recall_score(~is_ill, ~called))


@pytest.mark.parametrize(("ill", "well"), [("ill", "well"), (1, 0)])
def test_a_hand_written_cost_may_name_the_labels_or_ones_and_zeros(ill, well):
    def cost(truth, called):
        return np.mean(5 * ((truth == ill) & (called == well)) + ((truth == well) & (called == ill)))

    frame = patients()
    found, replies = metric_on(frame, make_scorer(cost, greater_is_better=False), positive="ill")
    wrong = frame.outcome[frame.outcome != replies.prediction]
    assert found == pytest.approx(-np.where(wrong == "ill", 5, 1).sum() / len(frame))


@pytest.mark.parametrize("scorer", [lambda model, X, y: 1.0, lambda model, X, y: X[:, 0].mean()])
def test_a_scorer_that_ignores_the_predictions_or_needs_columns_is_refused(scorer):
    with pytest.raises(tabtrial.InputError, match="cannot score a binary target"):
        prepare(patients(), metric=scorer)


@pytest.mark.parametrize(("ill", "well"), [(1, 2), ("ill", "well")])
def test_an_estimator_gives_a_scorer_the_users_labels(ill, well):
    frame = patients()
    y = np.where(frame.pop("outcome") == "ill", ill, well)
    scorer = make_scorer(metrics.fbeta_score, beta=8, pos_label=ill)
    estimator = tabtrial.AutoClassifier(metric=scorer, models="logistic", trials=1).fit(frame, y)
    assert metrics.recall_score(y, estimator.predict(frame), pos_label=ill) > 0.95


def test_a_scorer_that_fails_on_some_resamples_still_has_an_interval(folder):
    def youden(truth, called):
        hits = int(((truth == 1) & (called == 1)).sum()) / int((truth == 1).sum())
        return hits + np.mean(called[truth == 0] == 0) - 1

    frame = patients(200)
    frame["outcome"] = (frame.marker > frame.marker.quantile(0.93)).astype(int)
    result = tabtrial.run(frame, "outcome", metric=make_scorer(youden), **QUICK)
    low, high = result.intervals["youden"]
    assert low <= result.test["youden"] <= high


def test_a_trial_without_a_value_cannot_win(folder):
    frame = patients(task="regression")
    # Just below zero, so that a linear model's predictions have no floor.
    frame["outcome"] = (frame.outcome - 52).clip(lower=-0.5)
    options = QUICK | {"metric": "neg_mean_squared_log_error"}
    with pytest.raises(tabtrial.InputError, match="no finite value, on the predictions of every trial"):
        tabtrial.run(frame, "outcome", **options)
    with pytest.raises(tabtrial.InputError, match="no finite value"):
        tabtrial.compare(frame, "outcome", models="logistic", trials=1, jobs=1, metric=options["metric"], quiet=True)
    result = tabtrial.run(frame, "outcome", **options | {"models": "logistic,extra_trees"})
    assert result.best.startswith("extra_trees")


def test_a_resumed_search_knows_its_scorer_by_its_code(folder):
    def right(scale):
        return make_scorer(lambda truth, called: scale * np.mean(truth == called))

    tabtrial.run(patients(), "outcome", metric=right(1), **QUICK)
    assert tabtrial.run(patients(), "outcome", metric=right(1), resume=True, **QUICK).version == 1
    with pytest.raises(tabtrial.InputError, match="Cannot resume: --metric"):
        tabtrial.run(patients(), "outcome", metric=right(-1), resume=True, **QUICK)
