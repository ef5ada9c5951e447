"""What every task must say about itself.

Outputs are laid out output by row: one line of probabilities for each class, one of risks for each horizon, or a single
line of numbers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tabtrial.predictor.ensemble import Calibration, Output
from tabtrial.predictor.errors import InputError
from tabtrial.predictor.intervals import Interval
from tabtrial.predictor.links import FormName, Link
from tabtrial.predictor.target import Target, TaskName
from tabtrial.tasks.outcomes import Outcomes

# What a task's outputs are. Tables that treat two classes and several alike are keyed by this.
Predicts = FormName
SQUARED_ERROR = "squared_error"


@dataclass
class FoldTargets:
    """A fold's outcomes as a family learns them: classes numbered from 0 without gaps, standardised numbers, or
    follow-ups as they are.
    """

    # A fold that lacks all but two of several classes is a binary one.
    task: TaskName
    n_classes: int
    train: np.ndarray
    valid: np.ndarray
    # Marks the validation rows that `valid` covers: those of a class that the fold was trained on.
    is_known: np.ndarray
    # The classes that the fold holds, if it lacks some.
    classes: list[int] | None = None
    # The times by which risks are wanted.
    horizons: tuple[float, ...] = ()


@dataclass(frozen=True)
class Task(ABC):
    """The job of predicting one target. Code elsewhere asks its task what to do, and never what it is."""

    target: Target

    name: ClassVar[TaskName]
    # What the outputs are. A metric or an ensemble says which of these it can work with.
    predicts: ClassVar[Predicts]
    value_type: ClassVar[type]
    # The type in which a search keeps out-of-fold outputs.
    output_type: ClassVar[type]
    # The names of its metrics. The first is the proper loss, and the default.
    metrics: ClassVar[tuple[str, ...]]
    # Those that a summary shows.
    headline_metrics: ClassVar[tuple[str, ...]]
    # Whether training rows can be resampled to balance the outcomes.
    can_rebalance: ClassVar[bool]
    # Those of its metrics that have a score at each horizon.
    horizon_metrics: ClassVar[tuple[str, ...]] = ()
    # The family whose default configuration is the plain model, with which every other is compared.
    plain_family: ClassVar[str] = "logistic"

    # Describing

    @abstractmethod
    def __str__(self) -> str:
        """The task in a few words, for progress output."""

    @property
    def positive_label(self) -> Any:
        """The label of the class that counts as the event, or None if no class stands out."""
        return None

    @property
    def orientation(self) -> int:
        """1 if the last output rises with what is predicted, and -1 if it falls. 0 if the outcomes have no order."""
        return 1

    @property
    def constant_name(self) -> str:
        """What the model that ignores the columns is called, after "a"."""
        return "constant prediction"

    @property
    def plain_name(self) -> str:
        """What the plain model is called, after "a"."""
        return "plain linear model"

    def following(self, earlier: Target, outcomes: Outcomes) -> "Task":
        """The task with the horizons of an earlier model of the same target, if it has any and these rows allow."""
        return self

    @abstractmethod
    def as_column(self, outcomes: Outcomes) -> tuple[str, pd.Series]:
        """The outcomes as a cleaned column like any other: its kind, and its values."""

    # Splitting

    @abstractmethod
    def strata(self, outcomes: Outcomes) -> np.ndarray:
        """A code for each row. Every part of a split should hold its share of each code."""

    @abstractmethod
    def class_codes(self, outcomes: Outcomes) -> np.ndarray:
        """Each row's class. Where there are no classes, all rows are of one."""

    @abstractmethod
    def too_rare_to_test(self, outcomes: Outcomes) -> np.ndarray:
        """Marks the rows that training cannot spare."""

    @abstractmethod
    def can_be_scored(self, outcomes: Outcomes) -> bool:
        """Whether a test fold with these outcomes defines the task's metrics."""

    def check_validation(self, outcomes: Outcomes) -> None:
        """Refuse validation rows by which no two models could be told apart."""
        return None

    @abstractmethod
    def n_events(self, outcomes: Outcomes) -> int:
        """The count of rows on which the precision of a score mostly depends."""

    # Fitting

    def wild_rows(self, outcomes: Outcomes) -> np.ndarray:
        """Marks any few rows whose outcomes lie so far from the rest that a fit would attend to little else."""
        return np.zeros(len(outcomes), bool)

    def has_long_tail(self, outcomes: Outcomes) -> bool:
        """Whether it is worth trying to learn the outcome's logarithm."""
        return False

    def suited_loss(self, outcomes: Outcomes) -> str | None:
        """Which of "poisson", "tweedie" and `SQUARED_ERROR` should suit best, or None if the first two cannot fit."""
        return None

    @abstractmethod
    def output(self, outcomes: Outcomes, link: Link, log_target: bool) -> Output:
        """How the scores of a family with this link, trained on these outcomes, become outputs."""

    def factors_to_mean(self, outcomes: Outcomes, output: Output, outputs: np.ndarray) -> np.ndarray:
        """For each set of `outputs` (set, output, row), the factor by which it predicts means and not medians."""
        return np.ones(len(outputs))

    @abstractmethod
    def fold_targets(self, train: np.ndarray, valid: np.ndarray, output: Output) -> FoldTargets:
        """A fold's training and validation values in the form that `output` undoes."""

    @staticmethod
    def n_scores(n_classes: int) -> int:
        """How many scores a linear model or a booster gives each row of a fold with so many classes."""
        return 1

    @staticmethod
    @abstractmethod
    def ideal_outputs(values: np.ndarray, n_classes: int, dtype: type) -> np.ndarray:
        """What a model that knew these values would put out, laid out row by output."""

    @abstractmethod
    def contrasts(self, outcomes: Outcomes, most: int) -> np.ndarray:
        """At most `most` lines of numbers, one entry a row, with which a useful column would correlate."""

    @abstractmethod
    def losses(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each row's proper loss: the one that only the true probabilities, or the true mean, minimise."""

    def mean_loss(self, outcomes: Outcomes, outputs: np.ndarray) -> float:
        """The proper loss of some outputs, over weighted rows."""
        return float(np.average(self.losses(outcomes.values, outputs), weights=outcomes.weights))

    @abstractmethod
    def constant(self, outcomes: Outcomes) -> np.ndarray:
        """The outputs of the best model that ignores the columns."""

    # Blending

    @abstractmethod
    def loss_terms(self, outcomes: Outcomes, outputs: np.ndarray) -> np.ndarray:
        """For outputs laid out member by output by row, each member's line of terms that a blend merely averages."""

    @abstractmethod
    def loss_of_terms(self, outcomes: Outcomes, terms: np.ndarray) -> np.ndarray:
        """The proper loss, over the last axis, of weighted means of these outcomes' `loss_terms`."""

    @abstractmethod
    def stack(self, outcomes: Outcomes, outputs: np.ndarray, penalty: float) -> tuple[np.ndarray, Calibration]:
        """A non-negative coefficient for each member, drawn towards a plain mean by `penalty`, and the intercepts."""

    # What is fitted on out-of-fold outputs

    @abstractmethod
    def calibration(self, outcomes: Outcomes, outputs: np.ndarray, floor: float) -> Calibration:
        """The correction that makes outputs mean what they say. `floor` is added to probabilities first."""

    def decision_rules(self, outcomes: Outcomes) -> list[np.ndarray]:
        """Class weights among which to choose for a metric of decisions, the most moderate first."""
        return []

    def check_sensitivity(self, outcomes: Outcomes, sensitivity: float) -> None:
        """Refuse a --min-sensitivity that these validation rows cannot support."""
        raise InputError(f"--min-sensitivity needs a binary target, but {self.target.name!r} is {self.name}.")

    def rule_for_sensitivity(self, outcomes: Outcomes, outputs: np.ndarray, sensitivity: float) -> np.ndarray | None:
        """The class weights that catch a further event with this probability. See `check_sensitivity`."""
        return None

    def check_threshold(self) -> None:
        """Refuse a threshold on the risk, where there is no one event to act on."""
        raise InputError(
            f"--threshold and --costs need a binary target or a time to an event, but {self.target.name!r} is "
            f"{self.name}. Leave them out, or make the target binary."
        )

    def rule_for_threshold(self) -> np.ndarray | None:
        """The class weights that apply the target's own threshold. None without one, or without classes."""
        return None

    def interval(self, outcomes: Outcomes, outputs: np.ndarray, must_rise: bool) -> Interval | None:
        """The prediction interval, if the task has one. With `must_rise`, its ends never fall as predictions rise."""
        return None

    # Scoring

    @abstractmethod
    def trial_curve(self, outcomes: Outcomes, outputs: np.ndarray) -> dict[str, Any]:
        """The curve that each trial logs, under the name of its kind."""

    def outputs_of_score(self, score: np.ndarray) -> np.ndarray | None:
        """An existing score read as this task's outputs, or None if it cannot be."""
        return None

    def fit_score(self, outcomes: Outcomes, score: np.ndarray) -> np.ndarray:
        """The outputs of the simplest model of these outcomes on one standardised score."""
        raise InputError(f"--baseline cannot be compared with for a {self.name} target.")

    # Looking for leaks

    @abstractmethod
    def bands(self, outcomes: Outcomes) -> tuple[np.ndarray, list[str]]:
        """A few kinds of outcome that a blank cell could give away: each row's code, and each kind in words."""

    @abstractmethod
    def guessable(self, outcomes: Outcomes) -> np.ndarray | None:
        """The outcomes as columns whose mean over similar rows is a guess. None if too few differ to show a leak."""

    @abstractmethod
    def errors_removed(self, truth: np.ndarray, guesses: np.ndarray) -> float:
        """The share of a constant guess's error that these guesses remove. Both are in the form of `guessable`."""

    @abstractmethod
    def errors_removed_by_rule(self, truth: np.ndarray, measurements: np.ndarray) -> float:
        """As `errors_removed`, for the best clean rule on one column of measurements."""

    @abstractmethod
    def leak_share(self, has_few_levels: bool) -> float:
        """The `errors_removed` from which a single column counts as a leak."""
