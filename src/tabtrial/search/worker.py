"""What a worker does: fit one configuration on some folds, and predict their validation rows."""

import math
import re
import time
import warnings
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tabtrial.families.base import Family, Fitted, Params, Rows
from tabtrial.families.support.resampling import Resampled, resample
from tabtrial.predictor.ensemble import BLOCK_ROWS
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.parts import Dense, Part, Preprocessing
from tabtrial.readable.families import ReadableFamily
from tabtrial.search.dataset import Dataset
from tabtrial.tasks.outcomes import Outcomes
from tabtrial.tasks.weighting import drawn_by_weight, relative, relative_within

# The search acts on these itself, so a family's `fit` never sees them.
SEARCH_PARAMS = ("view", "resampling", "log_target")
# On a small table one fold is too few rows to stop a fit by, so all stages come back and all folds choose together.
MOST_STAGED_ROWS = 3000
MOST_STAGED_CELLS = 50_000
# Seeds stay below this, which every library accepts.
SEED_LIMIT = 2**30
# A failure's cause is shown on one line, and stored as a tag.
MOST_CAUSE_CHARACTERS = 300
# How libraries set off a value in a message, which may have been cut short.
QUOTED = re.compile(r"""\[.*?(?:\]|$)|(?<!\w)(['"]).*?(?:\1(?!\w)|$)""")


@dataclass(frozen=True)
class FoldJob:
    """One configuration of a family, to be fitted on some folds with at most so many rows and seconds."""

    family: Family
    params: Params
    folds: tuple[int, ...]
    seed: int
    most_rows: int
    seconds_per_fold: float = math.inf
    # See `Rows.tested_rounds`.
    tested_rounds: float = 0


@dataclass
class FoldResult:
    """One fold's preprocessing, model and validation outputs. `classes` are those it held, if it lacked some."""

    curves: Preprocessing
    # The model and its outputs at each stage of its training; mostly there is one.
    parts: list[Part]
    classes: list[int] | None
    outputs: np.ndarray
    details: dict[str, Any]
    # Its time by the clock, and how much of that the worker was computing.
    seconds: float = 0.0
    cpu_seconds: float = 0.0


def warm_up() -> None:
    """Numba sets itself up at the first call of a kernel, which no trial should wait for."""
    indices = np.zeros(0, np.int32)
    numbers = np.zeros(0, np.float32)
    no_curves = Preprocessing(indices, np.zeros(0, bool), indices, numbers, numbers, numbers)
    no_curves.apply(np.zeros((1, 1), np.float32))


def run_job(dataset: Dataset, job: FoldJob, is_stored: bool = True) -> list[FoldResult] | str:
    """The folds' results, or the cause of the failure: libraries' exceptions do not always survive pickling."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return [_timed_fit(dataset, job, fold) for fold in job.folds]
    except MemoryError:
        raise
    except Exception as error:
        # A user's pipeline sees the cells themselves, which a stored cause must not quote. Our own errors never do.
        if is_stored and job.family.is_raw and not isinstance(error, InputError):
            return _without_cells(cause_of(error), dataset.schema.names)
        return cause_of(error)


def _without_cells(cause: str, columns: tuple[str, ...]) -> str:
    """Whatever is quoted or listed is hidden, unless it is the name of a column."""
    return QUOTED.sub(lambda quoted: quoted[0] if quoted[0].strip("[]'\"") in columns else "…", cause)


def cause_of(error: Exception) -> str:
    """Only the first line: scikit-learn goes on to quote the data."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:MOST_CAUSE_CHARACTERS]}"


def fold_rows(dataset: Dataset, job: FoldJob, fold: int, deadline: float = math.inf) -> tuple[Rows, list[int] | None]:
    """A fold as a family sees it, and the classes that it holds if it lacks some."""
    train, valid = dataset.folds[fold]
    seed = (job.seed + fold) % SEED_LIMIT
    positions = _subsample(dataset.outcomes[train], job.most_rows, seed)
    is_weighted = dataset.outcomes.is_weighted
    if is_weighted and not job.family.takes_weights:
        positions = positions[_imitating_weights(dataset.outcomes[train[positions]], seed)]
        is_weighted = False
    features = dataset.x[train[positions]]
    balanced = _balanced(job, features, dataset.outcomes.values[train[positions]], dataset.levels, seed)
    if job.params.get("resampling", "none") != "none":
        features = np.concatenate([features[balanced.positions], balanced.synthetic])
    view = dataset.view(job.params["view"], fold)
    x = view.apply(features, positions[balanced.positions])
    output = dataset.output(job.family.link, job.params)
    targets = dataset.task.fold_targets(balanced.y, dataset.outcomes.values[valid], output)
    if targets.is_known.any():
        x_valid = view.apply(dataset.x[valid[targets.is_known]])
        y_valid = targets.valid
    else:
        # No validation row is of a class that the fold holds, so a fit that stops early watches its own rows.
        x_valid = x
        y_valid = targets.train
    sampling_weights = _joint_weights(job, dataset.outcomes[train[positions]], balanced) if is_weighted else None
    valid_weights = sampling_weights
    if is_weighted and targets.is_known.any():
        valid_weights = relative(dataset.outcomes.weights[valid[targets.is_known]])
    most_staged_rows = min(MOST_STAGED_ROWS, MOST_STAGED_CELLS / dataset.task.target.size)
    rows = Rows(
        x=x,
        y=targets.train,
        weights=sampling_weights if is_weighted else balanced.weights,
        x_valid=x_valid,
        y_valid=y_valid,
        task=targets.task,
        n_classes=targets.n_classes,
        seed=seed,
        deadline=deadline,
        tested_rounds=job.tested_rounds,
        wants_stages=len(dataset.validated) < most_staged_rows,
        horizons=targets.horizons,
        named_columns=dataset.named_columns,
        directions=view.directions(dataset.directions),
        valid_weights=valid_weights,
        sampling_weights=sampling_weights,
    )
    return rows, targets.classes


def _imitating_weights(outcomes: Outcomes, seed: int) -> np.ndarray:
    """Positions that repeat rows by their weights. Each class keeps its size, and calibration restores its share.

    Drawn from all rows at once, the cases of a case-control sample would nearly all be lost.
    """
    classes = outcomes.task.class_codes(outcomes)
    order = np.argsort(classes, kind="stable")
    return np.sort(order[drawn_by_weight(relative_within(classes, outcomes.weights)[order], seed)])


def _joint_weights(job: FoldJob, outcomes: Outcomes, balanced: Resampled) -> np.ndarray:
    """The weights of the rows that are trained on, given the sampling weights of the real ones."""
    if job.params.get("resampling", "none") == "none":
        return outcomes.fitting_weights()
    # Weights between the classes would undo their balance. A synthetic row has its class's average one.
    own = relative_within(outcomes.values, outcomes.weights)
    weights = np.append(own[balanced.positions], np.ones(len(balanced.synthetic)))
    return weights if balanced.weights is None else weights * balanced.weights


def _balanced(job: FoldJob, x: np.ndarray, y: np.ndarray, levels: np.ndarray, seed: int) -> Resampled:
    method = job.params.get("resampling", "none")
    if method == "none":
        return Resampled(np.arange(len(y)), x[:0], y)
    if method == "class_weight" and not job.family.takes_weights:
        method = "ros"
    return resample(method, x, y, levels, seed)


def _timed_fit(dataset: Dataset, job: FoldJob, fold: int) -> FoldResult:
    started = time.monotonic()
    cpu_started = time.process_time()
    if isinstance(job.family, ReadableFamily):
        result = _score_readable(dataset, job.family, job, fold)
    else:
        result = _fit_fold(dataset, job, fold)
    result.seconds = time.monotonic() - started
    result.cpu_seconds = time.process_time() - cpu_started
    return result


def _fit_fold(dataset: Dataset, job: FoldJob, fold: int) -> FoldResult:
    rows, classes = fold_rows(dataset, job, fold, time.monotonic() + job.seconds_per_fold)
    fitted = _fit(job, rows)
    parts = fitted.stages or [fitted.part]
    # Predicted by the exported part, so that what is scored is what would be served.
    preprocessing = dataset.view(job.params["view"], fold).curves
    valid = dataset.folds[fold][1]
    scores = []
    for start in range(0, len(valid), BLOCK_ROWS):
        block = preprocessing.apply(np.array(dataset.x[valid[start : start + BLOCK_ROWS]].T, order="C"))
        scores.append([part.scores(block) for part in parts])
    output = dataset.output(job.family.link, job.params)
    outputs = np.array([output.apply(stage, classes) for stage in np.concatenate(scores, axis=2)])
    if not np.isfinite(outputs).all():
        raise ValueError("the model predicted values that are not finite")
    details = fitted.details
    if fitted.clusters is not None:
        details = details | _cluster_errors(dataset.outcomes[valid], outputs[-1, 0], fitted.clusters)
    return FoldResult(preprocessing, parts, classes, outputs, details)


def _score_readable(dataset: Dataset, family: ReadableFamily, job: FoldJob, fold: int) -> FoldResult:
    """The fold's outputs alone, since a readable model is served from one fit to all the rows."""
    train, valid = dataset.folds[fold]
    rows = train[_subsample(dataset.outcomes[train], job.most_rows, (job.seed + fold) % SEED_LIMIT)]
    model = family.fit_to(dataset.problem(rows), job.params)
    outputs = model.outputs_for(dataset.schema, dataset.problem(valid).values)
    if not np.isfinite(outputs).all():
        raise ValueError("the model predicted values that are not finite")
    no_curves = Preprocessing(*np.empty((len(fields(Preprocessing)), 0)))
    return FoldResult(no_curves, [], None, outputs[None], {"columns": len(model.columns)})


def _fit(job: FoldJob, rows: Rows) -> Fitted:
    if rows.n_classes == 1:
        # A fold of one class has nothing to learn. `Output` gives that class all the probability.
        flat = Dense([np.zeros((1, rows.x.shape[1]))], [np.zeros(1)])
        return Fitted(flat, lambda x: np.zeros(len(x)))
    return job.family.fit({key: value for key, value in job.params.items() if key not in SEARCH_PARAMS}, rows)


def _subsample(outcomes: Outcomes, most: int, seed: int) -> np.ndarray:
    """The positions of about `most` rows, among which no class is missing."""
    if len(outcomes) <= most:
        return np.arange(len(outcomes))
    order = np.random.default_rng(seed).permutation(len(outcomes))
    one_of_each = np.unique(outcomes.task.class_codes(outcomes)[order], return_index=True)[1]
    return np.union1d(order[:most], order[one_of_each])


def _cluster_errors(outcomes: Outcomes, predictions: np.ndarray, clusters: np.ndarray) -> dict[str, Any]:
    """Each cluster's errors, and their means weighted by the clusters' sizes."""
    errors = predictions - outcomes.values
    _, codes, n_rows = np.unique(clusters, return_inverse=True, return_counts=True)
    sizes = np.bincount(codes, outcomes.weights)
    mse = np.bincount(codes, outcomes.weights * errors**2) / sizes
    mae = np.bincount(codes, outcomes.weights * np.abs(errors)) / sizes
    measures = {"mse": mse.tolist(), "rmse": np.sqrt(mse).tolist(), "mae": mae.tolist()}
    weighted = {f"weighted_{name}": float(np.average(values, weights=sizes)) for name, values in measures.items()}
    return weighted | {"clusters": {"rows": n_rows.tolist(), **measures}}
