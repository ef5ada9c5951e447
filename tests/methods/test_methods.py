import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from scipy.optimize import minimize
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import QUICK, cli, cli_json, fit, patients, prepare

import tabtrial
from tabtrial.data.builtin import CATTLE_COUNTS, CATTLE_OUTCOMES, ecapraf_simulation, synthetic_cattle
from tabtrial.methods.descent import descend, onto_simplex
from tabtrial.methods.ecapraf import gap_cluster_count
from tabtrial.methods.shrinkage import group_lasso_path
from tabtrial.predictor.target import Target
from tabtrial.tasks import task_of
from tabtrial.tasks.outcomes import Outcomes

SMALL = {"trials": 1, "models": ["logistic"], "folds": 2}


@parametrize_with_checks(
    [
        tabtrial.GBWOEMClassifier([("lr", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=3))], cv=2),
        tabtrial.ECAPRAFRegressor(n_estimators=12, n_clusters=2, max_features=1.0),
        tabtrial.AutoClassifier(**SMALL),
        tabtrial.AutoRegressor(**SMALL),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a row that stands for three is not three rows' evidence"
        for kind in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_auto_classifier_takes_a_messy_frame():
    train = patients()
    new = patients(seed=1)
    model = tabtrial.AutoClassifier(**SMALL).fit(train.drop(columns="outcome"), train.outcome)
    assert model.score(new.drop(columns="outcome"), new.outcome) > 0.75


@pytest.mark.parametrize("container", ["array", "sparse", "pandas", "polars", "arrow"])
def test_estimators_keep_columns_that_look_like_identifiers(container):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.arange(120), "order": random.permutation(120), "cow": np.arange(120) % 8})
    y = frame.day + frame.order + 15 * frame.cow
    makers = {"array": np.asarray, "sparse": csr_array, "pandas": pd.DataFrame, "arrow": pa.table}
    x = makers[container](frame) if container in makers else pytest.importorskip("polars").from_pandas(frame)
    model = tabtrial.AutoRegressor(**SMALL).fit(x, y)
    assert model.ignored_ == {}
    assert model.score(x, y) > 0.99


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=6))
def test_projection_is_the_nearest_point_of_the_simplex(point):
    point = np.array(point)
    nearest = onto_simplex(point)
    assert nearest.min() >= 0
    assert nearest.sum() == pytest.approx(1)
    assert ((np.eye(len(point)) - nearest) @ (point - nearest)).max() < 1e-8


@pytest.mark.parametrize("init", ["uniform", "random"])
@pytest.mark.parametrize("gradient", ["squared_error", "cross_entropy"])
def test_descent_finds_the_weights_that_scipy_does(init, gradient):
    random = np.random.default_rng(0)
    risks = random.uniform(0.02, 0.98, (3, 20_000))
    y = (random.random(20_000) < [0.7, 0.3, 0] @ risks).astype(int)
    outputs = np.stack([1 - risks, risks], axis=1)
    outcomes = Outcomes.of(task_of(Target("y", "binary", [0, 1])), y)
    weights, path = descend(
        outputs, outcomes, init=init, gradient=gradient, rate=0.5, patience=50, max_iter=400, seed=0
    )
    constraint = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(
        lambda w: outcomes.mean_loss(np.tensordot(w, outputs, 1)),
        path[0],
        bounds=[(0, 1)] * 3,
        constraints=constraint,
    )
    np.testing.assert_allclose(weights, best.x, atol=0.03)
    np.testing.assert_allclose(path.sum(axis=1), 1)


def test_group_lasso_with_groups_of_one_is_the_lasso_and_drops_whole_groups():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 10))
    y = x[:, :3] @ [2, -1, 0.5] + random.normal(size=200)
    single = group_lasso_path(x, y, np.arange(10), np.array([0.1]), False)[:, 0]
    np.testing.assert_allclose(single, Lasso(0.1, fit_intercept=False, tol=1e-9).fit(x, y).coef_, atol=1e-3)
    assert (group_lasso_path(x, y, np.arange(10) // 5, np.array([0.3]), False)[:, 0] != 0).tolist() == [True] * 5 + [
        False
    ] * 5


def test_gap_statistic_counts_clusters():
    assert gap_cluster_count(make_blobs(300, centers=[[0, 0], [12, 0], [30, 0]], random_state=0)[0], 0) == 3
    assert gap_cluster_count(np.random.default_rng(0).random((300, 2)), 0) == 1


@pytest.mark.parametrize("penalty", ["elastic_net", "lasso", "group_lasso"])
def test_ecapraf_beats_its_forest_with_fewer_trees(penalty):
    train = ecapraf_simulation(0)
    new = ecapraf_simulation(1)
    plain, shrunk = (
        tabtrial.ECAPRAFRegressor(200, 2, each).fit(train.iloc[:, :4], train.y) for each in ("none", penalty)
    )
    assert 1 - shrunk.score(new.iloc[:, :4], new.y) < 0.85 * (1 - plain.score(new.iloc[:, :4], new.y))
    assert shrunk.n_trees_ < plain.n_trees_ == 200


def test_ecapraf_saves_only_the_kept_trees():
    model = fit(patients(task="regression"), models="ecapraf", params={"ecapraf.n_estimators": 100})
    saved = np.mean([len(part.trees.trees) for part in model.predictor.ensemble.members[0].parts])
    assert saved == model.winner.record.metrics["n_trees"] < 100
    assert model.winner.record.metrics["weighted_mse"] == pytest.approx(model.winner.record.metrics["cv_mse"], rel=0.01)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("method", ["blend", "gbwoem", "voting", "stacking"])
def test_ensembles_predict_well(method, task):
    model = fit(
        patients(task=task), models="logistic,decision_tree,knn", ensembles=method, winner=method, ensemble_trials=4
    )
    new = patients(500, task, seed=1)
    y = np.searchsorted(model.predictor.target.classes, new.outcome) if task != "regression" else new.outcome.to_numpy()
    outcomes = Outcomes.of(task_of(model.predictor.target), y)
    loss = outcomes.mean_loss(model.predictor.outputs(model.predictor.schema.read(new)))
    constant_loss = outcomes.mean_loss(np.tile(model.baselines.constant[:, None], len(new)))
    assert [record.state for record in model.winner.studies[method]] == ["complete"] * 4
    assert loss < 0.8 * constant_loss


def test_gbwoem_tries_every_subset_from_both_starts_and_is_served(folder):
    assert [f.name for f in prepare(patients(), models=None, ensembles="gbwoem").plan.families if f.embeds_rows] == [
        "knn"
    ]
    options = QUICK | {"models": None, "ensembles": "gbwoem", "ensemble_trials": 52, "winner": "gbwoem"}
    assert tabtrial.run(patients(150), "outcome", **options).promoted
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs(["1"], "tags.`tabtrial.kind` = 'trial'")
    trials = [run for run in runs if run.data.tags["tabtrial.trial"].startswith("gbwoem")]
    assert len({(run.data.params["subset"], run.data.params["init"]) for run in trials}) == 26 * 2
    assert {"weights.json", "weights_path.json", "roc.svg"} <= {
        item.path for item in client.list_artifacts(trials[0].info.run_id)
    }


def test_synthetic_cattle_has_the_published_counts():
    cattle = synthetic_cattle()
    assert cattle.outcome.value_counts().tolist() == [647, 333, 61]
    for column, levels in CATTLE_COUNTS.items():
        counts = pd.crosstab(cattle[column], cattle.outcome)[list(CATTLE_OUTCOMES)]
        assert {level: tuple(row) for level, row in counts.iterrows()} == levels


def test_compare(folder):
    options = [
        "--models",
        "logistic,decision_tree",
        "--resampling",
        "none,smote",
        "--trials",
        3,
        "--outer-folds",
        3,
        "--repeats",
        1,
    ]
    found = cli_json("compare", "builtin:synthetic_cattle", "--target", "outcome", *options)
    assert (len(found["results"]), len(found["tests"])) == (8, 6)
    assert found["results"][0]["model"] == "logistic"
    assert set(found["results"][0]["classes"]) == set(CATTLE_OUTCOMES)
    assert all(row["peak_memory_mb"] > 50 and row["seconds"] > 0 for row in found["results"])
    assert all(test["p"] <= test["p_holm"] <= 1 for test in found["tests"])
    assert "<svg" in (folder / found["report"]).read_text()


def test_features_finds_the_columns_that_matter(folder):
    patients(500).to_csv("t.csv", index=False)
    found = tabtrial.features("t.csv", "outcome", repeats=1, quiet=True)
    about = found["models"]["logistic"]
    assert set(about["subset"][:2]) == {"age", "marker"}
    assert "dose" not in about["subset"]
    age = next(row for row in found["odds_ratios"] if (row["term"], row["model"]) == ("age", "multivariable"))
    assert age["estimate"] == pytest.approx(np.exp(1 / 15 / 0.7), abs=0.03)
    assert "Odds ratio" in cli("features", "t.csv", "--target", "outcome", "--repeats", 1, "--outer-folds", 2).stdout
