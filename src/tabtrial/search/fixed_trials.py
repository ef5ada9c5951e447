"""Trials that no study asks for: the plain baseline, and a winner's members fitted again."""

import math
from concurrent.futures import Future
from typing import Any

import numpy as np

from tabtrial.families import FAMILIES
from tabtrial.predictor.ensemble import Member
from tabtrial.predictor.errors import TabtrialError
from tabtrial.search.cache import TrialRecord
from tabtrial.search.dataset import Dataset
from tabtrial.search.executors import Executor, WorkerLostError
from tabtrial.search.trials import RunningTrial
from tabtrial.search.worker import FoldResult, run_job

BASELINE_STUDY = "baseline"
# The baseline is fitted before the clock is consulted, so it gets only the rows that make about so many cells.
BASELINE_CELLS = 500_000
FEWEST_BASELINE_ROWS = 2000
# Columns beyond so many cost it no rows, and every third class costs as much as the whole of a binary fit.
MOST_COUNTED_COLUMNS = 500
CLASSES_PER_FIT = 3

# A trial's model, and its out-of-fold outputs.
FittedTrial = tuple[Member, np.ndarray]


class FailedTrialError(TabtrialError):
    """A trial that cannot be done without has failed."""


def results_of(future: Future[Any]) -> list[FoldResult] | str:
    """A job's results, or the cause of its failure."""
    try:
        results: list[FoldResult] | str = future.result()
    except WorkerLostError as error:
        return str(error)
    return results


def fit_whole(trials: list[RunningTrial], executor: Executor) -> list[FittedTrial]:
    """Fit every fold of these trials, whose rows the workers must hold. Raises FailedTrialError."""
    submitted = [(trial, job, executor.submit(run_job, job)) for trial in trials for job in iter(trial.next_job, None)]
    for trial, job, future in submitted:
        results = results_of(future)
        if isinstance(results, str):
            raise FailedTrialError(f"{trial.record.name} failed with {results}")
        trial.receive(job, results)
    fitted = []
    for trial in trials:
        out_of_fold = trial.out_of_fold(trial.n_folds)
        fitted.append((trial.member(out_of_fold), out_of_fold.outputs))
    return fitted


def fit_baseline(dataset: Dataset, executor: Executor) -> FittedTrial:
    """A plain linear model. It is also the model of last resort."""
    family = FAMILIES[dataset.task.plain_family]
    n_columns = min(dataset.x.shape[1], MOST_COUNTED_COLUMNS)
    n_fits = max(dataset.shape.n_classes // CLASSES_PER_FIT, 1)
    rows = max(BASELINE_CELLS // n_columns // n_fits, FEWEST_BASELINE_ROWS)
    record = TrialRecord(BASELINE_STUDY, 0, family.starts(dataset.shape)[0].params, is_start=True, rows=rows)
    try:
        return fit_whole([RunningTrial(dataset, family, record, dataset.seed, math.inf)], executor)[0]
    except FailedTrialError as error:
        raise FailedTrialError(f"Even a {dataset.task.plain_name} cannot be fitted to this table: {error}") from None
