"""A user's scikit-learn scorer as a metric.

A scorer is called as `scorer(estimator, X, y)`. It gets a stand-in estimator that answers with the outputs to be
scored, so it needs nothing but its public interface.
"""

import functools
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sklearn.metrics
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
# A scorer is tried on the true outcomes, with these shares of the rows shuffled.
SHUFFLED_SHARES = (0, 0.5, 1)
# Those trial predictions lean this far towards the constant one, since a loss may have no value at exactly 0.
HEDGE = 0.1


@dataclass(frozen=True)
class _RowsWithoutColumns:
    """What a scorer gets as X. It is no array, so that a scorer which looks for columns fails at once."""

    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)


class _Answers(BaseEstimator):
    """Answers with the outputs to be scored, and notes what it was asked."""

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

    def predict(self, X: _RowsWithoutColumns) -> np.ndarray:
        self.asked.add("decisions")
        return np.asarray(self.labels[self.scorer.decisions[X.positions]])

    def predict_proba(self, X: _RowsWithoutColumns) -> np.ndarray:
        return np.asarray(self.scorer.outputs[np.argsort(self.labels)][:, X.positions].T, float)


class _Numbers(RegressorMixin, _Answers):
    @property
    def truth(self) -> np.ndarray:
        return self.scorer.outcomes.values

    def predict(self, X: _RowsWithoutColumns) -> np.ndarray:
        return np.asarray(self.scorer.outputs[0, X.positions])


_STAND_INS: dict[str, type[_Classes | _Numbers]] = {"probabilities": _Classes, "numbers": _Numbers}


def names_a_scorer(text: str) -> bool:
    """Whether the text is `module:name`, or one of scikit-learn's own names such as "f1_weighted"."""
    return ":" in text or text in get_scorer_names()


def custom_metric(given: Any, outcomes: Outcomes, reserved: Collection[str]) -> Metric:
    """The metric of a scorer, or of text that names one. It is tried on these outcomes, so that a bad one fails early.

    Its value is the scorer's own, so greater is always better: scikit-learn negates a loss.
    """
    name, function = _named_scorer(given)
    task = outcomes.task
    if task.predicts not in _STAND_INS:
        raise InputError(
            f"A scikit-learn scorer such as {name!r} cannot score a {task.name} target. "
            f"Choose from: {', '.join(task.metrics)}."
        )
    refusals = []
    for labels in _labellings(outcomes, function):
        try:
            decides = _tried(function, labels, outcomes)
        except Exception as error:
            refusals.append(error)
            continue
        key = f"own_{name}" if name in reserved else name
        return Metric(
            key,
            key,
            functools.partial(_measure, function, labels),
            "decisions" if decides else task.predicts,
            wants_threshold=decides,
            # Nothing says that the scorer cannot be won without skill, and it is not stored for later verdicts.
            judged_as=task.metrics[0],
            users_scorer=function,
        )
    cause = str(refusals[0]).partition("\n")[0][:LONGEST_CAUSE].rstrip(".")
    weighting = " With weights, it must also take sample_weight." if outcomes.is_weighted else ""
    raise InputError(
        f"The metric {name!r} cannot score a {task.name} target: {cause}. It must be a scorer, such as "
        f"sklearn.metrics.make_scorer gives, that calls predict or predict_proba and needs no columns.{weighting}"
    )


def _tried(function: Callable[..., Any], labels: np.ndarray, outcomes: Outcomes) -> bool:
    """Whether the scorer asks for decisions. Raises an error unless it tells good predictions from bad ones."""
    task = outcomes.task
    ideal = task.ideal_outputs(outcomes.values, task.target.size, float).T
    good = (1 - HEDGE) * ideal + HEDGE * task.constant(outcomes)[:, None]
    random = np.random.default_rng(0)
    stand_in = _STAND_INS[task.predicts](Scorer(outcomes, good), labels)
    values = []
    errors: list[Exception] = [ValueError("it gives no finite value")]
    for share in SHUFFLED_SHARES:
        shuffled = good[:, random.permutation(len(outcomes))]
        stand_in.scorer = Scorer(outcomes, np.where(random.random(len(outcomes)) < share, shuffled, good))
        try:
            values.append(_call(function, stand_in, np.arange(len(outcomes))))
        except Exception as error:
            errors.append(error)  # An odds ratio, say, has no value for flawless predictions.
    finite = [value for value in values if np.isfinite(value)]
    if not finite:
        raise errors[-1]
    if len(finite) > 1 and min(finite) == max(finite):
        raise ValueError("its value does not depend on the predictions")
    return "decisions" in stand_in.asked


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


def _labellings(outcomes: Outcomes, function: Any) -> list[np.ndarray]:
    """The labels to try the scorer with, in order: the user's own, and 1 for the positive class beside 0."""
    task = outcomes.task
    own = np.array(task.target.classes)
    if task.positive_label is None:
        return [own]
    ones = (own == task.positive_label).astype(int)
    # Left to itself, scikit-learn takes 1 or the last label for positive, whichever class that is.
    is_scikit_learns = hasattr(sklearn.metrics, _name_of(function)) or _name_of(function) in get_scorer_names()
    names_a_label = re.search(r"\b(?:pos_label|labels)=(?!None)", repr(function))
    return [ones] if is_scikit_learns and not names_a_label else [own, ones]


def _call(function: Callable[..., Any], stand_in: _Classes | _Numbers, rows: np.ndarray) -> float:
    outcomes = stand_in.scorer.outcomes
    # Not every scorer takes weights, so they are passed only where they matter.
    weighting = {"sample_weight": outcomes.weights[rows]} if outcomes.is_weighted else {}
    with warnings.catch_warnings(action="ignore"):
        return float(function(stand_in, _RowsWithoutColumns(rows), stand_in.truth[rows], **weighting))


def _measure(function: Callable[..., Any], labels: np.ndarray, scorer: Scorer) -> np.ndarray:
    stand_in = _STAND_INS[scorer.outcomes.task.predicts](scorer, labels)
    rows = np.arange(len(scorer.outcomes))
    draws = np.ones((1, len(rows)), int) if scorer.resamples is None else scorer.resamples.astype(int)
    values = np.full(len(draws), np.nan)
    for sample, counts in enumerate(draws[:MOST_RESAMPLES]):
        try:
            values[sample] = _call(function, stand_in, np.repeat(rows, counts))
        except Exception:
            continue  # A sample may lack a class, and users' code then fails in any number of ways.
    return np.where(np.isfinite(values), values, np.nan)
