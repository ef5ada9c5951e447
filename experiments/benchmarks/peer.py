"""Fit AutoGluon on one split and save its test predictions. Runs in its own environment."""

import json
import sys
import time
from pathlib import Path

import pandas as pd


def fit_autogluon(train: pd.DataFrame, test: pd.DataFrame, table: dict, seconds: int, out: Path):
    from autogluon.tabular import TabularPredictor

    regression = table["task"] == "regression"
    predictor = TabularPredictor(
        label=table["target"],
        problem_type=table["task"],
        eval_metric="root_mean_squared_error" if regression else "log_loss",
        path=str(out / "model"),
    ).fit(train, presets="best_quality", time_limit=seconds, num_cpus=1)
    return predictor.predict(test).to_frame("prediction") if regression else predictor.predict_proba(test)


def main(split: Path, seconds: int, out: Path) -> None:
    table = json.loads((split / "table.json").read_text())
    train = pd.read_csv(split / "train.csv")
    test = pd.read_csv(split / "test.csv").drop(columns=table["target"])
    started = time.perf_counter()
    predictions = fit_autogluon(train, test, table, seconds, out)
    if table["task"] != "regression":
        predictions = predictions.add_prefix("probability_")
    predictions.to_csv(out / "predictions.csv", index=False)
    (out / "seconds.txt").write_text(f"{time.perf_counter() - started:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
