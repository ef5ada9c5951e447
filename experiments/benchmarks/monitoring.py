"""How often `monitor` raises a false alarm, and how often it finds a real shift. All tables are synthetic.

python experiments/benchmarks/monitoring.py columns|predictions
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tabtrial.config import RunConfig
from tabtrial.data.drift import drift_reference, shifts
from tabtrial.data.monitoring import DRIFTED
from tabtrial.data.output_drift import output_drift, summarise_outputs
from tabtrial.data.table import load_table
from tabtrial.predictor.columns import Column
from tabtrial.predictor.schema import Schema
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor
from tabtrial.search.schedules import Budget
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

TRAINING_ROWS = 1000
# Rows in a batch, and rows for each subject.
BATCHES = ((50, 1), (200, 1), (2000, 1), (1000, 5))
# By the number of columns.
REPEATS = {10: 100, 100: 30, 500: 10}
SHIFTED = [0, 4]
BATCHES_PER_MODEL = 50
random = np.random.default_rng(0)


def numbers(n_rows: int, n_columns: int, visits: int) -> np.ndarray:
    """Normal, skewed, binary and partly missing columns. A subject's rows are correlated at 0.8."""
    values = np.repeat(random.normal(size=(n_rows // visits, n_columns)), visits, axis=0) * 0.8**0.5
    values += random.normal(size=values.shape) * 0.2**0.5
    values[:, 1::4] = np.exp(values[:, 1::4])
    values[:, 2::4] = values[:, 2::4] > 1
    values[:, 3::4] = np.where(values[:, 3::4] > 1.3, np.nan, values[:, 3::4].round(1))
    return values


def columns() -> None:
    """Every repeat draws new training tables. Two normal columns are shifted, and an alarm on any other is false."""
    print("columns rows visits repeats false_alarms found_0.5 found_1")
    for n_columns, repeats in REPEATS.items():
        schema = Schema([Column(str(index), "number") for index in range(n_columns)])
        alarms = np.zeros((len(BATCHES), 3))
        for _ in range(repeats):
            references = {
                visits: drift_reference(
                    schema, numbers(TRAINING_ROWS, n_columns, visits), np.arange(TRAINING_ROWS) // visits
                )
                for visits in (1, 5)
            }
            for place, (n_rows, visits) in enumerate(BATCHES):
                batch = numbers(n_rows, n_columns, visits)
                batch[:, SHIFTED] += (0.5, 1)
                found = shifts(schema, references[visits], batch, np.arange(n_rows) // visits)
                drifted = np.array([each.has_drifted for each in found])
                alarms[place] += [np.delete(drifted, SHIFTED).any(), *drifted[SHIFTED]]
        for sizes, counts in zip(BATCHES, alarms, strict=True):
            print(n_columns, *sizes, repeats, *(counts / repeats).round(3), flush=True)


def predictions() -> None:
    """Models of the default families and blend, with one trial each. The shift is of the column with the signal."""
    print("task training_rows rows false_alarms found_0.5")
    for task, n_training, signal in (
        ("binary", 300, 1.5),
        ("binary", 300, 0),
        ("rare", 1000, 1.5),
        ("number", 300, 1.5),
    ):
        frame = pd.DataFrame(random.normal(size=(n_training, 8))).add_prefix("x")
        noisy = signal * frame.x0 + random.logistic(size=n_training)
        frame["y"] = {"binary": noisy > 0.5, "rare": noisy > 3.7, "number": noisy}[task]
        table, options = load_table(frame, RunConfig(target="y", trials=1, jobs=1))
        prepared = Prepared.of(table, np.arange(n_training), options)
        with tempfile.TemporaryDirectory() as scratch:
            model = fit_model(prepared, InlineExecutor(), Cache(Path(scratch)), Budget())
        predictor = model.predictor
        reference = summarise_outputs(predictor.reply, model.winner.out_of_fold, prepared.dataset.validated.subjects)
        for n_rows in (30, 200, 2000):
            alarms = np.zeros(2)
            for _ in range(BATCHES_PER_MODEL):
                batch = random.normal(size=(n_rows, 8))
                for place in (0, 1):
                    now = summarise_outputs(predictor.reply, predictor.outputs(batch), np.arange(n_rows))
                    found = output_drift(reference, now, n_rows)
                    alarms[place] += any(line["drift"] in DRIFTED for line in found.values())
                    batch[:, 0] += 0.5
            print(f"{task}({signal})", n_training, n_rows, *(alarms / BATCHES_PER_MODEL), flush=True)


if __name__ == "__main__":
    {"columns": columns, "predictions": predictions}[sys.argv[1]]()
