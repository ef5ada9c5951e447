"""Turning scikit-learn's linear models into the `Dense` form."""

from typing import Any

import numpy as np

from tabtrial.families.base import Fitted
from tabtrial.predictor.parts import Dense


def fitted_linear(model: Any) -> Fitted:
    """A fitted linear classifier or regressor, as a network of one layer."""
    weights = np.atleast_2d(model.coef_).copy()
    bias = np.atleast_1d(model.intercept_).copy()
    scores = getattr(model, "decision_function", model.predict)
    return Fitted(Dense([weights], [bias]), lambda x: scores(x.astype(float)))
