"""What a model family is. Libraries are imported inside `fit`, so that only workers pay for them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtrial.predictor.ensemble import Link
from tabtrial.predictor.parts import Part
from tabtrial.predictor.target import TaskName

Params = dict[str, Any]
# A tree's leaf stores its rows' mean outcome, so with fewer rows than this it would store a row's own.
FEWEST_LEAF_ROWS = 3
CLASS_TASKS: tuple[TaskName, ...] = ("binary", "multiclass")


@dataclass(frozen=True)
class Range:
    """Whole numbers if both ends are."""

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


@dataclass(frozen=True)
class Start:
    """A good known configuration. Under a time limit, those of lower `turn` run first, across families."""

    turn: float
    params: Params


def starts_from(default: Params, *changes: tuple[float, Params]) -> list[Start]:
    """The first change gives the default configuration, and the others follow in their turn."""
    ordered = [changes[0], *sorted(changes[1:], key=lambda change: change[0])]
    return [Start(turn, default | change) for turn, change in ordered]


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

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def n_outputs(self) -> int:
        """How many scores a model with a softmax link needs."""
        return self.n_classes if self.n_classes > 2 else 1

    def outcomes(self) -> np.ndarray:
        """One indicator for each class, or the target as one column."""
        return (
            np.eye(self.n_classes, dtype=np.float32)[self.y] if self.n_classes else self.y[:, None].astype(np.float32)
        )


@dataclass
class Fitted:
    part: Part
    # The library's own scores, laid out row by output, to which the contract test holds `part`.
    library_scores: Callable[[np.ndarray], np.ndarray]
    # Numbers are logged as metrics, averaged over the folds; the rest goes to the trial's details.json.
    details: dict[str, Any] = field(default_factory=dict)
    # Each validation row's cluster, if the model has clusters whose errors are to be reported.
    clusters: np.ndarray | None = None
    # The model at fixed points of its training, if `Rows.wants_stages`. All folds then use the same one.
    stages: list[Part] = field(default_factory=list)


@dataclass(frozen=True)
class Family:
    name: str
    fit: Callable[[Params, Rows], Fitted]
    space: Callable[[Shape], Space]
    # The first is the family's default configuration.
    starts: Callable[[Shape], list[Start]]
    # "softmax" if a classifier's scores are log odds, "identity" if they are probabilities.
    link: Link = "softmax"
    is_default: Callable[[Shape], bool] = lambda _: False
    # The tasks that it can fit.
    tasks: tuple[TaskName, ...] = (*CLASS_TASKS, "regression")
    embeds_rows: bool = False
    takes_weights: bool = True
    # A fit that watches `Rows.is_late` can take a table of any size. Others start on `first_rows` and grow.
    watches_clock: bool = False
    first_rows: int = 30_000
    most_rows: int = 10**9
    # The optional extra that it needs, and a module that shows whether it is installed.
    extra: tuple[str, str] | None = None
    # Tells apart a user's families of one name, so that a search is never resumed with another.
    identity: str = ""


def tree_views(shape: Shape) -> list[str]:
    return ["tree", "tree_target"] if shape.has_categories else ["tree"]


def is_expandable(shape: Shape) -> bool:
    """Whether there is time and memory for several inputs from each feature."""
    return shape.n_features <= 200 and shape.n_rows * shape.n_features <= 3_000_000


def smooth_views(shape: Shape) -> list[str]:
    return ["standard", "quantile", "pieces"] if is_expandable(shape) else ["standard", "quantile"]
