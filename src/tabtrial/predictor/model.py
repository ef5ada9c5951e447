"""The model that users call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import Column
from .ensemble import Ensemble
from .errors import InputError
from .explain import Background, shap_values
from .schema import Schema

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
        """One row for each row of `data`, which is a DataFrame, one record or a list of records."""
        frame = _as_frame(data)
        return self.table(self.schema.read(frame), frame.index)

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
        frame = _as_frame(data)
        base, contributions = self.contributions(self.schema.read(frame), n_orders)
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


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, dict | pd.Series):
        is_record = not any(pd.api.types.is_list_like(value) for value in dict(data).values())
        return pd.DataFrame([dict(data)] if is_record else data, dtype=object)
    if isinstance(data, list):
        return pd.DataFrame(data, dtype=object)
    raise InputError(f"Expected a DataFrame with named columns, or records, but got {type(data).__name__}.")
