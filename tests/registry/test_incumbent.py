"""A champion that another tool made is compared, evaluated, forced and returned to."""

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import xgboost
from mlflow.models import infer_signature
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import QUICK, patients

import tabtrial
from tabtrial.tracking.store import Store

OLD = patients(400, seed=5)
LATER = patients(300, seed=6)
IS_WELL = (OLD.outcome == "well").astype(int)


class Rule(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return np.where(model_input["age"] > 65, "ill", "well")


def register(folder, flavour, **arguments):
    client = Store(create=True).client
    if not client.search_registered_models():
        client.create_registered_model("table")
    path = folder / f"model-{len(client.search_model_versions())}"
    flavour.save_model(path=str(path), pip_requirements=[], **arguments)
    number = client.create_model_version("table", str(path)).version
    client.set_registered_model_alias("table", "champion", number)


def test_each_flavour_is_scored_as_its_own_library_would(folder):
    LATER.to_csv("later.csv", index=False)
    numbers = ["age", "marker"]
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), ("passthrough", ["age", "smoker"]))
    columns = ["age", "ward", "smoker"]
    pipeline = make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(OLD[columns], OLD.outcome)
    trees = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(OLD[numbers], IS_WELL)
    levels = {"ward": "category"}
    ill = lightgbm.Dataset(OLD[columns].astype(levels), 1 - IS_WELL)
    booster = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, ill, 5)
    pickled = {"serialization_format": "cloudpickle", "signature": infer_signature(OLD[columns])}
    flavours = [
        (mlflow.sklearn, {"sk_model": pipeline, **pickled}, pipeline.predict_proba(LATER[columns])[:, 1]),
        (mlflow.xgboost, {"xgb_model": trees}, trees.predict_proba(LATER[numbers])[:, 1]),
        (mlflow.lightgbm, {"lgb_model": booster}, 1 - booster.predict(LATER[columns].astype(levels))),
    ]
    for flavour, arguments, of_well in flavours:
        register(folder, flavour, **arguments)
        found = tabtrial.evaluate("table", "later.csv", target="outcome")
        assert found["test"]["log_loss"] == pytest.approx(log_loss(LATER.outcome, of_well), rel=1e-5)
        assert not found["left_out"]["checked"]
        assert "may have been trained on these rows" in " ".join(found["cautions"])

    register(folder, mlflow.pyfunc, python_model=Rule())
    found = tabtrial.evaluate("table", "later.csv")
    calls = Rule().predict(None, LATER)
    assert found["test"]["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(LATER.outcome, calls))
    assert not {"log_loss", "roc_auc"} & found["test"].keys()
    assert "gain in balanced_accuracy" in tabtrial.run(LATER, "outcome", **QUICK).reason


def test_an_incumbent_is_replaced_only_with_consent_and_can_return(folder):
    frame = patients(400, "regression")
    line = LinearRegression().fit(frame[["age"]], frame.outcome)
    register(folder, mlflow.sklearn, sk_model=line)
    with pytest.raises(tabtrial.InputError, match="with --target"):
        tabtrial.evaluate("table", frame)
    found = tabtrial.evaluate("table", frame, target="outcome")
    assert found["test"]["r2"] == pytest.approx(line.score(frame[["age"]], frame.outcome))
    assert found["coverage"] is None
    with pytest.raises(tabtrial.InputError, match="lacks the column 'age'"):
        tabtrial.evaluate("table", pd.DataFrame(frame).drop(columns="age"))

    result = tabtrial.run(frame, "outcome", **QUICK)
    assert not result.promoted
    for part in ("it beats the champion", "may have been trained on them", "--allow-breaking would"):
        assert part in result.reason
    assert tabtrial.promote("table", 2, allow_breaking=True)["promoted"]
    assert tabtrial.rollback("table")["version"] == 1
    assert not tabtrial.run(frame, "outcome", drop="age,marker", allow_breaking=True, **QUICK).promoted
    tabtrial.promote("table", 2, force=True)
    assert not tabtrial.promote("table", 1, data=frame)["promoted"]
    assert tabtrial.promote("table", 1, force=True)["promoted"]
