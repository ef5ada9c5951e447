"""What an ensemble method is: out-of-fold arrays in, weights out."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtrial.families.base import Params, Space
from tabtrial.predictor.ensemble import Calibration
from tabtrial.predictor.links import FORMS, Rule, weighted_mean
from tabtrial.tasks.outcomes import Outcomes

# Five families have 26 subsets of two or more, and each further one doubles that.
MOST_SUBSET_MEMBERS = 5


@dataclass
class Pool:
    """Complete trials, best first. `outputs` are their out-of-fold ones, laid out member by output by row."""

    names: list[str]
    families: list[str]
    outputs: np.ndarray
    # Nanoseconds a row. See `Part.cost`.
    costs: np.ndarray
    outcomes: Outcomes
    seed: int

    def leaders(self) -> dict[str, int]:
        """Each family's best trial, best first."""
        return {family: self.families.index(family) for family in dict.fromkeys(self.families)}

    def subsets(self, preferred: tuple[str, ...]) -> list[str]:
        """Every set of two or more of five families, largest first, as names joined by "+"."""
        families = sorted(self.leaders(), key=lambda family: family not in preferred)[:MOST_SUBSET_MEMBERS]
        sizes = range(len(families), min(len(families), 2) - 1, -1)
        return ["+".join(subset) for size in sizes for subset in itertools.combinations(sorted(families), size)]

    def members_of(self, subset: str) -> list[int]:
        """The best trial of each family in one of `subsets`."""
        return [self.families.index(family) for family in subset.split("+")]


@dataclass
class Combination:
    """A fitted ensemble. `members` are positions in the pool, and each has a weight."""

    members: list[int]
    weights: np.ndarray
    # Any rule but the mean needs a calibration.
    rule: Rule = "mean"
    calibration: Calibration | None = None
    # Outputs to score in place of the fitted ones, where the fit is flexible enough to flatter itself.
    cross_fitted: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def outputs(self, pool_outputs: np.ndarray) -> np.ndarray:
        """Its outputs, given those of the whole pool."""
        outputs = pool_outputs[self.members]
        if self.calibration is None:
            return weighted_mean(self.weights, outputs)
        return self.calibration.apply(FORMS[self.calibration.form].merged(self.rule, self.weights, outputs))


@dataclass(frozen=True)
class Method:
    """A way to combine trials. Like a family it has a study, but a fit takes only the pool's arrays."""

    name: str
    fit: Callable[[Params, Pool], Combination]
    space: Callable[[Pool], Space]
    starts: Callable[[Pool], list[Params]]
    # The size of its study, unless the user gives one.
    n_trials: int
    # The families searched for it when the user names none. Empty means those chosen for the table.
    families: tuple[str, ...] = ()
