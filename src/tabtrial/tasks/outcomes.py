"""The outcomes of some rows, with all that must travel with them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from tabtrial.tasks.weighting import evidence_weights, relative

if TYPE_CHECKING:
    from tabtrial.tasks.base import Task

# So many classes are enough to set the scale of the weights in a fit.
MOST_SCALING_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One entry a row in each array. `outcomes[rows]` takes the same rows of all of them."""

    task: "Task"
    # Class codes from 0, numbers in the target's own units, or follow-ups as `censoring` holds them.
    values: np.ndarray
    # Rows with the same number stay on one side of every split, and are resampled together.
    units: np.ndarray
    # Rows with the same number may be about one person or animal. Floors on small counts count these.
    subjects: np.ndarray
    # How many of the population each row stands for, on any scale. All are above zero.
    weights: np.ndarray

    @classmethod
    def of(
        cls, task: "Task", values: np.ndarray, units: np.ndarray | None = None, subjects: np.ndarray | None = None
    ) -> Self:
        """Rows that count equally. Without `units` each row stands alone, and without `subjects` each unit is one."""
        units = np.arange(len(values)) if units is None else units
        subjects = units if subjects is None else subjects
        return cls(task, np.asarray(values, task.value_type), units, subjects, np.ones(len(values)))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcomes":
        return Outcomes(self.task, self.values[rows], self.units[rows], self.subjects[rows], self.weights[rows])

    @property
    def vary(self) -> bool:
        """Whether there is more than one outcome."""
        return bool((self.values != self.values[0]).any())

    @property
    def is_weighted(self) -> bool:
        """Whether some rows count more than others."""
        return bool((self.weights != self.weights[:1]).any())

    def fitting_weights(self) -> np.ndarray:
        """The weights, on the scale at which a penalty or a prior is as strong as for rows that count equally.

        On that scale, the information that a summed loss claims is what the rows really hold. With a mean of 1, the
        500 cases of a rare disease could count as one row together, and any penalty would erase them.
        """
        weights = relative(self.weights)
        if not self.is_weighted or not self.vary:
            return weights
        lines = self.task.contrasts(self, MOST_SCALING_CLASSES)
        residuals = lines - np.average(lines, axis=1, weights=weights)[:, None]
        if not residuals.any():
            return weights
        squares = ((residuals / np.abs(residuals).max()) ** 2).sum(axis=0)
        return evidence_weights(weights, squares)

    def are_within(self, bounds: np.ndarray) -> np.ndarray:
        """Marks the rows whose prediction interval holds their outcome. `bounds` are the lower and the upper ends."""
        return np.asarray((bounds[0] <= self.values) & (self.values <= bounds[1]))

    def mean_loss(self, outputs: np.ndarray) -> float:
        """The proper loss of some outputs for these rows."""
        return self.task.mean_loss(self, outputs)
