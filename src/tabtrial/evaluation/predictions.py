"""Running a model on rows in order to judge it."""

import statistics
import time
import warnings

import numpy as np

from tabtrial.metrics.scorer import Scorer
from tabtrial.predictor.errors import InputWarning
from tabtrial.predictor.model import Predictor
from tabtrial.predictor.target import decide
from tabtrial.tasks.outcomes import Outcomes

# The median of so many calls is steady, and skips the first, slow one.
N_TIMED_CALLS = 15


def scorer_of(predictor: Predictor, values: np.ndarray, outcomes: Outcomes) -> Scorer:
    """The model's outputs and decisions for rows as its schema read them, beside their outcomes."""
    outputs = predictor.outputs(values)
    return Scorer(outcomes, outputs, decide(outputs, predictor.class_weights))


def constant_scorer(constant: np.ndarray, outcomes: Outcomes) -> Scorer:
    """The same outputs for every row."""
    return Scorer(outcomes, np.repeat(constant[:, None], len(outcomes), axis=1))


def one_row_ms(predictor: Predictor) -> float:
    """The median time of `predict` for one made-up row."""
    row = predictor.schema.made_up_rows().head(1).infer_objects()
    seconds = []
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        for _ in range(N_TIMED_CALLS):
            started = time.perf_counter()
            predictor.predict(row)
            seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)
