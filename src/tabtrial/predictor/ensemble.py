"""From features to outputs: fold models make a member, and members make an ensemble.

Outputs are laid out output by row: one line for each class, or a single line for regression.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import threadpoolctl

from .parts import Part, Preprocessing

Link = Literal["identity", "softmax", "exp"]
Rule = Literal["mean", "vote", "stack"]
SMALLEST_PROBABILITY = 1e-7
BLOCK_ROWS, FEWEST_BLOCKS_FOR_THREADS = 512, 16
# The setting is the whole process's: two callers at once could each restore what the other had set.
_BLAS_SETTING = threading.Lock()


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the second-last axis. A single line of scores is the log odds of the second class."""
    if scores.shape[-2] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-2)
    raised = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return raised / raised.sum(axis=-2, keepdims=True)


@dataclass
class Calibration:
    """Probabilities proportional to `(p + floor) ** power * exp(bias)`. For regression, `p + bias`."""

    bias: np.ndarray
    power: float = 1.0
    floor: float = SMALLEST_PROBABILITY

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        if len(outputs) == 1:
            return outputs + self.bias[0]
        calibrated = softmax(self.power * np.log(outputs + self.floor) + self.bias[:, None])
        return calibrated * (1 - len(outputs) * SMALLEST_PROBABILITY) + SMALLEST_PROBABILITY


@dataclass
class Output:
    """How a fold model's scores become probabilities, or the target in its own units."""

    link: Link
    size: int
    centre: float = 0.0
    scale: float = 1.0

    def apply(self, scores: np.ndarray, classes: list[int] | None = None) -> np.ndarray:
        """`classes` are those that the fold was trained on, if it lacked some."""
        if self.size == 1:
            values = scores * self.scale + self.centre
            return np.exp(np.minimum(values, self.centre + 8 * self.scale)) if self.link == "exp" else values
        known = softmax(scores) if self.link == "softmax" else scores
        if classes is None:
            return known
        full = np.zeros((self.size, scores.shape[1]))
        full[classes] = known if len(classes) > 1 else 1.0
        return full


@dataclass
class Member:
    """One trial: the calibrated mean of its fold models."""

    name: str
    view: str
    curves: list[Preprocessing]
    parts: list[Part]
    fold_classes: list[list[int] | None]
    output: Output
    calibration: Calibration

    def outputs(self, views: list[np.ndarray]) -> np.ndarray:
        scores = [part.scores(x) for part, x in zip(self.parts, views, strict=True)]
        if any(self.fold_classes):
            each = np.array([self.output.apply(*fold) for fold in zip(scores, self.fold_classes, strict=True)])
        else:
            each = self.output.apply(np.array(scores))
        return self.calibration.apply(each.sum(axis=0) / len(each))

    def cost(self) -> float:
        return sum(part.cost() for part in self.parts)


def combine(rule: Rule, weights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Merge members' outputs, laid out member by output by row."""
    n_members, size, n_rows = outputs.shape
    if size > 1 and rule == "vote":
        outputs = (outputs.argmax(axis=1)[:, None] == np.arange(size)[:, None]).astype(float)
    stacked = size > 1 and rule == "stack"
    merged = (weights @ (np.log(outputs) if stacked else outputs).reshape(n_members, -1)).reshape(size, n_rows)
    return softmax(merged) if stacked else merged


@dataclass
class Ensemble:
    members: list[Member]
    weights: np.ndarray
    rule: Rule = "mean"
    calibration: Calibration | None = None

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
        views: dict[str, list[np.ndarray]] = {}
        for member in self.members:
            if member.view not in views:
                views[member.view] = [curves.apply(block) for curves in member.curves]
        each = np.array([member.outputs(views[member.view]) for member in self.members])
        merged = combine(self.rule, self.weights, each)
        return self.calibration.apply(merged) if self.calibration else merged

    def cost(self) -> float:
        views = {member.view: sum(c.source.size + c.knots.size / 4 for c in member.curves) for member in self.members}
        return sum(member.cost() for member in self.members) + sum(views.values())
