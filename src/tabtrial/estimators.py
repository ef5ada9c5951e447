"""The search as scikit-learn estimators. Nothing is tracked, and no test rows are held out."""

import contextlib
import dataclasses
import math
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from tabtrial.config import StudyConfig
from tabtrial.data.reading import read_table
from tabtrial.data.table import Table, interpret
from tabtrial.data.target import positive_class
from tabtrial.families.base import Family
from tabtrial.predictor.frames import as_pandas
from tabtrial.predictor.target import TaskName, decide
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor, open_executor
from tabtrial.search.plan import default_time_limit
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import leaderboard
from tabtrial.tasks import task_of
from tabtrial.training.fitting import fit_model
from tabtrial.training.preparation import Prepared

# The names under which `y`, `groups` and `sample_weight` join the table.
TARGET_COLUMN = "(target)"
GROUP_COLUMN = "(group)"
WEIGHT_COLUMN = "(sample_weight)"
# One for each of a small table's folds.
FEWEST_SAMPLES = 5

_SHARED_DOCSTRING = """

    Unlike `tabtrial.run`, it learns from every column that varies, tracks nothing, and holds out no test rows: score
    it with cross-validation, as any estimator.

    Parameters
    ----------
    time_limit : float
        Seconds for the search (default: by table size).
    trials : int
        Trials in each study, in place of a time limit. A seed then repeats exactly.
    models : list
        Model families, by name or from `custom_family` (default: chosen for the table).
    ensembles : list of str
        "blend" (the default), "gbwoem", "voting", "stacking", or "none".
    resampling : list of str
        Resampling methods for the studies to choose among.
    metric : str or scorer
        What the search optimises (default: log_loss or rmse).
    monotone : dict
        By column, "+" or "-": the direction in which the prediction may move. An array's columns are x0, x1, ...
    folds : int
        Cross-validation folds (default: by table size).
    jobs : int or None
        Worker processes. With 1 the trials run in this process, and None takes all cores.
    seed : int
        The random seed.

    Attributes
    ----------
    predictor_ : Predictor
        The fitted model.
    weights_ : dict
        The weight of each trial in it.
    leaderboard_ : list of dict
        The studies, best first.
    ignored_ : dict
        The columns that were left out, with the reasons.

    Examples
    --------
    >>> estimator = tabtrial.{name}(trials=1, models=["logistic"])
    >>> estimator.fit(frame[["marker", "ward"]], {y}, groups=frame.index // 5).n_features_in_
    2
    """


class _AutoEstimator(BaseEstimator):
    def __init__(
        self,
        *,
        time_limit: float | None = None,
        trials: int | None = None,
        models: str | Sequence[str | Family] | None = None,
        ensembles: str | Sequence[str] | None = None,
        resampling: str | Sequence[str] | None = None,
        metric: str | Callable[..., float] | None = None,
        monotone: Mapping[str, str | int] | None = None,
        folds: int | None = None,
        jobs: int | None = 1,
        seed: int = 0,
    ) -> None:
        self.time_limit = time_limit
        self.trials = trials
        self.models = models
        self.ensembles = ensembles
        self.resampling = resampling
        self.metric = metric
        self.monotone = monotone
        self.folds = folds
        self.jobs = jobs
        self.seed = seed

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        frame = as_pandas(X)
        if frame is None:
            cells = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
            frame = pd.DataFrame(cells.toarray() if issparse(cells) else cells)
        else:
            # The index is no feature, and may repeat.
            frame = frame.reset_index(drop=True)
            validate_data(self, frame, reset=reset, skip_check_array=True)
        numbered = [f"x{position}" for position in range(frame.shape[1])]
        return frame.set_axis(getattr(self, "feature_names_in_", numbered), axis=1)

    def _search(self, X: Any, y: np.ndarray, groups: Any, weights: np.ndarray | None, task: TaskName) -> Self:
        started = time.monotonic()
        frame = self._frame(X, reset=True)
        check_consistent_length(frame, y, groups)
        if len(y) < FEWEST_SAMPLES:
            raise ValueError(f"A search needs at least {FEWEST_SAMPLES} samples, but got n_samples={len(y)}.")
        group = None if groups is None else GROUP_COLUMN
        config = StudyConfig(**self.get_params(deep=False), target=TARGET_COLUMN, task=task, group=group)
        if weights is not None:
            config = dataclasses.replace(config, weights=WEIGHT_COLUMN)
        table = self._labelled(_table(frame, y, groups, weights, config))
        prepared = Prepared.of(table, np.arange(len(table.outcomes)), config)
        limit = config.time_limit or (math.inf if config.trials else default_time_limit(*frame.shape))
        executor = InlineExecutor() if config.jobs == 1 else open_executor(config.jobs, None)
        with tempfile.TemporaryDirectory() as scratch, contextlib.closing(executor):
            model = fit_model(prepared, executor, Cache(Path(scratch)), Budget(started + limit))
        used = {*table.features, GROUP_COLUMN, WEIGHT_COLUMN}
        self.ignored_ = {name: reason for name, reason in table.ignored.items() if name not in used}
        self.predictor_ = model.predictor
        self.weights_ = model.winner.weights
        self.leaderboard_ = leaderboard(model.winner, prepared.plan.metric)
        return self

    def _labelled(self, table: Table) -> Table:
        return table

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        return self.predictor_.outputs(self.predictor_.read(self._frame(X, reset=False)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.trials is None
        return tags


def _weights(sample_weight: Any, y: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = column_or_1d(check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"))
    check_consistent_length(y, weights)
    if (weights < 0).any() or not weights.any():
        raise ValueError("No sample_weight may be negative, and not every weight may be zero.")
    return np.asarray(weights)


def _table(frame: pd.DataFrame, y: np.ndarray, groups: Any, weights: np.ndarray | None, config: StudyConfig) -> Table:
    """Every column is allowed, and if none varies all are kept: scikit-learn expects a fit to succeed."""
    added = {TARGET_COLUMN: y}
    if groups is not None:
        added[GROUP_COLUMN] = column_or_1d(groups)
    if weights is not None:
        added[WEIGHT_COLUMN] = weights
    raw = read_table(frame.assign(**added), config)
    table = interpret(raw, dataclasses.replace(config, allow=tuple(raw.frame.columns)))
    return dataclasses.replace(table, features=table.features or [name for name in table.columns if name not in added])


class AutoClassifier(ClassifierMixin, _AutoEstimator):
    __doc__ = "Tune and blend classifiers." + _SHARED_DOCSTRING.format(name="AutoClassifier", y="frame.outcome")

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search on these rows. Rows that share a value in `groups`, such as a patient's, stay in one fold.

        `sample_weight` says how many of the population each row stands for, on any scale. A weight of 0 leaves it out.
        """
        y = validate_data(self, y=y)
        check_classification_targets(y)
        weights = _weights(sample_weight, y)
        self.classes_ = np.unique(y if weights is None else y[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has only one class.")
        return self._search(X, np.searchsorted(self.classes_, y), groups, weights, "multiclass")

    def _labelled(self, table: Table) -> Table:
        """The table was read with codes, so that no label is merged or taken as missing. A metric needs the labels."""
        labels = self.classes_.tolist()
        outcomes = table.outcomes
        positive = positive_class(labels, np.bincount(outcomes.values, outcomes.weights))
        target = dataclasses.replace(table.target, classes=labels, positive=positive)
        return dataclasses.replace(table, outcomes=dataclasses.replace(outcomes, task=task_of(target)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """One row of calibrated probabilities for each row of `X`, in the order of `classes_`."""
        return self._outputs(X).T

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label, under the decision rule that was tuned for the metric."""
        codes = decide(self._outputs(X), self.predictor_.class_weights)
        return np.asarray(self.classes_[codes])


class AutoRegressor(RegressorMixin, _AutoEstimator):
    __doc__ = "Tune and blend regressors." + _SHARED_DOCSTRING.format(name="AutoRegressor", y="frame.age")

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search on these rows. Rows that share a value in `groups`, such as a patient's, stay in one fold.

        `sample_weight` says how many of the population each row stands for, on any scale. A weight of 0 leaves it out.
        """
        y = validate_data(self, y=y, y_numeric=True).astype(float)
        return self._search(X, y, groups, _weights(sample_weight, y), "regression")

    def predict(self, X: Any) -> np.ndarray:
        """Each row's number."""
        return np.asarray(self._outputs(X)[0])
