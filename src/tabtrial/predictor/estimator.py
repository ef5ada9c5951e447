"""A loaded model as a fitted scikit-learn estimator. Only `Predictor.as_estimator` imports this."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from .errors import InputError
from .frames import as_pandas
from .target import decide

if TYPE_CHECKING:
    from .model import Predictor


class _Fitted(BaseEstimator):
    """Like scikit-learn's FrozenEstimator, it stays as it is when fitted or cloned."""

    def __init__(self, predictor: "Predictor") -> None:
        self.predictor = predictor

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the model needs, in the order in which an array must hold them."""
        return np.array(self.predictor.schema.names, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """How many columns the model needs."""
        return len(self.predictor.schema.names)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Does nothing: the model is trained already."""
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        frame = as_pandas(X)
        if frame is None:
            cells = np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object)
            if cells.ndim != 2 or cells.shape[1] != self.n_features_in_:
                raise InputError(f"Expected a table, or an array of {self.n_features_in_} columns, not {cells.shape}.")
            frame = pd.DataFrame(cells, columns=self.feature_names_in_)
        return self.predictor.outputs(self.predictor.read(frame))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


class FittedClassifier(ClassifierMixin, _Fitted):
    """A model of classes."""

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted, in the order of `predict_proba`'s columns."""
        return np.array(self.predictor.target.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """One row of probabilities for each row of `X`."""
        return self._outputs(X).T

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label, under the model's own threshold."""
        return np.asarray(self.classes_[decide(self._outputs(X), self.predictor.class_weights)])


class FittedRegressor(RegressorMixin, _Fitted):
    """A model of a number."""

    def predict(self, X: Any) -> np.ndarray:
        """Each row's number."""
        return np.asarray(self._outputs(X)[0])


class FittedRiskModel(_Fitted):
    """A model of a time to an event. As in scikit-survival, a higher prediction means an earlier event."""

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk by the last horizon."""
        return np.asarray(self._outputs(X)[-1])

    def predict_risks(self, X: Any) -> np.ndarray:
        """One row of risks for each row of `X`, from the earliest horizon to the last."""
        return self._outputs(X).T
