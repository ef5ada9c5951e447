"""A user's scikit-learn scorer as a metric.

A scorer is called as `scorer(estimator, X, y)`. It gets a stand-in estimator that answers with the outputs to be
scored, so it needs nothing but its public interface.
"""

import functools
import re
import warnings
from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from tabtrial.metrics.base import Metric
from tabtrial.metrics.scorer import Scorer
from tabtrial.options import imported
from tabtrial.predictor.errors import InputError
from tabtrial.tasks.outcomes import Outcomes

# A scorer takes a millisecond or more, so its intervals come from no more resamples than this in each batch.
MOST_RESAMPLES = 200
# scikit-learn's messages can list every label.
LONGEST_CAUSE = 300


class _Answers(BaseEstimator):
    """Answers for rows that are given as a column of their positions, and notes what it was asked."""

    def __init__(self, scorer: Scorer, labels: np.ndarray) -> None:
        self.scorer = scorer
        self.labels = labels
        self.asked: set[str] = set()

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


class _Classes(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    @property
    def truth(self) -> np.ndarray:
        return np.asarray(self.labels[self.scorer.outcomes.values])

    def predict(self, X: np.ndarray) -> np.ndarray:
        self.asked.add("decisions")
        return np.asarray(self.labels[self.scorer.decisions[X[:, 0]]])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.scorer.outputs[np.argsort(self.labels)][:, X[:, 0]].T, float)


class _Numbers(RegressorMixin, _Answers):
    @property
    def truth(self) -> np.ndarray:
        return self.scorer.outcomes.values

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.scorer.outputs[0, X[:, 0]])


_STAND_INS: dict[str, type[_Classes | _Numbers]] = {"probabilities": _Classes, "numbers": _Numbers}


def names_a_scorer(text: str) -> bool:
    """Whether the text is `module:name`, or one of scikit-learn's own names such as "f1_weighted"."""
    return ":" in text or text in get_scorer_names()


def custom_metric(given: Any, outcomes: Outcomes, reserved: Collection[str]) -> Metric:
    """The metric of a scorer, or of text that names one. It is tried on these outcomes, so that a bad one fails early.

    Its value is the scorer's own, so greater is always better: scikit-learn negates a loss.
    """
    name, function = _named_scorer(given)
    if name in reserved:
        name = f"own_{name}"
    task = outcomes.task
    # Not quite constant, so that a correlation has a value too.
    ramp = np.linspace(0.9, 1, len(outcomes))
    outputs = task.constant(outcomes)[:, None] * ramp + (1 - ramp) / task.target.size
    refusals = []
    for labels in _labellings(outcomes):
        stand_in = _STAND_INS[task.predicts](Scorer(outcomes, outputs), labels)
        try:
            _call(function, stand_in, np.arange(len(outcomes)))
        except Exception as error:
            refusals.append(error)
            continue
        decides = "decisions" in stand_in.asked
        return Metric(
            name,
            name,
            functools.partial(_measure, function, labels),
            "decisions" if decides else task.predicts,
            wants_threshold=decides,
            # Nothing says that the scorer cannot be won without skill, and it is not stored for later verdicts.
            judged_as=task.metrics[0],
        )
    # The first line of the first refusal: the later ones are about labels that the user never wrote.
    cause = str(refusals[0]).partition("\n")[0][:LONGEST_CAUSE].rstrip(".")
    raise InputError(
        f"The metric {name!r} cannot score a {task.name} target: {cause}. It must be a scorer, such as "
        "sklearn.metrics.make_scorer gives."
    )


def _named_scorer(given: Any) -> tuple[str, Callable[..., Any]]:
    if not isinstance(given, str):
        return _name_of(given), given
    if ":" in given:
        return given.rpartition(":")[2], imported(given, "scorer")
    return given, get_scorer(given)


def _name_of(function: Any) -> str:
    """A function's own name. A scorer shows its function's only in its repr."""
    wrapped = re.match(r"make_scorer\((\w+)", repr(function))
    name = wrapped[1] if wrapped else getattr(function, "__name__", "")
    return name if name.isidentifier() else "scorer"


def _labellings(outcomes: Outcomes) -> list[np.ndarray]:
    """The user's own labels; and 1 for the positive class, for a scorer that knows no other way to find it."""
    task = outcomes.task
    labels = np.array(task.target.classes)
    return [labels] if task.positive_label is None else [labels, (labels == task.positive_label).astype(int)]


def _call(function: Callable[..., Any], stand_in: _Classes | _Numbers, rows: np.ndarray) -> float:
    weights = stand_in.scorer.outcomes.weights
    # Not every scorer takes weights, so they are passed only where they matter.
    weighting = {} if (weights == weights[0]).all() else {"sample_weight": weights[rows]}
    with warnings.catch_warnings(action="ignore"):
        return float(function(stand_in, rows[:, None], stand_in.truth[rows], **weighting))


def _measure(function: Callable[..., Any], labels: np.ndarray, scorer: Scorer) -> np.ndarray:
    stand_in = _STAND_INS[scorer.outcomes.task.predicts](scorer, labels)
    rows = np.arange(len(scorer.outcomes))
    draws = np.ones((1, len(rows)), int) if scorer.resamples is None else scorer.resamples.astype(int)
    values = np.full(len(draws), np.nan)
    for sample, counts in enumerate(draws[:MOST_RESAMPLES]):
        try:
            values[sample] = _call(function, stand_in, np.repeat(rows, counts))
        except ValueError:
            continue  # A sample may lack a class, and then has no score.
    return values
