"""Save small models of every member kind, from synthetic data. Run once for each new format version.

Name some of them to save only those.
"""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import fit, patients

import tabtrial
from tabtrial.predictor import storage
from tabtrial.predictor.ensemble import Ensemble

SMALL = {
    "adaboost.n_estimators": 5,
    "ecapraf.n_estimators": 10,
    "ecapraf.n_clusters": 2,
    "catboost.depth": 3,
    "cnn.filters": 2,
    "lightgbm.pairs": 6,
    "mlp.activation": "silu",
    "mlp.width": 4,
    "extra_trees.n_estimators": 3,
}
BY_NAME = make_pipeline(make_column_transformer((OneHotEncoder(), ["ward"]), ("passthrough", ["age"])), Ridge())
OWN = [tabtrial.custom_family("own", Ridge()), tabtrial.custom_family("by_name", BY_NAME, raw=True)]
MEMBERS = {
    "classifier": ("multiclass", ["lightgbm", "catboost", "logistic", "cnn", "svm", "knn", "mlp"]),
    "regressor": ("regression", ["adaboost", "ecapraf", "random_features", *OWN]),
    "survival": ("survival", ["cox", "aft", "lightgbm", "extra_trees"]),
}

# Between them these have every kind of term and of response.
READABLE = {
    "equation": ("regression", {"readable": "equation"}),
    "log_equation": ("regression", {"readable": "equation", "trials": 2}),
    "points": ("survival", {"readable": "points"}),
    "curves": ("multiclass", {"readable": "curves"}),
}


def readable(name):
    task, options = READABLE[name]
    frame = patients(400, task)
    if name == "log_equation":
        frame["outcome"] = np.exp(frame.outcome / 10)
    return task, fit(frame, models=(), folds=2, **options).predictor


def ensemble(name):
    task, families = MEMBERS[name]
    frame = patients(90, task).assign(seen=[f"2020-01-{day % 28 + 1:02}" for day in range(90)])
    members = []
    for family in families:
        params = {key: value for key, value in SMALL.items() if key.startswith(f"{family}.")}
        if task == "survival":
            params.pop("lightgbm.pairs", None)
        predictor = fit(frame, models=[family], folds=2, params=params).predictor
        members += predictor.ensemble.members
    return task, dataclasses.replace(predictor, ensemble=Ensemble(members, np.full(len(members), 1 / len(members))))


for name in sys.argv[1:] or [*MEMBERS, *READABLE]:
    task, predictor = readable(name) if name in READABLE else ensemble(name)
    folder = Path(__file__).parent / "saved_models" / f"format-{storage.FORMAT_VERSION}" / name
    storage.save(predictor, folder)
    rows = json.loads(patients(8, task, seed=1).assign(seen="2021-06-01").to_json(orient="records"))
    numbers = predictor.predict(rows).iloc[:, 1:].to_numpy().tolist()
    (folder / "expected.json").write_text(json.dumps({"rows": rows, "numbers": numbers}))
