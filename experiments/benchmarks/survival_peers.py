"""scikit-survival's risks for the splits of survival.py, which runs this in an environment of its own."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv


def write_risks(split: Path) -> None:
    train = pd.read_csv(split / "train.csv")
    rows = pd.concat([train, pd.read_csv(split / "test.csv")]).drop(columns=["time", "event"])
    horizons = json.loads((split / "horizons.json").read_text())
    x = pd.get_dummies(rows, dtype=float)
    known = x.iloc[: len(train)]
    x = ((x.fillna(known.median()) - known.mean()) / known.std().replace(0, 1)).to_numpy()
    y = Surv.from_arrays(train.event > 0, train.time)
    models = {
        "cox": CoxPHSurvivalAnalysis(alpha=1.0),
        "forest": RandomSurvivalForest(100, min_samples_leaf=15, random_state=0),
        "boosting": GradientBoostingSurvivalAnalysis(random_state=0),
    }
    risks = {}
    for name, model in models.items():
        curves = model.fit(x[: len(train)], y).predict_survival_function(x[len(train) :])
        risks[name] = 1 - np.array([curve(horizons) for curve in curves]).T
    np.savez(split / "peers.npz", **risks)


if __name__ == "__main__":
    write_risks(Path(sys.argv[1]))
