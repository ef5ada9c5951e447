"""The model that users call."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import Column
from .ensemble import Ensemble
from .errors import InputWarning
from .explain import Background, shap_values
from .frames import as_rows
from .schema import Schema
from .surprises import Surprises

Task = Literal["binary", "multiclass", "regression"]
OTHER_COLUMNS = "(other columns)"
ROWS_AT_ONCE = 65_536


@dataclass
class Target:
    name: str
    task: Task
    classes: list[Any]
    positive: int = 1
    # Reads the outcomes of a later table as those of training were read.
    reader: Column | None = None

    @property
    def size(self) -> int:
        return max(len(self.classes), 1)


def decide(probabilities: np.ndarray, class_weights: np.ndarray | None) -> np.ndarray:
    return (probabilities if class_weights is None else probabilities * class_weights[:, None]).argmax(axis=0)


def _warn(notice: str) -> None:
    # From the line that called `predict`.
    warnings.warn(notice, InputWarning, stacklevel=4)


@dataclass(repr=False)
class Predictor:
    schema: Schema
    target: Target
    ensemble: Ensemble
    background: Background
    # The class with the largest weighted probability is predicted: this is how thresholds are applied.
    class_weights: np.ndarray | None = None
    interval_radius: float = 0.0

    def __repr__(self) -> str:
        members = ", ".join(member.name for member in self.ensemble.members)
        return f"Predictor({self.target.task} for {self.target.name!r}: {members})"

    def predict(self, data: Any) -> pd.DataFrame:
        """One row for each row of `data`: a pandas, polars or Arrow table, one record, or a list of records.

        A recoded column raises an InputError. New levels and far-off numbers are scored, with an InputWarning.
        """
        frame = as_rows(data)
        return self.table(self.read(frame), frame.index)

    def read(self, frame: pd.DataFrame, notify: Callable[[str], None] = _warn) -> np.ndarray:
        """The frame's values, for `outputs`, once they are checked against what training saw."""
        reading = self.schema.reading(frame)
        surprises = Surprises(self.schema)
        surprises.add(reading)
        surprises.refuse_recoded()
        for notice in surprises.notices():
            notify(notice)
        return reading.values

    def table(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        outputs = self.outputs(values)
        if self.target.task == "regression":
            bounds = outputs.T + np.array([0, -self.interval_radius, self.interval_radius])
            return pd.DataFrame(bounds, index=index, columns=self.output_names)
        labels = self._labels.take(decide(outputs, self.class_weights))
        table = pd.DataFrame(dict(enumerate([labels, *outputs])), index=index, copy=False)
        table.columns = self.output_names
        return table

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """Probabilities or predicted values, laid out output by row, for what `Schema.read` returned."""
        pieces = [
            self.ensemble.outputs(self.schema.features(values[start : start + ROWS_AT_ONCE]))
            for start in range(0, max(len(values), 1), ROWS_AT_ONCE)
        ]
        return np.concatenate(pieces, axis=1)

    def explain(self, data: Any, n_orders: int = 4) -> pd.DataFrame:
        """SHAP values: `(base)` and one contribution for each column, adding up to the prediction.

        What is explained is the predicted value, the positive class's probability, or that of the predicted class.
        """
        frame = as_rows(data)
        base, contributions = self.contributions(self.read(frame), n_orders)
        return pd.DataFrame(np.column_stack([base, contributions]), frame.index, ["(base)", *self.player_names])

    def contributions(self, values: np.ndarray, n_orders: int) -> tuple[np.ndarray, np.ndarray]:
        base, contributions = shap_values(self.outputs, values, self.background, n_orders)
        if self.target.task == "multiclass":
            explained = decide(self.outputs(values), self.class_weights)
        else:
            explained = np.full(len(values), self.target.positive if self.target.task == "binary" else 0)
        return base[explained], contributions[explained, np.arange(len(values))]

    @property
    def player_names(self) -> list[str]:
        names = [self.schema.names[index] for index in self.background.players]
        return [*names, OTHER_COLUMNS][: self.background.n_players]

    @property
    def threshold(self) -> float:
        """The positive class's probability above which a binary model predicts it."""
        if self.class_weights is None:
            return 0.5
        return float(self.class_weights[1 - self.target.positive] / self.class_weights.sum())

    @cached_property
    def output_names(self) -> pd.Index:
        if self.target.task == "regression":
            return pd.Index(["prediction", "lower", "upper"])
        return pd.Index(["prediction", *(f"probability_{label}" for label in self.target.classes)])

    @cached_property
    def _labels(self) -> Any:
        return pd.Series(self.target.classes).values
