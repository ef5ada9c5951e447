"""`custom_family(..., raw=True)`, on synthetic tables."""

import importlib

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from tables import QUICK, fit, patients, prepare

import tabtrial
from tabtrial.families.base import Family
from tabtrial.predictor import storage
from tabtrial.predictor.framing import frame_of
from tabtrial.predictor.parts import LEAST_USER_COST
from tabtrial.search.worker import FoldJob, run_job
from tabtrial.training.own_pipelines import rehearse

pytestmark = pytest.mark.filterwarnings("ignore::tabtrial.InputWarning")


def pipeline(model, *more):
    columns = make_column_transformer(
        (OneHotEncoder(), ["ward"]),
        (StandardScaler(), ["age", "marker", "smoker"]),
        (SimpleImputer(), ["dose"]),
        *more,
    )
    return make_pipeline(columns, model)


def own(*more):
    space = {"logisticregression__C": (0.01, 10.0, "log")}
    return tabtrial.custom_family("own", pipeline(LogisticRegression(), *more), space, raw=True)


def clinic():
    frame = patients()
    random = np.random.default_rng(1)
    frame["ward"] = frame.ward.str.title().mask(frame.index == 0, "Isolation").mask(frame.index % 20 == 1)
    return frame.assign(
        seen=pd.Timestamp("2021-03-01") + pd.to_timedelta(random.integers(0, 10**8, len(frame)), "s"),
        serum=1.7e9 + random.integers(0, 50, len(frame)),
        village=[f"Hamlet{number}" for number in random.integers(0, 40, len(frame))],
        notes=[" ".join(random.choice(["cough", "fever", "rash", "limp", "pain", "weak"], 7)) for _ in frame.index],
    )


def test_the_frame_holds_the_users_own_values_but_names_nobody():
    frame = clinic()
    dataset = prepare(frame, models=[own()]).dataset
    given = frame_of(dataset.named_columns, dataset.x.T)
    assert list(given) == list(frame.drop(columns="outcome"))
    for name in ("age", "marker", "dose", "smoker", "serum", "seen"):
        np.testing.assert_array_equal(given[name], frame[name])
    assert given.ward.equals(frame.ward.replace("Isolation", "(rare)"))
    assert given.village.str.fullmatch(r"level\d+|\(rare\)").all()
    assert given.notes.str.fullmatch(r"word\d( word\d)*").all()


def test_it_is_tuned_blended_explained_and_saved(tmp_path):
    frame = clinic()
    family = own((OneHotEncoder(), ["village"]), (CountVectorizer(), "notes"))
    model = fit(frame, models=[family, "logistic"], trials=2, ensembles="voting", winner="voting", folds=2)
    assert len({record.params["logisticregression__C"] for record in model.winner.studies["own"]}) == 2
    assert set(model.winner.families) == {"own", "logistic"}

    # Neither the encoder nor the model would take these by itself.
    frame.loc[:3, ["ward", "age", "village"]] = ["Annex", np.nan, "Elsewhere"]
    predicted = model.predictor.predict(frame)
    assert (predicted.prediction == frame.outcome).mean() > 0.75
    np.testing.assert_allclose(model.predictor.explain(frame.head(2)).sum(axis=1), predicted.probability_ill[:2])
    storage.save(model.predictor, tmp_path)
    assert storage.load(tmp_path).predict(frame).equals(predicted)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert not [word for word in (b"isolation", b"hamlet", b"cough") if word in stored]


def test_a_regressor_equals_the_same_pipeline_fitted_by_hand():
    frame = patients(task="regression")
    steps = pipeline(PoissonRegressor())
    options = {"models": [tabtrial.custom_family("own", steps, raw=True)], "folds": 2}
    folds = prepare(frame, **options).dataset.folds
    by_hand = [steps.fit(frame.iloc[train], frame.outcome.iloc[train]).predict(frame) for train, _ in folds]
    predicted = fit(frame, **options).predictor.predict(frame)
    np.testing.assert_allclose(predicted.prediction, np.mean(by_hand, axis=0), rtol=1e-6)


def slowly(x):
    sum(range(3000 * len(x)))
    return x


def test_a_slow_estimator_is_measured_as_slow():
    def cost(estimator):
        family = tabtrial.custom_family("own", estimator)
        return fit(patients(80), models=[family], folds=2).predictor.ensemble.members[0].parts[0].cost()

    assert cost(make_pipeline(FunctionTransformer(slowly), GaussianNB())) > cost(GaussianNB()) >= LEAST_USER_COST


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((FunctionTransformer(lambda x: x + 1), ["age"]), "<lambda>' cannot be stored"),
        ((StandardScaler(), ["height"]), "'height'.* given the columns 'age', 'marker'"),
        ((OneHotEncoder(), ["stage"]), "name that column in --categories"),
    ],
)
def test_what_could_not_be_served_is_refused_before_the_search(step, message, folder):
    frame = patients().assign(stage=np.arange(300) % 4)
    with pytest.raises(tabtrial.InputError, match=message):
        tabtrial.run(frame, "outcome", **QUICK | {"models": [own(step)]})
    assert not (folder / ".tabtrial").exists() or not list((folder / ".tabtrial").rglob("manifest.json"))


def test_code_that_a_server_could_not_import_is_refused(tmp_path, monkeypatch):
    (tmp_path / "my_steps.py").write_text("def doubled(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    step = FunctionTransformer(importlib.import_module("my_steps").doubled)
    prepared = prepare(patients(), models=[own((step, ["age"]))])
    with pytest.raises(tabtrial.InputError, match=r"cannot import 'my_steps\.doubled'"):
        rehearse(prepared.schema, prepared.dataset, prepared.plan)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    rehearse(prepared.schema, prepared.dataset, prepared.plan)


def test_it_is_refitted_registered_and_loaded_by_mlflow(folder):
    frame = clinic()
    # Promotion needs the same predictions from a fresh process.
    assert tabtrial.run(frame, "outcome", name="own", **QUICK | {"models": [own()], "time": "seen"}).promoted
    uri = "models:/own@champion"
    assert mlflow.pyfunc.load_model(uri).predict(frame).equals(tabtrial.load("own").predict(frame))
    (requirements,) = folder.rglob("requirements.txt")
    assert {"skops", "scikit-learn"} <= {line.partition("==")[0] for line in requirements.read_text().split()}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Found unknown categories ['O'Neil', 987] in column 0", "Found unknown categories … in column 0"),
        ('could not convert string to float: "O\'Neil"', "could not convert string to float: …"),
        ("'ward' doesn't hold 'Mr Smith", "'ward' doesn't hold …"),
    ],
)
def test_a_pipelines_failure_quotes_no_cell(message, cause):
    def fail(params, rows):
        raise ValueError(message)

    family = Family("mine", fail, lambda shape: {}, lambda shape: [], is_raw=True)
    job = FoldJob(family, {"view": "raw"}, (0,), seed=0, most_rows=100)
    assert run_job(prepare(patients(100)).dataset, job) == f"ValueError: {cause}"
