import importlib.util
import pkgutil

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from tables import fit, patients, prepare

import tabtrial
from tabtrial.families import FAMILIES, find_family
from tabtrial.predictor import storage
from tabtrial.search.worker import SEARCH_PARAMS, FoldJob, fold_rows
from tabtrial.tasks import TASKS

CASES = [(name, task) for name, family in FAMILIES.items() for task in family.tasks]


def require(name):
    if extra := FAMILIES[name].extra:
        pytest.importorskip(extra[1])


def awkward(task):
    frame = patients(240, task)
    random = np.random.default_rng(1)
    return frame.assign(
        stamp=1.7e9 + random.integers(0, 50, len(frame)),
        huge=frame.age * 1e200 + random.random(len(frame)) * 1e202,
        tiny=random.random(len(frame)) * 1e-60,
        clinic=random.integers(0, 40, len(frame)).astype(str).astype(object) + "c",
    )


@pytest.mark.parametrize(("name", "task"), CASES)
def test_exported_part_equals_its_library(name, task):
    require(name)
    prepared = prepare(awkward(task), models=name)
    family = FAMILIES[name]
    for start in prepared.plan.starts(family):
        rows, _ = fold_rows(prepared.dataset, FoldJob(family, start.params, (0,), 0, 1000), 0)
        fitted = family.fit({key: value for key, value in start.params.items() if key not in SEARCH_PARAMS}, rows)
        features = prepared.dataset.x[prepared.dataset.folds[0][1]].copy()
        features[::5, 0] = np.nan
        features[1::7, 1] = 1e15
        features[2::9, 2] = -1e15
        features[3::4, 3] = np.nan
        x = prepared.dataset.view(start.params["view"], 0).apply(features)
        expected = np.reshape(fitted.library_scores(x), (len(x), -1)).T
        block = np.array(x.T, order="C")
        # XGBoost sums in float32, so its own scores are good only to a few millionths.
        tolerance = 4e-6 if name == "xgboost" else 1e-6
        np.testing.assert_allclose(fitted.part.scores(block), expected, rtol=tolerance, atol=tolerance)
        np.testing.assert_allclose(
            fitted.part.scores(block[:, :3].copy()), fitted.part.scores(block)[:, :3], atol=1e-12
        )


@pytest.mark.parametrize(
    ("name", "task"), [case for case in CASES if case[1] != "multiclass" and FAMILIES[case[0]].takes_weights]
)
def test_a_family_that_takes_weights_heeds_them(name, task):
    require(name)
    prepared = prepare(patients(200, task), models=name)
    family = FAMILIES[name]
    params = prepared.plan.default(family)
    rows, _ = fold_rows(prepared.dataset, FoldJob(family, params, (0,), 0, 1000), 0)
    means = []
    for weight in (0.1, 10.0):
        rows.weights = np.where(rows.y.real > rows.y.real.mean(), weight, 1.0)
        part = family.fit({key: value for key, value in params.items() if key not in SEARCH_PARAMS}, rows).part
        means.append(part.scores(np.array(rows.x_valid.T, order="C"))[-1].mean())
    assert means[0] != means[1]


@pytest.mark.parametrize(("name", "task"), CASES)
def test_family_learns_repeats_and_survives_saving(name, task, tmp_path):
    require(name)
    train = patients(200, task)
    new = patients(300, task, seed=5)
    new.loc[:20, "ward"] = "unseen"
    new.loc[10:30, "age"] = np.nan
    predictor = fit(train, models=name).predictor
    predicted = predictor.predict(new)
    if task == "regression":
        assert ((predicted.prediction - new.outcome) ** 2).mean() < 0.8 * new.outcome.var()
    elif task == "survival":
        assert predicted.prediction[new.has_ended].corr(new.outcome, method="spearman") < -0.4
        assert (np.diff(predicted.iloc[:, 1:]) >= 0).all()
    else:
        assert (predicted.prediction == new.outcome).mean() > new.outcome.value_counts(normalize=True).max()
        np.testing.assert_allclose(predicted.iloc[:, 1:].sum(axis=1), 1)
    storage.save(predictor, tmp_path)
    assert storage.load(tmp_path).predict(new).equals(predicted)
    assert fit(train, models=name).predictor.predict(new).equals(predicted)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_fits_exactly_the_tasks_that_it_declares(name, task):
    require(name)
    frame = patients(60, task)
    if task in FAMILIES[name].tasks:
        (trial,) = fit(frame, models=name, folds=2).winner.studies[name]
        assert trial.state == "complete"
    else:
        with pytest.raises(tabtrial.InputError, match=f"'{name}' cannot fit a {task} target"):
            fit(frame, models=name)


@pytest.mark.parametrize(("estimator", "tasks"), [(GaussianNB(), ("binary", "multiclass")), (Ridge(), ("regression",))])
def test_own_estimator_declares_the_tasks_of_its_kind(estimator, tasks):
    assert tabtrial.custom_family("own", estimator).tasks == tasks


def test_every_file_beside_the_base_is_a_listed_family():
    files = {module.name for module in pkgutil.iter_modules(tabtrial.families.__path__)}
    assert files - {"base", "custom", "support"} == {family.name for family in FAMILIES.values()}


@pytest.mark.parametrize("name", [name for name in FAMILIES if "multiclass" in FAMILIES[name].tasks])
def test_thirty_rows_with_tiny_classes_and_a_nearly_empty_column(name):
    require(name)
    frame = patients(30).assign(sparse=[1.5, 2.5] + [np.nan] * 28)
    frame.loc[0, "outcome"] = "one"
    frame.loc[1:2, "outcome"] = "two"
    model = fit(frame, models=name, trials=2, folds=5)
    assert [record.cause for record in model.winner.studies[name] if record.state == "failed"] == []
    assert model.predictor.target.classes == ["ill", "one", "two", "well"]
    np.testing.assert_allclose(model.predictor.predict(frame).iloc[:, 1:].sum(axis=1), 1)


def test_own_estimator_is_tuned_and_saved(tmp_path):
    family = tabtrial.custom_family("bayes", GaussianNB(), {"var_smoothing": (1e-9, 1.0, "log")})
    model = fit(patients(), models=[family], trials=3)
    assert len({record.params["var_smoothing"] for record in model.winner.studies["bayes"]}) == 3
    storage.save(model.predictor, tmp_path)
    assert storage.load(tmp_path).predict(patients()).equals(model.predictor.predict(patients()))


def test_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(tabtrial.InputError, match=r"pip install '\.\[cnn\]'"):
        find_family("cnn")


@pytest.mark.parametrize("name", ["decision_tree", "random_forest", "extra_trees"])
def test_no_leaf_holds_one_rows_outcome(name):
    frame = patients(task="regression")
    frame.loc[0, "outcome"] = 9000.0
    model = fit(frame, models=name, trials=6)
    assert min(record.params["min_samples_leaf"] for record in model.winner.studies[name]) >= 3
    assert model.predictor.predict(frame).prediction.max() < 4500


def test_default_families_store_no_training_rows():
    families = prepare(patients(), models=None, ensembles="blend").plan.families
    assert len(families) >= 8
    assert not [family.name for family in families if family.embeds_rows]
