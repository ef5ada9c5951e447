"""The search as scikit-learn estimators. Nothing is tracked, and no test rows are held out."""

import contextlib
import dataclasses
import math
import tempfile
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from tabtrial.config import StudyConfig
from tabtrial.data.reading import read_table
from tabtrial.data.table import understand
from tabtrial.predictor.frames import as_pandas
from tabtrial.predictor.model import decide
from tabtrial.search.cache import Cache
from tabtrial.search.executors import InlineExecutor, open_executor
from tabtrial.search.plan import default_time_limit
from tabtrial.search.schedules import Budget
from tabtrial.search.selection import leaderboard
from tabtrial.workflows.fitting import Prepared, fit_model

_TARGET = "(target)"


class _AutoEstimator(BaseEstimator):
    """The parameters are those of `tabtrial.run`. With `jobs=1` the trials run in this process.

    `X` is an array, a SciPy sparse matrix, or a pandas, polars or Arrow table. As in scikit-learn, every column is
    a feature, even one that `run` would take for an identifier; `ignored_` lists only the constant and empty ones.

    Fitting sets `predictor_`, `weights_` and `leaderboard_`.
    """

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        trials: int | None = None,
        models: Any = None,
        ensembles: Any = None,
        resampling: Any = None,
        metric: str | None = None,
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
        self.folds = folds
        self.jobs = jobs
        self.seed = seed

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if (frame := as_pandas(X)) is not None:
            # The index is no feature, and may repeat.
            X = frame.reset_index(drop=True)
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X if hasattr(self, "feature_names_in_") else X.set_axis([f"x{i}" for i in range(X.shape[1])], axis=1)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
        X = X.toarray() if issparse(X) else X
        return pd.DataFrame(X, columns=getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])]))

    def _search(self, X: Any, y: np.ndarray, task: str) -> Self:
        started, frame = time.monotonic(), self._frame(X, reset=True)
        check_consistent_length(frame, y)
        if len(y) < 5:
            raise ValueError(f"A search needs at least 5 samples, but got n_samples={len(y)}.")
        config = StudyConfig.parse(self.get_params() | {"target": _TARGET, "task": task})
        raw = read_table(frame.assign(**{_TARGET: y}), config)
        table = understand(raw, dataclasses.replace(config, allow=tuple(raw.frame.columns)))
        table.features = table.features or list(table.columns)
        self.ignored_ = {name: reason for name, reason in table.ignored.items() if name not in table.features}
        prepared = Prepared.of(table, np.arange(len(y)), config)
        limit = config.time_limit or (math.inf if config.trials else default_time_limit(*frame.shape))
        executor = InlineExecutor() if config.jobs == 1 else open_executor(config.jobs, None)
        with tempfile.TemporaryDirectory() as scratch, contextlib.closing(executor):
            model = fit_model(prepared, executor, Cache(Path(scratch)), Budget(started + limit))
        self.predictor_, self.weights_ = model.predictor, model.winner.weights
        self.leaderboard_ = leaderboard(model.winner, prepared.plan.metric)
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        return self.predictor_.outputs(self.predictor_.schema.read(self._frame(X, reset=False)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.trials is None
        return tags


class AutoClassifier(ClassifierMixin, _AutoEstimator):
    __doc__ = _AutoEstimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class.")
        return self._search(X, codes, "multiclass")

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X).T

    def predict(self, X: Any) -> np.ndarray:
        codes = decide(self._outputs(X), self.predictor_.class_weights)
        return np.asarray(self.classes_[codes])


class AutoRegressor(RegressorMixin, _AutoEstimator):
    __doc__ = _AutoEstimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        return self._search(X, validate_data(self, y=y, y_numeric=True).astype(float), "regression")

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self._outputs(X)[0])
