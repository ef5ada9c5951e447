"""Fit one peer of the readable forms on one split, and save its test risks. Runs in the peers' own environment."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV

N_ITEMS = 5
# FasterRisk takes indicators. It gets a cut at each twentieth of a number.
CUT_SHARES = np.arange(1, 20) / 20


def inputs(train: pd.DataFrame, both: pd.DataFrame, as_steps: bool) -> tuple[np.ndarray, np.ndarray]:
    """Numbers with blanks filled and marked, and an indicator for each level. Also each input's column."""
    made = []
    for name, cells in both.items():
        if cells.dtype == object:
            made += [(name, cells.fillna("") == level) for level in train[name].fillna("").unique()]
            continue
        made.append((name, cells.isna()))
        filled = cells.fillna(train[name].median())
        if as_steps:
            made += [(name, filled <= cut) for cut in train[name].quantile(CUT_SHARES, interpolation="lower").unique()]
        else:
            made.append((name, filled))
    x = np.column_stack([values for _, values in made]).astype(float)
    varies = x[: len(train)].std(axis=0) > 0
    return x[:, varies], np.array([name for name, _ in made])[varies]


def lasso(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[np.ndarray, int]:
    x, names = inputs(train, pd.concat([train, test]), as_steps=False)
    x = (x - x[: len(y)].mean(axis=0)) / x[: len(y)].std(axis=0)
    model = LogisticRegressionCV(
        Cs=np.logspace(-2.5, 1.5, 20),
        l1_ratios=(1,),
        solver="liblinear",
        # liblinear penalises the intercept too, and this weakens that.
        intercept_scaling=10,
        scoring="neg_log_loss",
        random_state=0,
    ).fit(x[: len(y)], y)
    return model.predict_proba(x[len(y) :])[:, 1], len(set(names[model.coef_[0] != 0]))


def ebm(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[np.ndarray, int]:
    # On one process, so that its CPU time is counted.
    model = ExplainableBoostingClassifier(interactions=0, n_jobs=1).fit(train, y)
    return model.predict_proba(test)[:, 1], train.shape[1]


def fasterrisk(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[np.ndarray, int]:
    x, names = inputs(train, pd.concat([train, test]), as_steps=True)
    optimizer = RiskScoreOptimizer(x[: len(y)], 2.0 * y - 1, k=N_ITEMS)
    optimizer.optimize()
    multiplier, intercept, points = optimizer.get_models(model_index=0)
    return RiskScoreClassifier(multiplier, intercept, points).predict_prob(x[len(y) :]), len(set(names[points != 0]))


def main(system: str, split: Path) -> None:
    train = pd.read_csv(split / "train.csv")
    test = pd.read_csv(split / "test.csv").drop(columns="outcome")
    y = train.pop("outcome").to_numpy()
    started = time.process_time()
    risks, n_columns = {"lasso": lasso, "ebm": ebm, "fasterrisk": fasterrisk}[system](train, y, test)
    result = {"risks": risks.tolist(), "columns": n_columns, "seconds": time.process_time() - started}
    (split / f"{system}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    for folder in sys.argv[2:]:
        main(sys.argv[1], Path(folder))
