"""The column that a model predicts, and the reply that each task gives for it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import Column
from .intervals import Interval

TaskName = Literal["binary", "multiclass", "regression", "survival"]


@dataclass
class Event:
    """What a follow-up time leads up to, and by when its risk is predicted."""

    # Reads the column that says how each row's follow-up ended.
    reader: Column
    # In the user's own labels: the event that is predicted, and those that compete with it.
    label: Any
    competing: list[Any]
    # From the earliest: as the user spelled them, and in the unit of the follow-up time.
    horizons: list[str]
    times: list[float]

    @property
    def name(self) -> str:
        """The column's name."""
        return self.reader.name


@dataclass
class Target:
    """`classes` are the user's own labels, none for a number. `positive` is the event's position among two."""

    name: str
    task: TaskName
    classes: list[Any]
    positive: int = 1
    # Reads the outcomes of a later table as those of training were read.
    reader: Column | None = None
    # Only for a follow-up time.
    event: Event | None = None
    # The risk from which the user chose to act. It states what a missed event costs beside a false alarm.
    threshold: float | None = None

    @property
    def readers(self) -> list[Column]:
        """A reader for each column that the outcome is made of."""
        assert self.reader is not None
        return [self.reader, self.event.reader] if self.event else [self.reader]

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the outcome is made of."""
        return [self.name, self.event.name] if self.event else [self.name]

    @property
    def horizons(self) -> dict[str, float]:
        """By its spelling, each horizon's time. Only a follow-up time has any."""
        return dict(zip(self.event.horizons, self.event.times, strict=True)) if self.event else {}

    @property
    def size(self) -> int:
        """How many outputs a model of it has."""
        return max(len(self.classes), len(self.horizons), 1)


def decide(probabilities: np.ndarray, class_weights: np.ndarray | None) -> np.ndarray:
    """Each row's class: that of the largest weighted probability. This is how thresholds are applied."""
    weighted = probabilities if class_weights is None else probabilities * class_weights[:, None]
    return np.asarray(weighted.argmax(axis=0))


@dataclass
class Reply(ABC):
    """How a model's outputs, laid out output by row, become what its users see."""

    target: Target
    class_weights: np.ndarray | None
    interval: Interval | None

    @property
    @abstractmethod
    def columns(self) -> pd.Index:
        """The reply's column names. All but the first, "prediction", hold floats."""

    @property
    @abstractmethod
    def prediction_type(self) -> type:
        """The Python type of a prediction."""

    @property
    def threshold(self) -> float | None:
        """The risk above which the event is called, where the model makes such a call."""
        return self.target.threshold

    @abstractmethod
    def table(self, outputs: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """The reply, with one row for each row of outputs."""

    @abstractmethod
    def explained(self, outputs: np.ndarray) -> np.ndarray:
        """For each row, which of its outputs a SHAP explanation is about."""

    @abstractmethod
    def estimator_class(self) -> type:
        """The scikit-learn estimator that wraps such a model."""


class MulticlassReply(Reply):
    """The predicted label, and each class's probability."""

    @cached_property
    def columns(self) -> pd.Index:
        return pd.Index(["prediction", *(f"probability_{label}" for label in self.target.classes)])

    @property
    def prediction_type(self) -> type:
        return type(self.target.classes[0])

    @cached_property
    def _labels(self) -> Any:
        return pd.Series(self.target.classes).values

    def table(self, outputs: np.ndarray, index: pd.Index) -> pd.DataFrame:
        labels = self._labels.take(decide(outputs, self.class_weights))
        # Naming the columns afterwards is quicker than building their index for each request.
        table = pd.DataFrame(dict(enumerate([labels, *outputs])), index=index, copy=False)
        table.columns = self.columns
        return table

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        return decide(outputs, self.class_weights)

    def estimator_class(self) -> type:
        from .estimator import FittedClassifier

        return FittedClassifier


class BinaryReply(MulticlassReply):
    """As for several classes, but a threshold and an explanation are about the positive one."""

    @property
    def threshold(self) -> float:
        if self.target.threshold is not None:
            return self.target.threshold
        if self.class_weights is None:
            return 0.5
        return float(self.class_weights[1 - self.target.positive] / self.class_weights.sum())

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        return np.full(outputs.shape[1], self.target.positive)


class RegressionReply(Reply):
    """The predicted number, and the ends of its interval."""

    @cached_property
    def columns(self) -> pd.Index:
        return pd.Index(["prediction", "lower", "upper"])

    @property
    def prediction_type(self) -> type:
        return float

    def table(self, outputs: np.ndarray, index: pd.Index) -> pd.DataFrame:
        assert self.interval is not None
        lines = np.concatenate([outputs, self.interval.bounds(outputs[0])])
        return pd.DataFrame(lines.T, index=index, columns=self.columns)

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        return np.zeros(outputs.shape[1], int)

    def estimator_class(self) -> type:
        from .estimator import FittedRegressor

        return FittedRegressor


class SurvivalReply(Reply):
    """The risk of the event by the last horizon, and by each. With a threshold, "decision" is 1 from it upwards."""

    @cached_property
    def columns(self) -> pd.Index:
        names = ["prediction", *(f"risk_{horizon}" for horizon in self.target.horizons)]
        return pd.Index(names if self.threshold is None else [*names, "decision"])

    @property
    def prediction_type(self) -> type:
        return float

    def table(self, outputs: np.ndarray, index: pd.Index) -> pd.DataFrame:
        lines = [outputs[-1:], outputs]
        if self.threshold is not None:
            lines.append(outputs[-1:] >= self.threshold)
        return pd.DataFrame(np.concatenate(lines).T, index=index, columns=self.columns)

    def explained(self, outputs: np.ndarray) -> np.ndarray:
        return np.full(outputs.shape[1], len(outputs) - 1)

    def estimator_class(self) -> type:
        from .estimator import FittedRiskModel

        return FittedRiskModel


REPLIES: dict[TaskName, type[Reply]] = {
    "binary": BinaryReply,
    "multiclass": MulticlassReply,
    "regression": RegressionReply,
    "survival": SurvivalReply,
}
