"""The papers' studies over five splits each, as the tables of docs/papers.md. Nothing is tracked."""

import argparse
import dataclasses
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tabtrial import ECAPRAFRegressor
from tabtrial.config import RunConfig
from tabtrial.data.builtin import ecapraf_simulation
from tabtrial.data.encoding import table_values
from tabtrial.data.table import load_table
from tabtrial.evaluation.predictions import scorer_of
from tabtrial.evaluation.splits import Splitter
from tabtrial.evaluation.statistics import fold_estimate
from tabtrial.locations import expand_toml
from tabtrial.metrics import METRICS
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.search.worker import SEARCH_PARAMS
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

N_SPLITS = 5
BOOSTED = ("adaboost", "catboost", "gradient_boosting", "lightgbm", "xgboost")
GRID = [
    {"model": [LogisticRegression(max_iter=1000)], "model__C": [0.01, 0.1, 1, 10, 100]},
    {
        "model": [DecisionTreeClassifier(random_state=0)],
        "model__max_depth": [3, 5, 10, None],
        "model__min_samples_leaf": [1, 5, 10],
    },
    {
        "model": [RandomForestClassifier(random_state=0)],
        "model__n_estimators": [100, 200],
        "model__max_depth": [5, 10, None],
        "model__min_samples_leaf": [1, 2, 4],
    },
    {
        "model": [KNeighborsClassifier()],
        "model__n_neighbors": [3, 5, 11, 21],
        "model__weights": ["uniform", "distance"],
    },
    {
        "model": [MLPClassifier(max_iter=500, random_state=0)],
        "model__hidden_layer_sizes": [(50,), (100,), (50, 50)],
        "model__alpha": [1e-4, 1e-2, 1],
    },
]


class Split:
    def __init__(self, study: str, folder: str, seed: int) -> None:
        data, options = expand_toml(Path(__file__).with_name(f"{study}.toml"), {"data_dir": folder, "seed": seed})
        data = ecapraf_simulation(seed) if study == "ecapraf_simulation" else data
        self.table, self.config = load_table(data, RunConfig.parse(options))
        self.train, self.test = Splitter(self.table.outcomes, seed=seed).hold_out(0.2)
        self.x = self.table.frame[self.table.features]
        self.y = self.table.outcomes.values

    def search(self, seconds: float = np.inf, **changes: object):
        """The search's model, and its scorer on the test rows."""
        started = time.monotonic()
        prepared = Prepared.of(self.table, self.train, dataclasses.replace(self.config, **changes))
        with tempfile.TemporaryDirectory() as scratch:
            model = fit_model(prepared, InlineExecutor(), Cache(Path(scratch)), Budget(started + seconds))
        values = table_values(self.table, prepared.schema, self.test)
        return model, scorer_of(model.predictor, values, self.table.outcomes[self.test])

    def test_error(self, estimator) -> float:
        estimator.fit(self.x.iloc[self.train], self.y[self.train])
        return mean_squared_error(self.y[self.test], estimator.predict(self.x.iloc[self.test]))


def gbwoem(split: Split) -> dict[str, float]:
    scorers = {"gbwoem": split.search()[1]}
    scorers |= {name: split.search(models=(name,), ensembles=("none",), winner=None, trials=1)[1] for name in BOOSTED}
    return {
        f"{name} {metric}": 100 * s.value(METRICS[metric])
        for name, s in scorers.items()
        for metric in ("accuracy", "roc_auc")
    }


def ecapraf(split: Split) -> dict[str, float]:
    """Each model is one fit on all training rows, so that its number of trees compares with the paper's."""
    params = {key: value for key, value in split.search()[0].winner.record.params.items() if key not in SEARCH_PARAMS}
    forest = split.search(models=("random_forest",), params=None, trials=8)[0].winner.record.params
    shrunk = ECAPRAFRegressor(**params)
    errors = {
        "ecapraf": split.test_error(shrunk),
        "plain forest": split.test_error(RandomForestRegressor(500, max_features=1 / 3, random_state=0)),
        "tuned forest": split.test_error(
            RandomForestRegressor(
                500, random_state=0, **{key: forest[key] for key in ("max_features", "min_samples_leaf")}
            )
        ),
    }
    return errors | {"trees": shrunk.n_trees_, "cut %": 100 * (1 - errors["ecapraf"] / errors["plain forest"])}


def grid(split: Split) -> dict[str, float]:
    """The best single model of each search, on the same folds and one core. Optuna gets a tenth of the grid's time."""
    x = split.x.fillna(split.x.iloc[split.train].median()).to_numpy()
    folds = Prepared.of(split.table, split.train, split.config).dataset.folds
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("model", None)]), GRID, scoring="neg_log_loss", cv=folds
    )
    split.search(ensembles=("none",), winner=None, trials=1)  # Neither side's imports are timed.
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        search.fit(x[split.train], split.y[split.train])
    grid_seconds = time.perf_counter() - started
    started = time.perf_counter()
    ours = split.search(0.095 * grid_seconds, ensembles=("none",), winner=None, trials=None)[1].value(
        METRICS["log_loss"]
    )
    seconds = {"grid seconds": grid_seconds, "optuna seconds": time.perf_counter() - started}
    theirs = log_loss(split.y[split.test], search.predict_proba(x[split.test]))
    return seconds | {"grid log loss": theirs, "optuna log loss": ours, "difference": ours - theirs}


STUDIES = {
    "gbwoem": (gbwoem, [f"gbwoem_{name}" for name in ("breast_cancer", "pima", "retinopathy", "obesity", "thyroid")]),
    "ecapraf": (ecapraf, [f"ecapraf_{name}" for name in ("simulation", "boston", "real_estate")]),
    "grid": (grid, ["gbwoem_pima"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", required=True, help="the folder with the tables that the TOML files name")
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    arguments = parser.parse_args()
    for name in arguments.studies:
        measure, files = STUDIES[name]
        splits = [Split(file, arguments.data_dir, seed) for file in files for seed in range(N_SPLITS)]
        results = pd.DataFrame(Parallel(-1)(map(delayed(measure), splits)), np.repeat(files, N_SPLITS))
        for file, part in results.groupby(level=0, sort=False):
            # A test share of a fifth has the overlap of five folds.
            print(
                name,
                file,
                *(f"  {key}: {fold_estimate(values.to_numpy(), 5)}" for key, values in part.items()),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
