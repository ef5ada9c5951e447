"""The search as an estimator, and a loaded model as one. scikit-learn's own checks are run with the methods'."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.neighbors import KNeighborsClassifier
from tables import QUICK, patients

import tabtrial

SMALL = {"trials": 1, "models": "logistic", "ensembles": "none", "folds": 3}
ESTIMATORS = [(tabtrial.AutoClassifier, "binary"), (tabtrial.AutoRegressor, "regression")]


@pytest.mark.parametrize(
    ("task", "columns"),
    [
        # For two classes, scikit-learn follows the last.
        ("binary", ["probability_well"]),
        ("multiclass", ["probability_mild", "probability_moderate", "probability_severe"]),
        ("regression", ["prediction"]),
    ],
)
def test_scikit_learn_inspects_a_loaded_model(folder, task, columns):
    model = tabtrial.load(tabtrial.run(patients(400, task), "outcome", **QUICK).model_uri)
    estimator = model.as_estimator()
    rows = patients(200, task, seed=1).astype({"age": float, "ward": "category"})
    truth = rows.pop("outcome")
    assert estimator.predict(rows).tolist() == model.predict(rows).prediction.tolist()

    found = permutation_importance(estimator, rows, truth, n_repeats=3, random_state=0)
    importance = pd.Series(found.importances_mean, rows.columns)
    assert importance[["age", "marker", "ward"]].min() > importance["dose"]

    for name in ("age", "ward"):
        found = partial_dependence(estimator, rows, [name], categorical_features=["ward"], grid_resolution=4)
        by_hand = [model.predict(rows.assign(**{name: value}))[columns].mean() for value in found["grid_values"][0]]
        np.testing.assert_allclose(found["average"], np.transpose(by_hand), rtol=1e-6)


def visits():
    """Each row's patient, and traits that tell the patients apart. They vary, since copies stay together anyway."""
    random = np.random.default_rng(0)
    patient = np.arange(600) // 6
    traits = random.normal(size=(100, 4))[patient] + random.normal(0, 0.02, (600, 4))
    return patient, pd.DataFrame(traits, columns=list("abcd"))


def test_groups_keep_a_patient_on_one_side_for_a_number():
    patient, traits = visits()
    outcome = np.random.default_rng(1).normal(size=100)[patient]
    estimator = tabtrial.AutoRegressor(**SMALL | {"models": "extra_trees", "metric": "r2"})
    assert estimator.fit(traits, outcome).leaderboard_[0]["cv"] > 0.5
    assert estimator.fit(traits, outcome, groups=patient).leaderboard_[0]["cv"] < 0.1


@pytest.mark.parametrize("as_given", [np.asarray, list, lambda codes: pd.Series(codes, codes).map("p{}".format)])
def test_groups_keep_a_patient_on_one_side_for_classes(as_given):
    patient, traits = visits()
    outcome = np.random.default_rng(1).integers(2, size=100)[patient]
    estimator = tabtrial.AutoClassifier(**SMALL | {"models": "extra_trees", "metric": "roc_auc"})
    assert estimator.fit(traits, outcome).leaderboard_[0]["cv"] > 0.95
    assert estimator.fit(traits, outcome, groups=as_given(patient)).leaderboard_[0]["cv"] < 0.7
    assert estimator.predictor_.schema.names == tuple("abcd")


@pytest.mark.parametrize(("kind", "task"), ESTIMATORS)
def test_groups_of_another_length_are_refused(kind, task):
    rows = patients(60, task)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        kind(**SMALL).fit(rows[["age"]], rows.outcome, groups=np.arange(59))


@pytest.mark.parametrize(("kind", "task"), ESTIMATORS)
def test_a_recoded_category_is_refused_as_by_the_predictor(kind, task):
    rows = patients(task=task)
    truth = rows.pop("outcome")
    estimator = kind(**SMALL).fit(rows, truth)
    recoded = rows.assign(ward=rows.ward.map({"east": "E", "west": "W", "north": "N", "None": "X"}))
    for model in (estimator.predictor_, estimator, estimator.predictor_.as_estimator()):
        with pytest.raises(tabtrial.InputError, match="'ward' seems to be recoded"):
            model.predict(recoded)
    with pytest.warns(tabtrial.InputWarning, match="'ward'.*new or rare"):
        estimator.predict(rows.replace({"ward": {"east": "annex"}}))


def test_groups_keep_gbwoem_from_trusting_a_model_that_knows_patients_by_heart():
    patient, traits = visits()
    outcome = np.random.default_rng(1).integers(2, size=100)[patient]
    members = [("memory", KNeighborsClassifier(1)), ("prior", DummyClassifier())]
    estimator = tabtrial.GBWOEMClassifier(members, random_state=0)
    assert estimator.fit(traits, outcome).weights_[0] > 0.8
    assert estimator.fit(traits, outcome, groups=patient).weights_[0] < 0.3


def test_an_estimator_keeps_a_direction_that_the_data_contradicts():
    frame = patients(task="regression")
    columns = frame[["age", "marker"]]
    estimator = tabtrial.AutoRegressor(trials=1, models="lightgbm", monotone={"age": "-"}).fit(columns, frame.outcome)
    assert (estimator.predict(columns.assign(age=85)) <= estimator.predict(columns.assign(age=25))).all()
