"""The training rows of one search, encoded, with the folds that all its trials share."""

import hashlib
import pickle
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabtrial.evaluation.splits import Fold
from tabtrial.families.base import Params, Shape
from tabtrial.families.support.counts import learns_log_mean
from tabtrial.families.support.views import View, fit_view
from tabtrial.predictor.ensemble import Link, Output
from tabtrial.predictor.framing import NamedColumn
from tabtrial.predictor.schema import Schema
from tabtrial.readable.problem import Problem
from tabtrial.readable.smooth import best_columns
from tabtrial.tasks.base import Task
from tabtrial.tasks.outcomes import Outcomes

# So many rows are enough to choose columns by.
MOST_CHOOSING_ROWS = 20_000


@dataclass
class Dataset:
    """What the workers are given. `x` holds float32 features, laid out row by feature."""

    x: np.ndarray
    outcomes: Outcomes
    # For each feature, its number of levels, or 0 for a number.
    levels: np.ndarray
    folds: list[Fold]
    seed: int
    # How the features were made.
    schema: Schema
    # With --max-columns, each fold's models see only the columns that its own training rows choose.
    most_columns: int | None = None
    _chosen: dict[int, list[str]] = field(default_factory=dict)
    # Under --monotone, the way in which each feature may move the last output: 1, -1, or 0 for either.
    directions: np.ndarray | None = None
    # Only if a family asks for a frame. See `Family.is_raw`.
    named_columns: list[NamedColumn] = field(default_factory=list)
    _views: dict[tuple[str, int], View] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        # joblib, which maps the arrays for the workers, pickles in Python: seconds for a schema of 10,000 columns.
        return vars(self) | {"schema": pickle.dumps(self.schema)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, schema=pickle.loads(state["schema"]))

    @property
    def task(self) -> Task:
        """What is to be predicted."""
        return self.outcomes.task

    @cached_property
    def validated(self) -> Outcomes:
        """The outcomes of the rows that have out-of-fold predictions, in the order of those."""
        return self.outcomes[np.concatenate([valid for _, valid in self.folds])]

    @cached_property
    def shape(self) -> Shape:
        """What the families may know of these rows."""
        return Shape(
            task=self.task.name,
            n_rows=len(self.outcomes),
            n_features=self.x.shape[1],
            n_classes=len(self.task.target.classes),
            # Two levels are as good as a number.
            has_categories=bool((self.levels > 2).any()),
            has_skewed_target=self.task.has_long_tail(self.outcomes),
            has_directions=self.directions is not None,
            suited_loss=self.task.suited_loss(self.outcomes),
        )

    def view(self, name: str, fold: int) -> View:
        """A preprocessing, fitted on the fold's training rows once in each process."""
        if (name, fold) not in self._views:
            rows = self.folds[fold][0]
            self._views[name, fold] = fit_view(
                name, self.x, rows, self.levels, self.outcomes[rows], self._allowed(fold)
            )
        return self._views[name, fold]

    @property
    def must_choose_columns(self) -> bool:
        """Whether there are more columns than a model may need."""
        return self.most_columns is not None and self.most_columns < len(self.schema.columns)

    def best_columns(self, rows: np.ndarray) -> list[str]:
        """The names of the `most_columns` columns that these rows choose."""
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_CHOOSING_ROWS])
        return [self.schema.names[position] for position in best_columns(self.problem(sample))]

    def features_of(self, names: list[str]) -> np.ndarray:
        """The positions of the features that are made from these columns."""
        return np.flatnonzero(np.isin(self.schema.feature_layout()[0], self.schema.narrowed(names)[1]))

    def _allowed(self, fold: int) -> np.ndarray | None:
        if not self.must_choose_columns:
            return None
        if fold not in self._chosen:
            self._chosen[fold] = self.best_columns(self.folds[fold][0])
        return self.features_of(self._chosen[fold])

    def narrowed(self, names: list[str]) -> "Dataset":
        """The same rows and folds, with only these columns."""
        features = self.features_of(names)
        x = np.ascontiguousarray(self.x[:, features])
        schema = self.schema.narrowed(names)[0]
        directions = None if self.directions is None else self.directions[features]
        levels = self.levels[features]
        return replace(self, x=x, levels=levels, schema=schema, directions=directions, _chosen={}, _views={})

    def problem(self, rows: np.ndarray | slice = slice(None)) -> Problem:
        """Some rows in the user's own units, as a readable model is fitted to them."""
        values = self.schema.values_of(self.x[rows])
        return Problem(self.schema.columns, values, self.outcomes[rows], most_columns=self.most_columns)

    def output(self, link: Link, params: Params) -> Output:
        """How the scores of a trial with these parameters become outputs."""
        if learns_log_mean(params):
            return self.task.output(self.outcomes, "log_mean", log_target=False)
        return self.task.output(self.outcomes, link, params.get("log_target", False))

    def fingerprint(self) -> str:
        """A digest of the rows and the folds. A search is resumed only on the same."""
        digest = hashlib.sha256()
        for array in (self.x, self.outcomes.values, *(valid for _, valid in self.folds)):
            digest.update(np.ascontiguousarray(array).data)
        if self.outcomes.is_weighted:
            # Rounded, since the same weights on another scale differ in their last digits.
            digest.update(self.outcomes.weights.astype(np.float32).data)
        return digest.hexdigest()
