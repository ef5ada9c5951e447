"""The outcomes of some rows, with all that must travel with them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from tabtrial.tasks.base import Task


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
    # How much each row counts in a score.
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

    def mean_loss(self, outputs: np.ndarray) -> float:
        """The proper loss of some outputs for these rows."""
        return self.task.mean_loss(self, outputs)
