"""From features to outputs: fold models make a member, and members make an ensemble.

Outputs are laid out output by row: one line for each class or horizon, or a single line for regression.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import threadpoolctl

from .hazards import JoinedFolds, joined
from .links import FORMS, SMALLEST_PROBABILITY, FormName, Link, Rule
from .parts import Part, Preprocessing
from .schema import Schema

# Rows are predicted in blocks that fit the processor's cache.
BLOCK_ROWS = 512
# On fewer blocks, starting threads takes longer than it saves.
FEWEST_BLOCKS_FOR_THREADS = 16
# The setting is the whole process's: two callers at once could each restore what the other had set.
_BLAS_SETTING = threading.Lock()


@dataclass
class Calibration:
    """Probabilities proportional to `(p + floor) ** power * exp(bias)`.

    Numbers become `p + bias`, but no less than `lowest`. Risks have a `power` and a `bias` for each horizon, which
    act on their log odds.
    """

    bias: np.ndarray
    power: float | np.ndarray = 1.0
    floor: float = SMALLEST_PROBABILITY
    form: FormName = field(kw_only=True)
    lowest: float | None = None

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        """The corrected outputs."""
        return FORMS[self.form].calibrated(outputs, self)


@dataclass
class Output:
    """How a fold model's scores become probabilities, risks, or the target in its own units."""

    link: Link
    size: int
    centre: float = 0.0
    scale: float = 1.0
    form: FormName = field(kw_only=True)

    def apply(self, scores: np.ndarray, classes: list[int] | None = None) -> np.ndarray:
        """`classes` are those that the fold was trained on, if it lacked some."""
        return FORMS[self.form].from_scores(scores, self, classes)


@dataclass
class Member:
    """One trial: the calibrated mean of its fold models."""

    name: str
    view: str
    # These three lists have an entry for each fold.
    curves: list[Preprocessing]
    parts: list[Part]
    fold_classes: list[list[int] | None]
    output: Output
    calibration: Calibration

    @cached_property
    def _joined(self) -> JoinedFolds | None:
        return joined(self.parts)

    def _scores(self, views: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
        if self._joined:
            return self._joined.scores(views)
        return [part.scores(x) for part, x in zip(self.parts, views, strict=True)]

    def outputs(self, views: list[np.ndarray]) -> np.ndarray:
        """Outputs for one block, given as each fold's preprocessing made it."""
        scores = self._scores(views)
        if any(self.fold_classes):
            each = np.array([self.output.apply(*fold) for fold in zip(scores, self.fold_classes, strict=True)])
        else:
            each = self.output.apply(np.asarray(scores))
        return self.calibration.apply(each.sum(axis=0) / len(each))

    def cost(self) -> float:
        """About how many nanoseconds a row takes in all the fold models. See `Part.cost`."""
        return sum(part.cost() for part in self.parts)


@dataclass
class Ensemble:
    """Members whose outputs are merged by a rule. A single trial is served as an ensemble of one."""

    members: list[Member]
    weights: np.ndarray
    rule: Rule = "mean"
    calibration: Calibration | None = None

    @property
    def names(self) -> list[str]:
        """The members' names."""
        return [member.name for member in self.members]

    @property
    def parts(self) -> list[Part]:
        """One fold model of each member."""
        return [member.parts[0] for member in self.members]

    def outputs_for(self, schema: Schema, values: np.ndarray) -> np.ndarray:
        """Outputs for what `Schema.read` gives."""
        return self.outputs(schema.features(values))

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """Outputs for a feature matrix laid out row by feature."""
        result = np.empty((self.members[0].output.size, len(features)))

        def fill(start: int) -> None:
            rows = slice(start, start + BLOCK_ROWS)
            result[:, rows] = self._block_outputs(np.array(features[rows].T, order="C"))

        starts = range(0, len(features), BLOCK_ROWS)
        if len(starts) < FEWEST_BLOCKS_FOR_THREADS:
            for start in starts:
                fill(start)
            return result
        # The threads that the user allows BLAS take a block each instead, which also speeds the trees.
        with (
            _BLAS_SETTING,
            threadpoolctl.threadpool_limits(1, "blas") as limits,
            ThreadPoolExecutor(limits.get_original_num_threads()["blas"] or 1) as threads,
        ):
            list(threads.map(fill, starts))
        return result

    def _block_outputs(self, block: np.ndarray) -> np.ndarray:
        # Members of one view share its preprocessing.
        views: dict[str, list[np.ndarray]] = {}
        for member in self.members:
            if member.view not in views:
                views[member.view] = [curves.apply(block) for curves in member.curves]
        each = np.array([member.outputs(views[member.view]) for member in self.members])
        merged = FORMS[self.members[0].output.form].merged(self.rule, self.weights, each)
        return self.calibration.apply(merged) if self.calibration else merged

    def cost(self) -> float:
        """About how many nanoseconds a row takes, with each view counted once. See `Part.cost`."""
        view_costs = {
            member.view: sum(curves.source.size + curves.knots.size / 4 for curves in member.curves)
            for member in self.members
        }
        return sum(member.cost() for member in self.members) + sum(view_costs.values())
