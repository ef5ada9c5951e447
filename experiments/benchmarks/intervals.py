"""Coverage and width of 90% prediction intervals in each third of the predictions, beside one constant width.

python experiments/benchmarks/intervals.py [TABLE TARGET [DROP,DROP]]

Without a table, four synthetic ones are used. Each is split in halves: one is searched, and the other is scored.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tabtrial.config import RunConfig
from tabtrial.data.encoding import table_values
from tabtrial.data.table import load_table
from tabtrial.predictor.intervals import Interval
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.tasks.conformal import INTERVAL_COVERAGE, prediction_bands
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

N_ROWS = 6000
SEARCH = {"models": "logistic,lightgbm", "trials": 2, "folds": 4, "task": "regression"}
DRAWS = {
    "counts": lambda random, means: random.poisson(means),
    "log-normal": lambda random, means: means * random.lognormal(0, 0.7, len(means)),
    "zero-inflated": lambda random, means: (random.random(len(means)) < 0.5) * random.gamma(2, means),
    "even errors": lambda random, means: np.log(means) + random.normal(0, 1, len(means)),
}


def synthetic(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(N_ROWS, 5))
    means = np.exp(0.7 + 0.7 * x[:, 0] - 0.5 * np.abs(x[:, 1]) + 0.3 * x[:, 2])
    return pd.DataFrame(x, columns=list("abcde")).assign(outcome=DRAWS[kind](random, means))


def measure(name, data, target, drop=()):
    table, config = load_table(data, RunConfig.parse({"target": target, "drop": drop, **SEARCH}))
    train, test = map(np.sort, np.array_split(np.random.default_rng(0).permutation(len(table.outcomes)), 2))
    prepared = Prepared.of(table, train, config)
    with tempfile.TemporaryDirectory() as scratch:
        model = fit_model(prepared, InlineExecutor(), Cache(Path(scratch)), Budget())
    predictor = model.predictor
    predictions = predictor.outputs(table_values(table, predictor.schema, test))[0]
    outcomes = table.outcomes[test]
    thirds = prediction_bands(outcomes, predictions, 3)
    errors = np.abs(prepared.dataset.validated.values - model.winner.out_of_fold[0])
    intervals = {"served": predictor.interval, "constant": Interval.constant(np.quantile(errors, INTERVAL_COVERAGE))}
    for kind, interval in intervals.items():
        bounds = interval.bounds(predictions)
        coverage = [f"{outcomes.are_within(bounds)[rows].mean():.1%}" for rows in thirds]
        widths = [f"{np.diff(bounds, axis=0)[0, rows].mean():.3g}" for rows in thirds]
        print(name, kind, "coverage", *coverage, "width", *widths, sep="\t")
    for record in (*model.winner.studies["logistic"], *model.winner.studies["lightgbm"]):
        print("", record.name, record.params.get("target_loss"), f"cv_rmse {record.loss:.4g}", sep="\t")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(Path(sys.argv[1]).stem, *sys.argv[1:])
    else:
        for kind in DRAWS:
            measure(kind, synthetic(kind), "outcome")
