"""Compare the hand-written network and tree kernels with the libraries that could replace them.

    python experiments/benchmarks/kernels.py

It prints Markdown tables. All times are CPU time on one thread, taken side by side, so that their ratios hold on a
busy machine. It needs PyTorch.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import copy
import inspect
import math
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn import datasets
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import nn

from tabtrial.families import FAMILIES, mlp
from tabtrial.families.base import Fitted, Params, Rows, Shape
from tabtrial.predictor.ensemble import BLOCK_ROWS
from tabtrial.predictor.links import softmax
from tabtrial.predictor.target import TaskName
from tabtrial.tasks import TASKS

Table = tuple[np.ndarray, np.ndarray]
# From rows to outputs, laid out output by row.
Model = Callable[[np.ndarray], np.ndarray]

N_SPLITS = 15
BATCH_ROWS = 100_000
N_SINGLE_CALLS = 200
N_REPEATS = 3
TABLES: dict[str, tuple[TaskName, Table]] = {
    "breast cancer": ("binary", datasets.load_breast_cancer(return_X_y=True)),
    "digits": ("multiclass", datasets.load_digits(return_X_y=True)),
    "diabetes": ("regression", datasets.load_diabetes(return_X_y=True)),
    "Friedman 1": ("regression", datasets.make_friedman1(20_000, noise=1, random_state=0)),
}
TREE_FAMILIES = {
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
    "random_forest": "scikit-learn's forest",
}
IMPORTS = ("numba", "torch", "sklearn.neural_network", "sklearn.ensemble", "lightgbm", "xgboost", "catboost")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The CPU seconds of a call, and its result."""
    started = time.process_time()
    result = call()
    return time.process_time() - started, result


def split(task: TaskName, table: Table, seed: int) -> tuple[Rows, Table]:
    """Standardised rows: three fifths to train on, one to stop on, and one held out."""
    x, y = table
    order = np.random.default_rng(seed).permutation(len(y))
    test, valid, train = np.split(order, [len(y) // 5, 2 * len(y) // 5])
    spread = x[train].std(axis=0)
    x = ((x - x[train].mean(axis=0)) / np.where(spread > 0, spread, 1)).astype(np.float32)
    if task == "regression":
        y = (y - y[train].mean()) / y[train].std()
        n_classes = 0
    else:
        n_classes = len(np.unique(y))
    return Rows(x[train], y[train], None, x[valid], y[valid], task, n_classes, seed), (x[test], y[test])


def default_params(family: str, rows: Rows) -> Params:
    """The family's first configuration for these rows."""
    shape = Shape(rows.task, *rows.x.shape, rows.n_classes, has_categories=False, has_skewed_target=False)
    params = FAMILIES[family].starts(shape)[0].params
    return {name: value for name, value in params.items() if name != "view"}


def fit_own(params: Params, rows: Rows) -> Model:
    """tabtrial's network."""
    part = mlp.fit(params, rows).part
    head = mlp.HEADS[rows.predicts](rows)
    return lambda x: head.link(part.scores(x.T))


def fit_torch(params: Params, rows: Rows) -> Model:
    """The same layers, batches, schedule and stopping, with PyTorch's quickest AdamW. Inputs have no learned scale."""
    torch.manual_seed(rows.seed)
    layers: list[nn.Module] = []
    n_inputs = rows.x.shape[1]
    for _ in range(params["depth"]):
        layers += [nn.Linear(n_inputs, params["width"]), nn.ReLU(), nn.Dropout(params["dropout"])]
        n_inputs = params["width"]
    network = nn.Sequential(*layers, nn.Linear(n_inputs, rows.outcomes().shape[1]))
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=params["weight_decay"], fused=True
    )
    loss_of = {"probabilities": nn.functional.cross_entropy, "numbers": nn.functional.mse_loss}[rows.predicts]
    x = torch.tensor(rows.x)
    y = torch.tensor(rows.outcomes())

    def outputs(new: np.ndarray) -> np.ndarray:
        network.eval()
        with torch.no_grad():
            scores = network(torch.tensor(new)).numpy().T
        network.train()
        return softmax(scores) if rows.n_classes else scores

    batch = params["batch_size"]
    n_steps = max(params["epochs"] * len(y) // batch, mlp.FEWEST_STEPS)
    order = torch.empty(0)
    best = network.state_dict()
    best_loss = math.inf
    best_look = 0
    look = 0
    for step in range(1, n_steps + 1):
        if len(order) < batch:
            order = torch.randperm(len(y))
        picked = order[:batch]
        order = order[batch:]
        cosine = (1 + math.cos(math.pi * step / n_steps)) / 2
        optimiser.param_groups[0]["lr"] = params["learning_rate"] * min(step / mlp.WARM_UP_STEPS, cosine)
        optimiser.zero_grad()
        loss_of(network(x[picked]), y[picked]).backward()
        optimiser.step()
        if step * mlp.N_LOOKS // n_steps == look:
            continue
        look += 1
        loss = TASKS[rows.task].losses(rows.y_valid, outputs(rows.x_valid)).mean()
        if loss < best_loss:
            best = copy.deepcopy(network.state_dict())
            best_loss = loss
            best_look = look
        if look - best_look >= mlp.N_LOOKS // 2:
            break
    network.load_state_dict(best)
    return outputs


def fit_sklearn(params: Params, rows: Rows) -> Model:
    """The same layers, batches and rate. It has no dropout or schedule, and picks its own quarter to stop on."""
    model_class, method = {
        "probabilities": (MLPClassifier, "predict_proba"),
        "numbers": (MLPRegressor, "predict"),
    }[rows.predicts]
    model = model_class(
        hidden_layer_sizes=[params["width"]] * params["depth"],
        batch_size=params["batch_size"],
        learning_rate_init=params["learning_rate"],
        max_iter=params["epochs"],
        early_stopping=True,
        validation_fraction=0.25,
        n_iter_no_change=params["epochs"] // 2,
        random_state=rows.seed,
    )
    model.fit(np.concatenate([rows.x, rows.x_valid]), np.concatenate([rows.y, rows.y_valid]))
    return lambda x: np.atleast_2d(getattr(model, method)(x).T)


def compare_networks() -> None:
    """Each network's mean time to fit, and its mean proper loss on held-out rows."""
    print("| Table | Rows | Own fit | PyTorch | scikit-learn | Own loss | PyTorch | scikit-learn |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    fits = (fit_own, fit_torch, fit_sklearn)
    for name, (task, table) in TABLES.items():
        seconds = np.zeros((N_SPLITS, len(fits)))
        losses = np.zeros_like(seconds)
        # The first split is fitted twice, so that compiling and lazy imports are not timed.
        for seed in (0, *range(N_SPLITS)):
            rows, (x_test, y_test) = split(task, table, seed)
            for index, fit in enumerate(fits):
                seconds[seed, index], model = timed(partial(fit, default_params("mlp", rows), rows))
                losses[seed, index] = TASKS[task].losses(y_test, model(x_test)).mean()
        own, *others = seconds.mean(axis=0)
        cells = [f"{1000 * own:.0f} ms", *(f"{other / own:.1f}x" for other in others)]
        cells += [f"{loss:.3f}" for loss in losses.mean(axis=0)]
        print(f"| {name} | {len(table[1]):,} | {' | '.join(cells)} |")


def kernel_scores(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    """As a served model does it, with the time to lay each block out feature by row."""
    blocks = (np.array(x[start : start + BLOCK_ROWS].T, order="C") for start in range(0, len(x), BLOCK_ROWS))
    return np.concatenate([fitted.part.scores(block) for block in blocks], axis=1).T


def quickest_library_call(family: str, fitted: Fitted) -> Callable[[np.ndarray], np.ndarray]:
    """The library's own prediction for the same trees, on one thread and without avoidable copies."""
    if family == "xgboost":
        booster = inspect.getclosurevars(fitted.library_scores).nonlocals["booster"]
        return partial(booster.inplace_predict, predict_type="margin")
    if family == "catboost":
        on_one_thread = partial(fitted.library_scores, thread_count=1)
        return lambda x: on_one_thread(np.asfortranarray(x))
    return fitted.library_scores


def prediction_seconds(predict: Callable[[np.ndarray], np.ndarray], batch: np.ndarray) -> tuple[float, float]:
    """For one row, and for the whole batch."""
    one_row, _ = timed(lambda: [predict(batch[row : row + 1]) for row in range(N_SINGLE_CALLS)])
    whole, _ = timed(lambda: predict(batch))
    return one_row / N_SINGLE_CALLS, whole


def compare_trees() -> None:
    """The time to predict with each family's default model, through the kernels and through its library."""
    print(f"| Trees of | Trained on | Own, 1 row | Library | Own, {BATCH_ROWS:,} rows | Library |")
    print("|---|---|--:|--:|--:|--:|")
    for family, library in TREE_FAMILIES.items():
        for name in ("breast cancer", "Friedman 1"):
            rows, (x_test, _) = split(*TABLES[name], seed=0)
            fitted = FAMILIES[family].fit(default_params(family, rows), rows)
            # Columns are drawn apart, because repeated rows would teach the processor's branch predictor.
            batch = np.random.default_rng(0).permuted(np.resize(x_test, (BATCH_ROWS, x_test.shape[1])), axis=0)
            own = partial(kernel_scores, fitted)
            theirs = quickest_library_call(family, fitted)
            np.testing.assert_allclose(own(x_test).ravel(), np.ravel(theirs(x_test)), atol=1e-4)
            own_row, own_batch = prediction_seconds(own, batch)
            their_row, their_batch = prediction_seconds(theirs, batch)
            print(
                f"| {library} | {name} | {1e6 * own_row:.0f} µs | {their_row / own_row:.1f}x "
                f"| {1000 * own_batch:.0f} ms | {their_batch / own_batch:.1f}x |"
            )


def seconds_in_new_process(statement: str, setup: str = "") -> float:
    """The median CPU time of a statement, where NumPy and pandas are loaded and Numba has no cache."""
    program = (
        f"import time, numpy, pandas\n{setup}\n"
        f"started = time.process_time()\n{statement}\nprint(time.process_time() - started)"
    )
    seconds = []
    for _ in range(N_REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds.append(float(subprocess.check_output([sys.executable, "-c", program], env=variables)))
    return statistics.median(seconds)


def compare_starts() -> None:
    """What each process pays once."""
    print("| Once in a process | Seconds |")
    print("|---|--:|")
    for module in IMPORTS:
        print(f"| `import {module}` | {seconds_in_new_process(f'import {module}'):.2f} |")
    setup = (
        "from tabtrial.predictor.trees import Trees\n"
        "from numpy import float32, int32\n"
        "stump = Trees(int32([[0, 1, 0]]), int32([[0, -1, -2, -1]]), float32([0]), float32([[0], [1]]), numpy.zeros(1))"
    )
    print(f"| compiling the tree kernel | {seconds_in_new_process('stump.scores(float32([[1]]))', setup):.2f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for compare in (compare_networks, compare_trees, compare_starts):
        compare()
        print(flush=True)
