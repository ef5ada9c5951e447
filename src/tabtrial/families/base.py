"""What a model family is. Libraries are imported inside `fit`, so that only workers pay for them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from tabtrial.predictor.framing import NamedColumn
from tabtrial.predictor.links import Link
from tabtrial.predictor.parts import Dense, Part
from tabtrial.predictor.target import TaskName
from tabtrial.tasks import TASKS
from tabtrial.tasks.base import Predicts

Params = dict[str, Any]
# A tree's leaf stores its rows' mean outcome, so with fewer rows than this it would store a row's own.
FEWEST_LEAF_ROWS = 3
CLASS_TASKS: tuple[TaskName, ...] = ("binary", "multiclass")
# Those of the usual tasks whose one prediction can be held to a direction.
ORDERED_TASKS: tuple[TaskName, ...] = ("binary", "regression")
# On fewer rows, smaller trees and coarser bins generalise better.
SMALL_TABLE_ROWS = 2000
# From here boosters mostly win, so they go first and the weakest families are left out.
LARGE_TABLE_ROWS = 10_000
# From here a forest takes longer than it is worth.
HUGE_TABLE_ROWS = 100_000
# Some families fit a model for each class. With more classes they are searched only on request.
MOST_DEFAULT_CLASSES = 20
# Beyond these, several inputs from each feature take too much time and memory.
MOST_EXPANDED_FEATURES = 200
MOST_EXPANDED_CELLS = 3_000_000


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high` that a search may try: whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


# A sequence is a choice. The key "view" names the preprocessing, from `views.VIEWS`.
Space = Mapping[str, Range | Sequence[Any]]


@dataclass(frozen=True)
class Shape:
    """What a family may know of the training rows when it chooses its space and its starting points."""

    task: TaskName
    n_rows: int
    n_features: int
    n_classes: int
    has_categories: bool
    has_skewed_target: bool
    # Whether --monotone binds some features. See `Rows.directions`.
    has_directions: bool = False
    # For a target that is never negative, the loss that should suit it best. See `support/counts.py`.
    suited_loss: str | None = None

    @property
    def predicts(self) -> Predicts:
        """What the task's outputs are."""
        return TASKS[self.task].predicts

    @property
    def is_small(self) -> bool:
        """Whether there are so few rows that models must be kept simple."""
        return self.n_rows < SMALL_TABLE_ROWS

    @property
    def is_large(self) -> bool:
        """Whether there are rows enough for boosters to lead."""
        return self.n_rows >= LARGE_TABLE_ROWS

    @property
    def is_huge(self) -> bool:
        """Whether there are so many rows that only the quickest families pay."""
        return self.n_rows >= HUGE_TABLE_ROWS

    @property
    def has_many_classes(self) -> bool:
        """Whether a model for each class would take too long."""
        return self.n_classes > MOST_DEFAULT_CLASSES


@dataclass(frozen=True)
class Start:
    """A good known configuration. Under a time limit, those of lower `turn` run first, across families."""

    turn: float
    params: Params


def starts_from(default: Params, *changes: tuple[float, Params]) -> list[Start]:
    """The first change gives the default configuration, and the others follow in their turn."""
    ordered = [changes[0], *sorted(changes[1:], key=lambda change: change[0])]
    return [Start(turn, default | change) for turn, change in ordered]


class Objective(Protocol):
    """A loss that a booster's library lacks. Scores have one entry a row."""

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's first and second derivatives in the training rows' scores, with the rows' weights."""

    def valid_loss(self, scores: np.ndarray) -> float:
        """The loss of the validation rows' scores. It is above zero."""


@dataclass
class Rows:
    """One fold. Classes are numbered from 0 without gaps; a numeric target is standardised."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    x_valid: np.ndarray
    y_valid: np.ndarray
    # The fold's own task: one that lacks all but two of several classes is binary.
    task: TaskName
    n_classes: int
    seed: int
    deadline: float = math.inf
    # On few validation rows, stopping where they look best would flatter the fit. See `Fitted.stages`.
    wants_stages: bool = False
    # The validation rows' sampling weights, if there are any.
    valid_weights: np.ndarray | None = None
    # The same as `weights`, but None where those only balance the classes.
    sampling_weights: np.ndarray | None = None
    # The times by which risks are wanted.
    horizons: tuple[float, ...] = ()
    # Takes the place of a booster's own loss.
    objective: Objective | None = None
    # Under --monotone, for each input: 1 if it may only raise the second class's score, the number or every risk;
    # -1 if it may only lower them; else 0. This must hold for any known values, and at every stage of the fit.
    directions: np.ndarray | None = None
    # For a family that `is_raw`: how its inputs become a frame.
    named_columns: list[NamedColumn] = field(default_factory=list)
    # For a refit, the rounds of the fit that was tested. A refit is served under that one's score, so until it has
    # made as many, the deadline must not stop it, unless its loss is seen to have settled.
    tested_rounds: float = 0

    def is_late(self) -> bool:
        """Whether the fit's time is up, so that it should return what it has."""
        return time.monotonic() > self.deadline

    def must_stop_after(self, rounds: int) -> bool:
        """Whether the time is up for a fit that has made so many rounds, trees or steps.

        If the fit does not report them as ROUNDS, its refit goes on to its own end.
        """
        return rounds >= self.tested_rounds and self.is_late()

    @property
    def is_small(self) -> bool:
        """Whether there are so few rows that a booster should bin them coarsely."""
        return len(self.y) < SMALL_TABLE_ROWS

    @property
    def predicts(self) -> Predicts:
        """The key for a family's table that treats two classes and several alike."""
        return TASKS[self.task].predicts

    def with_inputs(self, x: np.ndarray, x_valid: np.ndarray) -> "Rows":
        """The same fold with further inputs after its own. Those have no direction."""
        directions = self.directions
        if directions is not None:
            directions = np.pad(directions, (0, x.shape[1] - len(directions)))
        return replace(self, x=x, x_valid=x_valid, directions=directions)

    def constraints(self, keyword: str) -> Params:
        """The directions under a library's keyword, or nothing if there are none."""
        # A list, since scikit-learn negates an array in place.
        return {} if self.directions is None else {keyword: self.directions.tolist()}

    @property
    def n_outputs(self) -> int:
        """How many scores a model with a softmax link needs: one, or one for each of several classes."""
        return TASKS[self.task].n_scores(self.n_classes)

    def outcomes(self, dtype: type = np.float32) -> np.ndarray:
        """The training outcomes as columns: one indicator for each class, or the target alone."""
        return TASKS[self.task].ideal_outputs(self.y, self.n_classes, dtype)

    def valid_outcomes(self) -> np.ndarray:
        """The validation outcomes, in the same columns."""
        return TASKS[self.task].ideal_outputs(self.y_valid, self.n_classes, float)


@dataclass
class Fitted:
    """What a fit gives. `part` is the model as plain arrays: it alone is scored, saved and served."""

    part: Part
    # The library's own scores, laid out row by output, to which the contract test holds `part`.
    library_scores: Callable[[np.ndarray], np.ndarray]
    # Numbers are logged as metrics, averaged over the folds; the rest goes to the trial's details.json.
    details: dict[str, Any] = field(default_factory=dict)
    # Each validation row's cluster, if the model has clusters whose errors are to be reported.
    clusters: np.ndarray | None = None
    # The model at fixed points of its training, if `Rows.wants_stages`. All folds then use the same one.
    stages: list[Part] = field(default_factory=list)


def constant_fit(rows: Rows, score: float = 0.0) -> Fitted:
    """The model that gives every row one score, for a fold in which there is nothing to learn."""
    weights = np.zeros((rows.n_outputs, rows.x.shape[1]))
    bias = np.full(rows.n_outputs, score)
    return Fitted(Dense([weights], [bias]), lambda x: np.tile(bias, (len(x), 1)))


@dataclass(frozen=True)
class Family:
    """A kind of model: how to fit one fold, what to search, and where to start.

    `fit` gets a configuration from `space`, without "view", in a dictionary that it may change. Whatever differs
    between tasks belongs in one small table, keyed by `Rows.task` or `Rows.predicts`.
    """

    name: str
    fit: Callable[[Params, Rows], Fitted]
    space: Callable[[Shape], Space]
    # The first is the family's default configuration.
    starts: Callable[[Shape], list[Start]]
    # "softmax" if a classifier's scores are log odds, "identity" if they are probabilities.
    link: Link = "softmax"
    # Whether it is searched on such a table when the user names no models.
    is_default: Callable[[Shape], bool] = lambda _: False
    # The tasks that it can fit.
    tasks: tuple[TaskName, ...] = (*CLASS_TASKS, "regression")
    # The tasks for which its models keep to `Rows.directions`. For the others, --monotone leaves it out.
    monotone_tasks: tuple[TaskName, ...] = ()
    # Whether its models hold training rows, of which the user is then warned.
    embeds_rows: bool = False
    # If not, weights are imitated by repeating rows.
    takes_weights: bool = True
    # A fit that watches `Rows.is_late` can take a table of any size. Others start on `first_rows` and grow.
    watches_clock: bool = False
    first_rows: int = 30_000
    most_rows: int = 10**9
    # The optional extra that it needs, and a module that shows whether it is installed.
    extra: tuple[str, str] | None = None
    # Whether it is a user's pipeline that takes the columns by name, and the target as it is.
    is_raw: bool = False
    # Tells apart a user's families of one name, so that a search is never resumed with another.
    identity: str = ""

    def also_for(
        self,
        task: TaskName,
        fit: Callable[[Params, Rows], Fitted],
        space: Callable[[Shape], Space],
        starts: Callable[[Shape], list[Start]],
        is_monotone: bool = False,
    ) -> "Family":
        """The same family, with a further task that it fits and searches in another way."""
        return replace(
            self,
            fit=partial(_by_task, {task: fit}, self.fit),
            space=partial(_by_task, {task: space}, self.space),
            starts=partial(_by_task, {task: starts}, self.starts),
            tasks=(*self.tasks, task),
            monotone_tasks=(*self.monotone_tasks, task) if is_monotone else self.monotone_tasks,
        )

    def keeps_directions(self, shape: Shape) -> bool:
        """Whether it can promise what --monotone asks of these rows, if that is anything."""
        return not shape.has_directions or shape.task in self.monotone_tasks


def _by_task(table: Mapping[TaskName, Callable[..., Any]], otherwise: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function for the task of the last argument, which is a `Shape` or `Rows`."""
    return table.get(arguments[-1].task, otherwise)(*arguments)


def tree_views(shape: Shape) -> list[str]:
    """The preprocessings for trees that take missing values. The last is mostly the best."""
    return ["tree", "tree_target"] if shape.has_categories else ["tree"]


def is_expandable(shape: Shape) -> bool:
    """Whether there is time and memory for several inputs from each feature."""
    return shape.n_features <= MOST_EXPANDED_FEATURES and shape.n_rows * shape.n_features <= MOST_EXPANDED_CELLS


def smooth_views(shape: Shape) -> list[str]:
    """The preprocessings for linear models and networks. The last is the most flexible."""
    return ["standard", "quantile", "pieces"] if is_expandable(shape) else ["standard", "quantile"]
