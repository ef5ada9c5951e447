"""What a worker does: fit one configuration on some folds, and predict their validation rows."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabtrial.families.base import Family, Params, Rows
from tabtrial.families.resampling import Resampled, resample
from tabtrial.predictor.ensemble import BLOCK_ROWS
from tabtrial.predictor.parts import Curves, Dense, Part
from tabtrial.search.dataset import Dataset

SEARCH_PARAMS = ("view", "resampling", "log_target")
MOST_STAGED_ROWS, MOST_STAGED_CELLS = 3000, 50_000


@dataclass(frozen=True)
class Task:
    family: Family
    params: Params
    folds: tuple[int, ...]
    seed: int
    most_rows: int
    seconds_per_fold: float = math.inf


@dataclass
class FoldResult:
    curves: Curves
    # The model and its outputs at each stage of its training; mostly there is one.
    parts: list[Part]
    classes: list[int] | None
    outputs: np.ndarray
    details: dict[str, Any]
    seconds: float


def run_task(dataset: Dataset, task: Task) -> list[FoldResult] | str:
    """The folds' results, or the cause of the failure: libraries' exceptions do not always survive pickling."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return [_fit_fold(dataset, task, fold) for fold in task.folds]
    except MemoryError:
        raise
    except Exception as error:
        # Only the first line: scikit-learn goes on to quote the data.
        return f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0][:300]}"


def fold_rows(dataset: Dataset, task: Task, fold: int) -> tuple[Rows, list[int] | None]:
    """A fold as a family sees it, and the classes that it holds if it lacks some."""
    (train, valid), seed = dataset.folds[fold], (task.seed + fold) % 2**30
    view, positions = dataset.view(task.params["view"], fold), _subsample(dataset.y[train], task.most_rows, seed)
    x, y, y_valid = dataset.x[train[positions]], dataset.y[train[positions]], dataset.y[valid]
    method = task.params.get("resampling", "none")
    balanced = Resampled(np.arange(len(y)), x[:0], y)
    if method != "none":
        method = "ros" if method == "class_weight" and not task.family.takes_weights else method
        balanced = resample(method, x, y, dataset.levels, seed)
        x = np.concatenate([x[balanced.positions], balanced.synthetic])
    x, x_valid = view.apply(x, positions[balanced.positions]), view.apply(dataset.x[valid])
    if not dataset.target.classes:
        output = dataset.output(task.family.link, task.params.get("log_target", False))
        y, y_valid = (((np.log(v) if output.link == "exp" else v) - output.centre) / output.scale for v in (y, y_valid))
        return Rows(x, y, None, x_valid, y_valid, 0, seed), None
    present, y = np.unique(balanced.y, return_inverse=True)
    known = np.isin(y_valid, present)
    x_valid, y_valid = (x_valid[known], np.searchsorted(present, y_valid[known])) if known.any() else (x, y)
    rows = Rows(x, y, balanced.weights, x_valid, y_valid, len(present), seed)
    return rows, present.tolist() if len(present) < dataset.target.size else None


def _fit_fold(dataset: Dataset, task: Task, fold: int) -> FoldResult:
    started = time.monotonic()
    rows, classes = fold_rows(dataset, task, fold)
    rows.deadline = started + task.seconds_per_fold
    rows.wants_stages = len(dataset.validated) < min(MOST_STAGED_ROWS, MOST_STAGED_CELLS / dataset.target.size)
    parts: list[Part] = [Dense([np.zeros((1, rows.x.shape[1]))], [np.zeros(1)])]
    details, clusters = {}, None
    if rows.n_classes != 1:
        fitted = task.family.fit({key: value for key, value in task.params.items() if key not in SEARCH_PARAMS}, rows)
        parts, details, clusters = fitted.stages or [fitted.part], fitted.details, fitted.clusters
    # Predicted by the exported part, so that what is scored is what would be served.
    curves, valid = dataset.view(task.params["view"], fold).curves, dataset.folds[fold][1]
    blocks = (
        np.array(dataset.x[valid[start : start + BLOCK_ROWS]].T, order="C")
        for start in range(0, len(valid), BLOCK_ROWS)
    )
    scores = np.concatenate([[part.scores(x) for part in parts] for x in map(curves.apply, blocks)], axis=2)
    output = dataset.output(task.family.link, task.params.get("log_target", False))
    outputs = np.array([output.apply(stage, classes) for stage in scores])
    if not np.isfinite(outputs).all():
        raise ValueError("the model predicted values that are not finite")
    if clusters is not None:
        details |= _cluster_errors(outputs[-1, 0] - dataset.y[valid], clusters)
    return FoldResult(curves, parts, classes, outputs, details, time.monotonic() - started)


def _subsample(y: np.ndarray, most: int, seed: int) -> np.ndarray:
    if len(y) <= most:
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    one_of_each = np.unique(y[order], return_index=True)[1] if y.dtype.kind == "i" else order[:0]
    return np.union1d(order[:most], order[one_of_each])


def _cluster_errors(errors: np.ndarray, clusters: np.ndarray) -> dict[str, Any]:
    """Each cluster's errors, and their means weighted by the clusters' sizes."""
    each = [errors[clusters == cluster] for cluster in np.unique(clusters)]
    sizes, mse = [len(part) for part in each], [float(np.mean(part**2)) for part in each]
    measures = {"mse": mse, "rmse": np.sqrt(mse).tolist(), "mae": [float(np.abs(part).mean()) for part in each]}
    weighted = {f"weighted_{name}": float(np.average(values, weights=sizes)) for name, values in measures.items()}
    return weighted | {"clusters": {"rows": sizes, **measures}}
