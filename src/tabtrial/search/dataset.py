"""The training rows of one search, encoded, with the folds that all its trials share."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tabtrial.evaluation.splits import Fold
from tabtrial.families.base import Shape
from tabtrial.families.views import View, fit_view
from tabtrial.predictor.ensemble import Link, Output
from tabtrial.predictor.model import Target


@dataclass
class Dataset:
    x: np.ndarray
    y: np.ndarray
    # For each feature, its number of levels, or 0 for a number.
    levels: np.ndarray
    units: np.ndarray
    folds: list[Fold]
    target: Target
    seed: int
    # See `Table.subjects`. Without them, each row is one.
    subjects: np.ndarray | None = None
    _views: dict[tuple[str, int], View] = field(default_factory=dict)

    @cached_property
    def validated(self) -> np.ndarray:
        """The rows that have out-of-fold predictions, in the order of those."""
        return np.concatenate([valid for _, valid in self.folds])

    @cached_property
    def shape(self) -> Shape:
        is_skewed = (
            not self.target.classes and self.y.min() > 0 and _skew(self.y) > max(1, 2 * abs(_skew(np.log(self.y))))
        )
        return Shape(
            len(self.y), self.x.shape[1], len(self.target.classes), bool((self.levels > 2).any()), bool(is_skewed)
        )

    def view(self, name: str, fold: int) -> View:
        if (name, fold) not in self._views:
            rows = self.folds[fold][0]
            subjects = rows if self.subjects is None else self.subjects[rows]
            view = fit_view(name, self.x, rows, self.levels, self.y[rows], self.units[rows], subjects)
            self._views[name, fold] = view
        return self._views[name, fold]

    def output(self, link: Link, log_target: bool) -> Output:
        if self.target.classes:
            return Output(link, self.target.size)
        values = np.log(self.y) if log_target else self.y
        return Output("exp" if log_target else "identity", 1, float(values.mean()), float(values.std() or 1))

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (self.x, self.y, *(valid for _, valid in self.folds)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
