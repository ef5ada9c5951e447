"""The model that users call."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .additive import Additive
from .ensemble import Ensemble
from .errors import InputWarning
from .explain import Background, shap_values
from .frames import as_rows
from .intervals import Interval
from .schema import Schema
from .surprises import Surprises
from .target import REPLIES, Reply, Target

OTHER_COLUMNS = "(other columns)"
# Features are built for so many rows at a time, which bounds their memory.
ROWS_AT_ONCE = 65_536


def _warn(notice: str) -> None:
    # From the line that called `predict`.
    warnings.warn(notice, InputWarning, stacklevel=4)


@dataclass(repr=False)
class Predictor:
    """A trained model, as `tabtrial.load` returns it. Users call `predict`, `explain` and `as_estimator`."""

    schema: Schema
    target: Target
    ensemble: Ensemble | Additive
    background: Background
    # The class with the largest weighted probability is predicted: this is how thresholds are applied.
    class_weights: np.ndarray | None = None
    # Only for a number.
    interval: Interval | None = None

    def __post_init__(self) -> None:
        # What it is registered as, if it is. They are no fields, since a model is saved before it has them.
        self.name: str | None = None
        self.version: int | None = None

    def __repr__(self) -> str:
        members = ", ".join(self.ensemble.names)
        return f"Predictor({self.target.task} for {self.target.name!r}: {members})"

    def predict(self, data: Any, allow: str | Collection[str] = ()) -> pd.DataFrame:
        """Predict rows.

        Parameters
        ----------
        data : table, record or list of records
            A pandas, polars or Arrow table, a dict, or a list of dicts. Column order and extra columns do not matter.
        allow : name or names
            Categories whose levels really are all new, such as another cohort's sites, and so were not recoded.

        Returns
        -------
        pandas.DataFrame
            One row for each, with a pandas frame's own index: "prediction", and "probability_<label>" for each class,
            "lower" and "upper" for a number, or "risk_<horizon>" for a time to an event.

        Raises
        ------
        InputError
            For a missing column, text among numbers, or a recoded category. New levels and far-off numbers are
            scored, with an InputWarning.

        Examples
        --------
        >>> row = {"age": 85, "marker": 3.1, "dose": None, "ward": "east", "smoker": True}
        >>> tabtrial.load("patients").predict(row).prediction[0]
        'ill'
        """
        frame = as_rows(data)
        return self.reply.table(self.outputs(self.read(frame, allow)), frame.index)

    def explain(self, data: Any, n_orders: int = 4, allow: str | Collection[str] = ()) -> pd.DataFrame:
        """SHAP values of the predicted number or risk, or of the positive or the predicted class's probability.

        Parameters
        ----------
        data : table, record or list of records
            As for `predict`.
        n_orders : int
            How many random orders of the columns to average over. More are slower and more exact.
        allow : name or names
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            "(base)", the average prediction, and one contribution for each column. Each row adds up to its prediction.

        Examples
        --------
        >>> tabtrial.load("patients").explain(frame.head(3)).columns[:2].tolist()
        ['(base)', 'age']
        """
        frame = as_rows(data)
        base, contributions = self.contributions(self.read(frame, allow), n_orders)
        return pd.DataFrame(np.column_stack([base, contributions]), frame.index, ["(base)", *self.player_names])

    def as_estimator(self) -> Any:
        """The model as a fitted scikit-learn estimator, for its inspection tools and scorers.

        Returns
        -------
        estimator
            It takes tables, or arrays in the order of its `feature_names_in_`. Fitting it again changes nothing, so
            cross-validating it on the training rows would flatter it.

        Examples
        --------
        >>> from sklearn.inspection import permutation_importance
        >>> estimator = tabtrial.load("patients").as_estimator()
        >>> found = permutation_importance(estimator, later.drop(columns="outcome"), later.outcome, scoring="roc_auc")
        >>> found.importances_mean.shape
        (5,)
        """
        return self.reply.estimator_class()(self)

    @property
    def readable(self) -> Additive | None:
        """The model's printed terms, if it was trained with `readable=`."""
        return self.ensemble if isinstance(self.ensemble, Additive) else None

    @cached_property
    def reply(self) -> Reply:
        """How this model's outputs are shown."""
        return REPLIES[self.target.task](self.target, self.class_weights, self.interval)

    @property
    def threshold(self) -> float | None:
        """The risk above which the event is called: by a binary model, or by any that was given a threshold."""
        return self.reply.threshold

    def read(
        self, frame: pd.DataFrame, allow: str | Collection[str] = (), notify: Callable[[str], None] = _warn
    ) -> np.ndarray:
        """The frame's values, for `outputs`, once they are checked against what training saw."""
        reading = self.schema.reading(frame)
        surprises = Surprises(self.schema)
        surprises.add(reading)
        surprises.refuse_recoded([allow] if isinstance(allow, str) else allow)
        for notice in surprises.notices():
            notify(notice)
        return reading.values

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """Probabilities or predicted values, laid out output by row, for what `read` returned."""
        pieces = [
            self.ensemble.outputs_for(self.schema, values[start : start + ROWS_AT_ONCE])
            for start in range(0, max(len(values), 1), ROWS_AT_ONCE)
        ]
        return np.concatenate(pieces, axis=1)

    def bounds(self, outputs: np.ndarray) -> np.ndarray | None:
        """The lower and the upper ends of the prediction intervals around some outputs, if the model has any."""
        return self.interval.bounds(outputs[0]) if self.interval else None

    def contributions(self, values: np.ndarray, n_orders: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's base value, and its SHAP values in the order of `player_names`."""
        return self.of_explained_outputs(values, *shap_values(self.outputs, values, self.background, n_orders))

    def of_explained_outputs(
        self, values: np.ndarray, base: np.ndarray, contributions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of what `shap_values` gives for all outputs, each row's part for the output that its reply explains."""
        explained = self.reply.explained(self.outputs(values))
        return base[explained], contributions[explained, np.arange(len(values))]

    @property
    def player_names(self) -> list[str]:
        """The columns that are explained one by one, and then a name for all the others, if there are any."""
        names = [self.schema.names[index] for index in self.background.players]
        return [*names, OTHER_COLUMNS][: self.background.n_players]
